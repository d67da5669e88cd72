"""The dashboard's view of what a crawl has stored of one URL."""
