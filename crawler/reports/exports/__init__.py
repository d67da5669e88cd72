"""Take a crawl elsewhere, in a stream."""
