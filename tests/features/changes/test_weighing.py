"""What counts as an edit, and what a site's pages show about it together. Nothing here is fetched or stored."""

import json
import random

import pytest
from msgspec.structs import replace

from crawler.core.headers import Headers
from crawler.core.options import Options
from crawler.core.records import FetchResult, Response, UrlId, UrlRow, Via
from crawler.core.request_records import HookRequest
from crawler.core.states import Kind, State
from crawler.engine.pages.change_events import changed_event, edited_page, shared_event
from crawler.engine.pages.changes import edits_between
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.engine.pages.parse import parse_page
from crawler.extract.codings import Decoded
from crawler.features.changes.feed import as_change
from crawler.models.pages import PageVersion, pack
from crawler.rules.edits.sites import Counts, Evidence, Judge, Probe, SharedChanges, noise_rule
from crawler.rules.urls import key_of
from tests.support.site import words

SITE = "https://example.org"
DAY = 86400
PLAIN = ExtractionConfig(Options())
EVERYTHING = ExtractionConfig(Options(extract=["markdown", "article", "structured", "tables", "headlines"]))
QUOTES = [words(f"quote {number}")[:60] for number in range(200)]


def row_of(number, request=None):
    url = f"{SITE}/{number}"
    return UrlRow(UrlId(1, key_of(url)), url, Kind.PAGE, State.FETCHED, run=1, via=Via(request=request))


def version(row, body, extraction=PLAIN, at=0, media_type="text/html"):
    response = Response(200, f"HTTP/1.1 200 OK\r\nContent-Type: {media_type}\r\n\r\n".encode(), body.encode())
    page = parse_page(extraction, row, response, Headers(response.head), Decoded(response.body, None), lambda: None)
    result = FetchResult(row, at=at, elapsed=0, address=None, reason=None)
    return PageVersion.of(result, 200, media_type, "", is_live=True, size=len(body), **page.columns)


def story(number, more="", head=""):
    paragraphs = "".join(f"<p>{words(f'{number} {each}')}</p>" for each in range(2 + number % 4))
    return f"<title>Story {number}</title>{head}<main><h1>Story {number}</h1>{paragraphs}{more}</main>"


def change_between(old, new, extraction=PLAIN, request=None, **how):
    row = row_of(0, request)
    before, after = version(row, old, extraction, **how), version(row, new, extraction, **how)
    edits = edits_between(row.url, before, after)
    if not edits:
        return None
    return as_change(changed_event(edited_page(row, before, after, edits), edits), cursor=None, run=2, at=None)


def changes_of_site(more, extraction=PLAIN, pages=20, second_build=1):
    """`more(page, build)` is what ends each page. Three pages are then asked for again, and give `second_build`."""
    edited, probes = [], []
    for number in range(pages):
        row = row_of(number)
        old, new = (version(row, story(number, more(number, each)), extraction, at=each * DAY) for each in (0, 1))
        edits = edits_between(row.url, old, new)
        if edits:
            edited.append(edited_page(row, old, new, edits))
        if edits and len(probes) < 3:
            again = version(row, story(number, more(number, second_build)), extraction, at=DAY)
            probes.append(Probe(edits, edits_between(row.url, new, again)))

    counts = Counts(edited, {"text/html": pages})
    judge = Judge(lambda: edited, counts.shared(), noise_rule(counts, Evidence(counts, probes)))
    shared = SharedChanges()
    own = {}
    for page in edited:
        edits = judge.sort(page)
        shared.add(page, edits)
        if edits.own:
            own[int(page.url.rpartition("/")[2])] = changed_event(page, edits.own)
    return own, [shared_event(change) for change in shared]


def marked(event):
    return [line for line in event.diff.splitlines() if line[0] in "+-"]


def paperback(number, build):
    return "<p>Now in paperback.</p>" if number == 7 and build else ""


def others(number, build):
    return random.Random(f"{number} {build}").sample([number, *range(100, 107)], 3)


def listed(number, build, entry='<li><a href="/{0}">{1}</a></li>'):
    names = ((other, words(other)[:30], words(f"excerpt {other}")[:40]) for other in others(number, build))
    return "".join(entry.format(*name) for name in names)


@pytest.mark.parametrize("extraction", [PLAIN, EVERYTHING], ids=["text", "extracts"])
@pytest.mark.parametrize(
    "stamp",
    [
        lambda number, build: f"<p>Last update: {('March 3', 'April 9')[build]}, 2026</p>",
        lambda number, build: f"<p>{words(f'by {number}')[:40]}, built on 2026-03-0{build + 1}</p>",
        lambda number, build: f"<p>第{number}巻の最終更新は3月{build + 1}日です</p>",
    ],
    ids=["own line", "in a line that differs", "no spaces"],
)
def test_a_build_date_is_one_change_and_an_edit_beside_it_is_another(stamp, extraction):
    own, (shared,) = changes_of_site(lambda *page: paperback(*page) + stamp(*page), extraction)
    assert list(own) == [7]
    assert marked(own[7]) == ["+Now in paperback."]
    assert (shared.pages, len(shared.urls), shared.url) == (20, 20, f"{SITE}/0")
    assert [line[0] for line in marked(shared)] == ["-", "+"]


NOISE = {
    "counter": lambda number, build: f"<p>Read {number * 7 + build * 31} times</p>",
    "same counter": lambda _, build: f"<p>Views: {build}</p>",
    "bare figure": lambda number, build: f"<p>{number * 7 + build * 31}</p>",
    "render time": lambda number, build: f"<p>Story {number} was made in 0.{number}{build}1 s</p>",
    "quote": lambda number, build: f"<blockquote>{QUOTES[number * 3 + build]}</blockquote>",
    "tip": lambda number, build: f"<p>Your tip of the day: {QUOTES[number * 3 + build][: 8 + number * 2]}</p>",
    "quote and clock": lambda number, build: f"<p>{QUOTES[number * 3 + build]}</p><p>It is 10:0{build}:{number}</p>",
    "token in a link": lambda number, build: f'<p><a href="/cart?add={number}&k=x{number}y{build}">Add</a></p>',
}


@pytest.mark.parametrize("extraction", [PLAIN, EVERYTHING], ids=["text", "extracts"])
@pytest.mark.parametrize("noise", NOISE.values(), ids=NOISE)
def test_what_differs_again_is_no_change_and_hides_no_edit(noise, extraction):
    own, shared = changes_of_site(lambda *page: paperback(*page) + noise(*page), extraction, second_build=2)
    assert (list(own), shared) == ([7], [])
    assert "+Now in paperback." in marked(own[7])


CARD = "<h3><a href=/{0}>{1}</a></h3><p>{2}</p>"


def cards(number, build, entry=CARD):
    return f"<h2>More</h2>{listed(number, build, entry)}"


BOXES = {
    "headed": lambda *page: f"<h2>More</h2><ul>{listed(*page)}</ul>",
    "bare": lambda *page: f"<div>{listed(*page, entry='<p><a href=/{0}>{1}</a></p>')}</div>",
    "inline": lambda *page: f"<p>See also: {listed(*page, entry='<a href=/{0}>{1}</a>, ')}</p>",
    "cards": cards,
    "read more": lambda *page: cards(*page, "<h3><a href=/{0}>{1}</a></h3><p>{2}</p><a href=/{0}>Read more</a>"),
    "only read more": lambda *page: cards(*page, "<h3>{1}</h3><p>{2}</p><a href=/{0}>Read more</a>"),
    "card as a link": lambda *page: cards(*page, "<a href=/{0}><h3>{1}</h3><p>{2}</p></a>"),
    "dated": lambda *page: cards(*page, "<h3><a href=/{0}>{1}</a></h3><p>3 March 2026</p><p>{2}</p>"),
    "date above": lambda *page: cards(*page, "<p>Day {0}</p><h3><a href=/{0}>{1}</a></h3><p>{2}</p>"),
    "category": lambda *page: cards(*page, "<p><a href=/c{0}>Topic {0}</a></p><p><a href=/{0}>{1}</a></p><p>{2}</p>"),
    "long excerpts": lambda *page: cards(*page, CARD.replace("{2}", "{2}. " * 5 + "{0}.")) + f"<p>{words(1) * 9}</p>",
    "same on all": lambda _, build: f"<h2>More</h2><ul>{listed(50, 0) if build else listed(52, 1)}</ul>",
    "minute clock": lambda _, build: f"<p>It is now {(1, 13)[build]}:0{build}</p>",
}


@pytest.mark.parametrize("extraction", [PLAIN, EVERYTHING], ids=["text", "extracts"])
@pytest.mark.parametrize("box", BOXES.values(), ids=BOXES)
def test_a_rotating_box_or_the_time_is_no_change_though_it_holds_still_when_asked_again(box, extraction):
    own, shared = changes_of_site(lambda *page: paperback(*page) + box(*page), extraction)
    assert (list(own), shared) == ([7], [])
    assert marked(own[7]) == ["+Now in paperback."]
    assert "links" not in own[7].parts


@pytest.mark.parametrize("entry", [CARD, CARD + "<p>Day {0}</p>", "<p><a href=/{0}>{1}</a></p>"])
@pytest.mark.parametrize(
    "above", ["<p><a href=/cart>Add to cart</a></p><p>{} in stock</p>", "<p><a href=/v{0}>Version {0}</a></p>"]
)
def test_an_edit_just_above_a_rotating_box_is_no_part_of_it(above, entry):
    def more(number, build):
        return above.format(5 + build * (number % 5 == 2)) + cards(number, build, entry)

    own, shared = changes_of_site(more)
    assert (sorted(own), shared) == ([2, 7, 12, 17], [])


@pytest.mark.parametrize("extraction", [PLAIN, EVERYTHING], ids=["text", "extracts"])
def test_a_build_that_stamps_each_page_with_its_own_second_is_one_change(extraction):
    def stamp(number, build):
        at = f"2026-03-0{build + 1}T1{build}:1{number // 9}:{number + 10}Z"
        return f'<p>Generated on Mar {build + 1} 2026 {at[11:-1]}</p><meta property="og:updated_time" content="{at}">'

    own, (shared,) = changes_of_site(stamp, extraction)
    assert (own, shared.pages) == ({}, 20)


def test_a_build_date_just_below_a_box_of_cards_is_one_change():
    own, (shared,) = changes_of_site(lambda number, build: f"{cards(number, build)}<p>Built on day {build}</p>")
    assert (own, marked(shared)) == ({}, ["-Built on day 0", "+Built on day 1"])


def test_a_box_rotates_though_most_pages_have_none():
    assert changes_of_site(lambda number, build: cards(number, build) * (number < 12), pages=40) == ({}, [])


def test_markdown_keeps_a_line_that_only_links_to_a_page_in_the_box():
    def more(number, build):
        return f"<p>This was built on day {build} by <a href=/101>us</a></p>{cards(number, build)}"

    own, (shared,) = changes_of_site(more, ExtractionConfig(Options(extract=["markdown"])))
    assert (own, shared.pages, shared.parts) == ({}, 20, ("text", "markdown"))


def test_an_age_that_has_grown_is_no_change():
    def change(old, new):
        return change_between(*(story(0, f"<p>Updated {each}</p>") for each in (old, new)), EVERYTHING)

    assert change("3 days ago", "4 days ago") is None
    assert change("an hour ago", "2 weeks ago") is None
    assert change("3 days ago", "2 hours ago")
    assert change("3 days ago by Ann", "4 days ago by Bob")


REAL = {
    "prices": lambda number, build: f"<p>Price: {20 + number + min(build, 1) * (3 + number)}.50</p>",
    "price beside a counter": lambda number, build: f"<p>Price: {number + min(build, 1)}. Seen {build} times</p>",
    "price above another's": lambda number, build: f"<p>Price: {number + min(build, 1)}</p><p>Price: 9{build}</p>",
    "grown list": lambda number, build: listed(number, 0) + f"<li><a href=/n{number}>N{number}</a>" * bool(build),
    "moved links": lambda number, build: listed(number, 0).replace('"/', f'"/{min(build, 1)}/{number}/'),
    "archive": lambda number, build: "".join(
        f"<li><a href=/p{post}>Post {post}</a>" for post in range(number * 9, 999)[min(build, 1) :][:9]
    ),
    "list page": lambda number, build: "".join(
        f"<p><a href=/p{post}>{words(post)}</a></p>" for post in range(number * 9, 999)[min(build, 1) * 9 :][:9]
    ),
}


@pytest.mark.parametrize("edit", REAL.values(), ids=REAL)
def test_a_different_edit_on_every_page_is_a_change_of_each(edit):
    own, shared = changes_of_site(edit, second_build=2)
    assert (len(own), shared) == (20, [])


def test_the_same_edit_on_a_few_pages_is_a_change_of_each():
    own, shared = changes_of_site(lambda number, build: "Sold out" if build and number < 6 else "In stock")
    assert (sorted(own), shared) == (list(range(6)), [])


def test_a_shared_edit_stays_with_pages_that_all_have_their_own():
    own, shared = changes_of_site(lambda number, build: f"<p>Price: {number + 50 * build}</p><p>Build {build}</p>")
    assert (len(own), shared) == (20, [])
    assert marked(own[3]) == ["-Price: 3", "-Build 0", "+Price: 53", "+Build 1"]


def test_beyond_the_sample_only_frequent_edits_are_counted_and_those_exactly():
    row = row_of(0)
    old, new = version(row, "Built on Monday"), version(row, "Built on Friday")
    page = edited_page(row, old, new, edits_between(row.url, old, new))
    (date,) = page.edits
    pages = (
        replace(page, url_id=row_of(number).url_id, edits=[replace(date, mark=number + 1), *[date] * (number % 5 == 0)])
        for number in range(3000)
    )
    counts = Counts(pages, {"text/html": 3000})
    assert list(counts.shared()) == [date.mark]
    assert counts._marks == {date.mark: 600}


def offer(price):
    return f'<script type="application/ld+json">{{"@type": "Offer", "price": {price}}}</script>'


@pytest.mark.parametrize(
    ("old", "new", "values"),
    [
        (offer(10), offer(99), {"structured.json_ld[0].price": (10, 99)}),
        ("", '<meta name="robots" content="noindex">', {"noindex": (False, True)}),
        ('<meta name="description" content="A">', '<meta name="description" content="B">', {"description": ("A", "B")}),
        ('<link rel="canonical" href="/a">', "", {"canonical": (f"{SITE}/a", None)}),
    ],
)
def test_what_the_head_says_counts(old, new, values):
    change = change_between(story(0, head=old), story(0, head=new), EVERYTHING)
    assert {path: (value["old"], value["new"]) for path, value in change["values"].items()} == values
    assert (change["parts"], change["diff"]) == ([next(iter(values)).partition(".")[0]], None)


def test_the_targets_of_links_in_the_content_count():
    def page(first, second):
        return story(0, f'<a href="http://[">x</a> <a href="{first}">Manual</a> and <a href="{second}">Terms</a>')

    change = change_between(page("/v1.pdf", "/terms"), page("/v2.pdf", "/terms"))
    assert change["parts"] == ["links"]
    assert change["values"] == {"links[Manual]": {"old": f"{SITE}/v1.pdf", "new": f"{SITE}/v2.pdf"}}
    assert len(change_between(page("/a", "/b"), page("/b", "/a"))["values"]) == 2


@pytest.mark.parametrize(
    "markup",
    [
        '</main><nav><a href="/menu{0}">Menu</a></nav><footer><a href="/legal{0}">Legal</a></footer>',
        '<a href="/a?utm_source={0}&id=1;jsessionid={0}">A</a> <a href="/b?_wpnonce={0}">B</a>',
        '<a href="/big.jpg?v={0}"><img src="/small.png?{0}" alt="Kettle"></a>',
        '<a href="#tab{0}">Tab</a> <a href="/cdn-cgi/l/email-protection#{0}">Mail</a>',
    ],
)
def test_menus_sessions_and_cache_busting_do_not(markup):
    assert change_between(story(0, markup.format(1)), story(0, markup.format(2))) is None
    if "#" not in markup:
        assert change_between(story(0, markup.format(1)), story(0, markup.format(2)), EVERYTHING) is None


def test_another_image_is_a_change_of_the_markdown():
    change = change_between(*(story(0, f'<img src="/{name}.png" alt="Kettle">') for name in "ab"), EVERYTHING)
    assert change["values"] == {"markdown": {"old": f"![Kettle]({SITE}/a.png)", "new": f"![Kettle]({SITE}/b.png)"}}


def test_json_is_compared_by_path_and_a_file_by_its_hash():
    old = {"items": [{"id": 1, "stock": 5}, {"id": 2}, {"id": 3, "stock": 10**30}]}
    new = {"items": [{"id": 0}, {"stock": 5, "id": 1}, {"id": 2}, {"id": 3, "stock": 4}]}
    assert change_between(json.dumps(old), json.dumps(new), media_type="application/json")["values"] == {
        "answer.items[0]": {"old": None, "new": {"id": 0}},
        "answer.items[3].stock": {"old": 10**30, "new": 4},
    }
    assert change_between(json.dumps(old), json.dumps(old, indent=1), media_type="application/json") is None
    change = change_between("a,b", "a,c", request=HookRequest(download=True), media_type="text/csv")
    assert (change["parts"], list(change["values"])) == (["answer"], ["answer.sha256"])


def test_what_an_older_version_lacks_has_not_changed():
    row = row_of(0)
    old, new = (version(row, story(0, f'<a href="/{name}">Manual</a>')) for name in "ab")
    assert edits_between(row.url, old, new)
    assert edits_between(row.url, old._replace(content=pack(replace(old.read_content(), in_content=None))), new) == []


def test_a_huge_difference_is_cut_short_and_says_so():
    old, new = ("".join(f"<p>Row {number} of {build}</p>" for number in range(3000)) for build in "ab")
    diff = change_between(old, new)["diff"]
    assert len(diff) <= 10_000
    assert diff.endswith("… and more")
