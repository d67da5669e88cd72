"""The sink hook, which is given each new, changed and removed page."""
