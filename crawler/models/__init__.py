"""The tables, and every SQL statement, grouped by what it serves."""
