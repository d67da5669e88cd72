"""Audits: broken links and other findings of a stored crawl."""
