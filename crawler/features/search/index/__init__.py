"""Building, publishing and querying a crawl's search index."""
