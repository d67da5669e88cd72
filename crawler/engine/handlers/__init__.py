"""The handlers of the engine's own kinds of URL."""
