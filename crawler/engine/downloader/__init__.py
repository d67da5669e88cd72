"""The fetch stage: lease URLs, download them politely, and store the answers in segments."""
