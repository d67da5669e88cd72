"""Decisions without I/O. Time and randomness come in as arguments."""
