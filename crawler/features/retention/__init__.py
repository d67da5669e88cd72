"""Pruning old versions, and deleting crawls."""
