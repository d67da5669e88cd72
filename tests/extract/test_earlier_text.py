"""What a new body shows of a page's edits, beside a text whose reader is gone."""

import pytest

from crawler.core.readings import ReadingMark
from crawler.extract.earlier_text import earlier_text
from crawler.extract.html import read_html
from crawler.rules.diffs import diff

BODY = """<h1>A hero that was not read</h1><main>
<nav>Home <b>Kettles</b> ticket 8f3a</nav>
<h2>The kettle<svg><title>link</title></svg></h2>
<p>It boils a litre<sup>1</sup> in <b class=time>90</b> seconds.</p>
<ul><li>Steel</li><li>Cordless</li></ul>
<div class=card><h3>Red</h3><p class=stock>In stock</p></div>
<div class=card><h3>Blue</h3><p class=stock>In stock</p><p class=note>A note that was not read</p></div>
<div class=card><h3>Green</h3><p class=stock>Sold out</p></div>
<p>Ships<svg><title>van</title></svg></p> in a day<p>Ask us anything.</p></main><footer>About us</footer>"""
OLD_TEXT = """Home Kettles ticket 8f3a
The kettle
It boils a litre1 in 90 seconds.
  Steel
  Cordless
Red
In stock
Blue
In stock
Green
Sold out
Ships in a day
Ask us anything."""


def edit_after(old, new):
    assert old in BODY
    body = BODY.replace(old, new, 1).encode()
    text = read_html(body, None).text
    lines = diff(earlier_text(OLD_TEXT, ReadingMark(), body, None, text=text), text).splitlines()
    return [line[0] + line[1:].strip() for line in lines if line.startswith(("-", "+"))]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("<main>", "<main data-nonce=1>"),
        ("8f3a", "c01d"),  # It is no longer read.
        ("About us", "Our story"),
        ("<main>", "<main><aside>This may always have been here.</aside>"),
    ],
)
def test_the_reading_alone_is_no_edit(old, new):
    assert edit_after(old, new) == []


@pytest.mark.parametrize(
    ("old", "new", "edit"),
    [
        ("Steel", "Glass", ["-Steel", "+Glass"]),
        ("<li>Steel</li>", "", ["-Steel"]),
        ("<li>Steel", "<li>New<li>Steel", ["+New"]),
        ("anything.", "anything. <b>Today.</b>", ["-Ask us anything.", "+Ask us anything. Today."]),
        ("<p>Ask us anything.</p>", "", ["-Ask us anything."]),
        ("In stock", "Sold out", ["-In stock", "+Sold out"]),  # The page has both elsewhere.
        ("<p>Ask", "<div class=card><h3>Black</h3></div><p>Ask", ["+Black"]),
    ],
)
def test_an_edit_is_found_and_nothing_else(old, new, edit):
    assert edit_after(old, new) == edit


def test_an_edited_line_is_given_in_the_new_reading():
    removed, added = edit_after(">90<", ">80<")
    assert removed[1:] == added[1:].replace("80", "90")
