"""Putting URLs in the URL table, and the leases under which workers take them out."""
