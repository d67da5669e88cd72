"""Read seeds from your own database, and keep its pages table up to date: python own_database.py"""

import sqlite3
from contextlib import closing

import crawler

DATABASE = "library.db"  # It has the tables sites(url) and pages(url PRIMARY KEY, title, markdown).


def save(records: list[dict]) -> None:
    """A record may come twice, so it replaces any that was there."""
    with closing(sqlite3.connect(DATABASE)) as db, db:
        db.executemany("DELETE FROM pages WHERE url = :url", records)
        db.executemany("INSERT INTO pages VALUES (:url, :title, :markdown)", [r for r in records if r["live"]])


if __name__ == "__main__":
    with closing(sqlite3.connect(DATABASE)) as db:
        seeds = (url for (url,) in db.execute("SELECT url FROM sites"))
        crawler.crawl(seeds, name="library", extract="markdown", sink_hook=save)
