"""Audits: broken links and other findings of a stored crawl.

`survey` copies a crawl into a scratch SQLite database, whose tables `schema` describes. Each kind of report is one
query of those tables, listed in `kinds`. `findings` runs the query. `reports` adds what `--fail-on` (`gate`) and a
baseline (`comparison`) make of its rows, and `writers` gives them in each format.

To add a kind of report, add one entry to a list in `kinds`.
"""
