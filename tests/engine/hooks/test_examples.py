import sqlite3
import sys
from contextlib import closing
from itertools import count
from urllib.parse import parse_qs

from tests.engine.freshness.recrawling import article, star
from tests.engine.hooks.support import EXAMPLES, Members
from tests.support import site as sites


def test_products(laptop, serve):
    site = serve({"/": article("shop", "/spade", "/cart"), "/spade": "<h1>Spade</h1><p class=price>£1,012.50"})
    assert laptop.run(sys.executable, EXAMPLES / "products.py", site.url).stdout == "Spade\t1012.5\n"
    assert site.paths == ["/", "/spade"]


def test_own_database(laptop, serve):
    site = serve({"/": "<title>Herbs</title><h1>Basil</h1>"})
    with closing(sqlite3.connect(laptop.folder / "library.db", isolation_level=None)) as db:
        db.executescript("CREATE TABLE sites (url); CREATE TABLE pages (url PRIMARY KEY, title, markdown)")
        db.execute("INSERT INTO sites VALUES (?)", [site.url])
        laptop.run(sys.executable, EXAMPLES / "own_database.py")
        assert db.execute("SELECT url, title, trim(markdown) FROM pages").fetchall() == [(site.url, "Herbs", "# Basil")]


def test_signed_in(laptop, serve, monkeypatch):
    sessions = count()

    def log_in(handler):
        form = parse_qs(handler.rfile.read(int(handler.headers["Content-Length"])).decode())
        kind = "good" if form == {"user": ["ann"], "password": ["hunter2"]} else "bad"
        head = f"HTTP/1.1 200 OK\r\nSet-Cookie: session={kind}{next(sessions)}\r\nContent-Length: 0\r\n\r\n"
        handler.wfile.write(head.encode())

    monkeypatch.setattr(sites._Handler, "do_POST", log_in, raising=False)
    site = serve(Members(star(1), lasts=1).routes)
    result = laptop.run(sys.executable, EXAMPLES / "signed_in.py", site.url, SITE_USER="ann", SITE_PASSWORD="hunter2")
    assert result.stdout.split() == ["complete", "{'200':", "2}"]
    assert next(sessions) == 2
