"""The parse stage, and the other jobs of its queue. Begin at `loop`."""
