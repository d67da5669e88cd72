"""Audits: broken links and other findings of a stored crawl.

`survey` copies a crawl into a scratch SQLite database, whose tables `schema` describes. Each kind of report is one
query of those tables, listed in `kinds`. `findings` runs the query, and `gaps` says what it could not test. `reports`
adds what the `gate` makes of its rows, and `formats` writes them.

To add a kind of report, add one entry to a list in `kinds`.
"""
