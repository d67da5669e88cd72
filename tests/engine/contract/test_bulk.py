"""Rows given to a statement arrive as they were, whichever of their columns happen to be alike."""

import random

from crawler.models import pages
from crawler.models.pages import PageVersion
from crawler.models.session import Session

COLUMNS = "a int, b text, c bytea, d float8"
INTEGERS = [0, 1]
TEXTS = ["", "%s ? :x", "é'"]
BLOBS = [b"", b"\0\xff"]
FLOATS = [0.5, 1e12]


def random_rows(rng, count):
    """Most columns have one value in all the rows."""
    pools = []
    for values in (INTEGERS, TEXTS, BLOBS, FLOATS):
        pools.append(rng.sample([*values, None], rng.choice([1, 1, 3])))
    return [tuple(map(rng.choice, pools)) for _ in range(count)]


def random_page(rng, number):
    text = rng.choice(TEXTS)
    data = rng.choice(BLOBS)
    at = rng.choice(FLOATS)
    return PageVersion(
        site_id=1,
        key=bytes([number]),
        version=1,
        run=1,
        until=None,
        changed_at=0.5,
        status=rng.choice([200, 404]),
        fetched_at=at,
        checked_at=at,
        period=None,
        elapsed=0.25,
        content_type=None,
        segment="s",
        start=2**40,
        length=7,
        size=None,
        redirect_to=text,
        fingerprint=data,
        title=text,
        meta=data,
        content=data * 9000,
    )


def test_bulk_rows_arrive_unchanged(rig):
    rng = random.Random(1)
    for count in [1, 7, 8, 9, 40] * 10 + [2500]:
        rows = random_rows(rng, count)
        arrived = rig.db.read(Session.bulk, "SELECT *, :last FROM batch", COLUMNS, rows, last="end")
        assert arrived == [(*row, "end") for row in rows]


def test_first_pages_arrive_unchanged_and_replace_any_that_turn_out_to_be_there(rig):
    rng = random.Random(2)
    for numbers in (range(20), range(15, 40)):
        batch = [random_page(rng, number) for number in numbers]
        rig.db.write(pages.record_firsts, batch)
        assert rig.db.read(pages.latest, [page.url_id for page in batch]) == {page.url_id: page for page in batch}
