"""Exports and explanations, read from the stored crawl."""
