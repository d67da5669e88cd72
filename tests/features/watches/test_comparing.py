"""Each way to compare: what is noise, and what is a change."""

import hashlib

from tests.features.watches.rig import as_json
from tests.support.site import Reply


def typed(media_type, body):
    return Reply(body, headers={"Content-Type": media_type})


def shop(price="£10", stock="In stock", token="a", links=("/a", "/b")):
    anchors = "".join(f'<a href="{href}">see</a>' for href in links)
    return (
        f'<!doctype html><title>Kettle</title><p class=price data-t="{token}">{price}</p><p id=stock>{stock}</p>'
        f"<nav>{anchors}</nav><footer>{token}</footer>"
    )


def feed(built, *numbers):
    items = "".join(f"<item><link>https://a.test/{number}</link></item>" for number in numbers)
    return typed("application/rss+xml", f"<rss><channel><pubDate>{built}</pubDate>{items}</channel></rss>")


def russian(word, charset):
    return typed(f"text/html; charset={charset}", f"<p>{word}</p>".encode(charset))


def binary(data):
    return f"{len(data)} bytes with SHA-256 {hashlib.sha256(data).hexdigest()}"


PRICE = ["-£10", "+£12"]
# The options; a first answer, one that differs in nothing that counts, and one that does; and the diff.
CASES = {
    "body": ({"compare": "body"}, "<p id=a>x", "<p id=a>x", "<p id=b>x", ["-<p id=a>x", "+<p id=b>x"]),
    "text": ({}, shop(), shop(token="b"), shop("£12"), PRICE),
    "ignored": ({"ignore_selector": "#stock"}, shop(), shop(stock="Gone"), shop("£12"), PRICE),
    "css": ({"selector": ".price"}, shop(), shop(stock="Gone"), shop("£12"), PRICE),
    "xpath": ({"selector": "//p[@class='price']"}, shop(), shop(stock="Gone"), shop("£12"), PRICE),
    "appears": ({"selector": "b"}, shop(), shop("£9"), shop("<b>Sale</b>"), ["+Sale"]),
    "links": (
        {"compare": "links"},
        *(shop(), shop("£12", links=("/b#top", "/a", "/a")), shop(links=("/a", "/b", "https://a.test/c"))),
        ["+https://a.test/c"],
    ),
    "feed": ({}, feed("Mon", 1, 2), feed("Tue", 2, 1), feed("Tue", 3, 2), ["-https://a.test/1", "+https://a.test/3"]),
    "json": (
        {},
        *(as_json('{"a":1,"b":{"c":2,"d":3}}'), as_json('{"b": {"d":3, "c":2}, "a":1}')),
        as_json('{"a":5,"b":{"c":2,"d":3}}'),
        ['- "a": 1,', '+ "a": 5,'],
    ),
    "path": (
        {"json_path": "$.parts.*.state"},
        as_json({"at": 1, "parts": {"db": {"state": "up"}, "web": {"state": "slow"}}}),
        as_json({"at": 2, "parts": {"web": {"state": "slow"}, "db": {"state": "up"}}}),
        as_json({"at": 3, "parts": {"web": {"state": "down"}, "db": {"state": "up"}}}),
        ['- "slow"', '+ "down"'],
    ),
    "json-lines": ({}, *(typed("application/x-ndjson", body) for body in ("1\n2", "1\n2", "1\n2\n3")), ["+3"]),
    "charset": ({}, russian("Чай", "cp1251"), russian("Чай", "utf-8"), russian("Кофе", "koi8-r"), ["-Чай", "+Кофе"]),
    "binary": (
        {},
        *(typed("image/png", body) for body in (b"\x89PNG\0\xfe", b"\x89PNG\0\xfe", b"\x89PNG\0\xff")),
        ["-" + binary(b"\x89PNG\0\xfe"), "+" + binary(b"\x89PNG\0\xff")],
    ),
}


def test_each_way_to_compare_passes_over_noise_and_shows_the_change(anywhere, serve):
    site = serve({f"/{name}": lambda hit, case=case: case[hit.nth] for name, case in CASES.items()})
    for name, (options, *_) in CASES.items():
        anywhere.add(f"{site.origin}/{name}", name, **options)

    assert {each["watch"]: each["kind"] for each in anywhere.work()} == dict.fromkeys(CASES, "added")
    assert anywhere["appears"].note == "it finds nothing there"
    assert anywhere["body"].fingerprint == hashlib.sha256(b"<p id=a>x").digest()

    anywhere.let_pass(61)
    assert anywhere.work() == []
    assert {(anywhere[name].polls, anywhere[name].failures) for name in CASES} == {(2, 0)}

    anywhere.let_pass(97)
    diffs = {each["watch"]: [line for line in each["diff"].split("\n") if line[0] in "-+"] for each in anywhere.work()}
    assert diffs == {name: case[-1] for name, case in CASES.items()}


def test_a_feed_that_turns_into_a_page_has_failed(watcher, serve):
    watcher.add(serve({"/": lambda hit: "<p>Back soon" if hit.nth == 2 else feed("Mon", 1, 2)}).url)
    watcher.poll()
    assert (watcher.poll(), watcher["it"].note) == ([], "its answer is a page, and used to be a feed")
    assert (watcher.poll(), watcher["it"].note) == ([], None)


def test_two_watches_of_one_url_each_see_their_own_part(watcher, serve):
    site = serve({"/": shop()})
    watcher.add(site.url, "price", selector=".price")
    watcher.add(site.url, "stock", selector="#stock")
    watcher.work()
    site.routes["/"] = shop(stock="Gone")
    watcher.let_pass(61)
    assert [(each["watch"], each["url"], each["title"]) for each in watcher.work()] == [("stock", site.url, "Kettle")]
