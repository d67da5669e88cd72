"""Exports of a stored crawl."""
