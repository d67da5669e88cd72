"""The fetch stage, for crawls and watches alike. Begin at `loop`."""
