"""The server: search pages, a dashboard and the HTTP API, as a thin front over the public functions."""
