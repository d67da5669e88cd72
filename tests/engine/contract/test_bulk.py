"""Rows given to a statement arrive as they were, whichever of their columns happen to be alike."""

import random

from crawler.models import pages
from crawler.models.pages import PageVersion

COLUMNS = "a int, b text, c bytea, d float8"
CHOICES = ([0, 1, None], ["", "%s ? :x", "é'", None], [b"", b"\0\xff", None], [0.5, 1e12, None])


def test_bulk_rows_arrive_unchanged(rig):
    rng = random.Random(1)
    for size in [1, 7, 8, 9, 40] * 10 + [2500]:
        pools = [rng.sample(each, rng.choice([1, 1, 3])) for each in CHOICES]
        rows = [tuple(map(rng.choice, pools)) for _ in range(size)]
        found = rig.db.read(lambda db, rows=rows: db.bulk("SELECT *, :last FROM batch", COLUMNS, rows, last="end"))
        assert found == [(*row, "end") for row in rows]


def test_first_pages_arrive_unchanged_and_replace_any_that_turn_out_to_be_there(rig):
    rng = random.Random(2)

    def made(number):
        text, data, at = (rng.choice(each[:-1]) for each in CHOICES[1:])
        life = (1, 1, None, 0.5, rng.choice([200, 404]), at, at, None)
        return PageVersion(
            1, bytes([number]), *life, 0.25, None, "s", 2**40, 7, None, text, data, text, data, data * 9000
        )

    for batch in ([made(number) for number in range(20)], [made(number) for number in range(15, 40)]):
        rig.db.write(pages.record_firsts, batch)
        assert rig.db.read(pages.latest, [page.url_id for page in batch]) == {page.url_id: page for page in batch}
