"""Scrapes: one page now, with no crawl."""
