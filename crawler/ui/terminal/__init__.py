"""Flags, output and summaries for commands."""
