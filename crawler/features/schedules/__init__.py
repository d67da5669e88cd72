"""Crawls that are declared in a file, and their schedules."""
