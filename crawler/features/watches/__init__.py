"""Watches: single pages, feeds and JSON APIs, each polled as often as it changes."""
