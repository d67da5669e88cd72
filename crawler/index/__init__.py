"""Build search indexes, publish them to the store, and query them."""
