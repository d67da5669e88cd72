import html
import re
import socket

from tests.support.browser import Chromium
from tests.support.deployment import wait_until
from tests.support.servers import free_port
from tests.support.site import tree


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_flower_shows_one_live_row_for_a_crawl_and_no_secret(cluster, serve):
    site, port = serve(tree(40)), free_port()
    cluster.spawn("celery", "-A", "crawler", "flower", f"--port={port}")
    cluster.worker("fetch", "-c", 1)
    wait_until(lambda: listens(port), "Flower")

    def rows_once(words):
        def look():
            dom = Chromium().load(f"http://127.0.0.1:{port}/tasks")
            rows = [html.unescape(re.sub(r"<[^>]*>", " ", row)) for row in re.findall(r"(?s)<tr.*?</tr>", dom)]
            return rows if any(words in row for row in rows) else None

        return wait_until(look, f"Flower to show {words!r}")

    cluster.python(f"import crawler; crawler.start.delay({site.url!r}, name='docs', rate=0, auth='me:sesame').get()")
    (waiting,) = [row for row in rows_once("No worker is on the parse queue") if row.split()[:1] == ["crawl"]]
    cluster.worker("parse", "-c", 1)
    rows = rows_once("complete: 40 done")

    (finished,) = [row for row in rows if row.split()[:1] == ["crawl"]]
    assert "docs" in waiting and "RUNNING" in waiting.upper()
    assert "SUCCESS" in finished and "pages/s" in finished
    wait_until(
        lambda: any("crawler.parse" in row and "'docs':" in row for row in rows_once("'docs':")),
        "a parse task's result",
    )
    assert "sesame" not in "".join(rows)

    (cluster.folder / "mine.py").write_text("def read(page):\n    return {}['price']\n")
    cluster.crawl(site.url, "--name", "shop", "--page-hook", "mine.py:read", status=1)
    (failed,) = [row for row in rows_once("failed: A hook") if row.split()[:1] == ["crawl"] and "shop" in row]
    assert "FAILURE" in failed
