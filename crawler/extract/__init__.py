"""Bytes to values, without I/O."""
