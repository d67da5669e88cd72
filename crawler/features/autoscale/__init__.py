"""Scaling Compose services to the backlog."""
