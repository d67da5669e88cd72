"""The HTTP client, its address guard, and the browser."""
