"""A site whose URLs make bad file names, and whose text would like to be more than text."""

import io
import json

import yaml
from fastwarc.warc import ArchiveIterator as FastIterator
from fastwarc.warc import WarcRecordType
from warcio.archiveiterator import ArchiveIterator

from tests.support.site import Reply, page, plain, redirect, words

NAMES = ["/..%2F..%2Fout", "/%2Fetc%2Fx", "/nul%00l", "/" + "é" * 200, "/" + "é" * 201, "/Twin", "/twin", "/twin.html"]
NAMES += ["/a", "/a/", "/a/b", "/a/index", "/a.md/c", "/CON", "/aux.html", "/.crawler-export", "/-rf", "/q?a=1&b=<"]
NAMES += ["/q?a=2", "/back%5Cslash", "/line%0Afeed", "/%FF", "/%FE", "/" + "/".join("bcdefghijk")]
TITLE = '=1+1 "a": <b> & \x1b[2J \x7f \x9b \uffff ]]> #'
LIVE = len(NAMES) + 6


def routes():
    others = ["/odd", "/old", "/gone", "/hidden", "/copy", "/notes", "/long"]
    return {
        "/": page(*NAMES, *others, "/odd#part", text="home"),
        "/odd": page(text="@SUM(A1) \x1b]0;x\x07", head=f"<title>{TITLE}</title>")
        + "<h1>+x</h1><b class=price>-5.5</b>",
        "/old": redirect("/odd", 301),
        "/gone": Reply("gone", 404),
        "/hidden": page(text="hidden", head="<meta name=robots content=noindex>"),
        "/copy": page(text="copy", head="<link rel=canonical href=/odd>"),
        "/notes": plain("one\r\n<script>two"),
        "/long": page(text=words("more than a pipe holds", 40_000)),
        "/sitemap.xml": None,
        "*": lambda hit: page(text=words(hit.path)),
    }


def front_matter(folder):
    """Of each exported file, by its name."""
    names = (folder / ".crawler-export").read_text().splitlines()
    return {name: yaml.safe_load((folder / name).read_text().split("---\n")[1]) for name in names}


def captures(path):
    """Each index line with the record that it points to, once two other readers have checked every digest."""
    data, captured = path.read_bytes(), []
    for record in ArchiveIterator(io.BytesIO(data), check_digests="raise"):
        record.content_stream().read()
        assert record.digest_checker.passed is not False
    with path.open("rb") as file:
        assert all(record.verify_block_digest() for record in FastIterator(file, parse_http=False))
    with path.open("rb") as file:
        assert all(
            response.verify_payload_digest() for response in FastIterator(file, record_types=WarcRecordType.response)
        )
    lines = path.with_name(path.name.partition(".")[0] + ".cdxj").read_text().splitlines()
    assert lines == sorted(lines)
    for about in (json.loads(line.split(" ", 2)[2]) for line in lines):
        record = next(ArchiveIterator(io.BytesIO(data[int(about["offset"]) :][: int(about["length"])])))
        assert record.rec_headers["WARC-Target-URI"] == about["url"]
        captured.append(about | {"headers": record.http_headers, "body": record.content_stream().read()})
    return captured
