"""One URL now, with no queue. Begin at `scraping`."""
