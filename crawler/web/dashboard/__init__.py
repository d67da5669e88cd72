"""The dashboard's pages for crawls. A feature keeps its own pages, and `ui/server` has what they all share."""
