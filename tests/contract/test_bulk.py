"""Rows given to a statement arrive as they were, whichever of their columns happen to be alike."""

import random

COLUMNS = "a int, b text, c bytea, d float8"
CHOICES = ([0, 1, None], ["", "%s ? :x", "é'", None], [b"", b"\0\xff", None], [0.5, 1e12, None])


def test_bulk_rows_arrive_unchanged(rig):
    rng = random.Random(1)
    for size in [1, 7, 8, 9, 40] * 10 + [2500]:
        pools = [rng.sample(each, rng.choice([1, 1, 3])) for each in CHOICES]
        rows = [tuple(map(rng.choice, pools)) for _ in range(size)]
        found = rig.db.read(lambda db, rows=rows: db.bulk("SELECT *, :last FROM batch", COLUMNS, rows, last="end"))
        assert found == [(*row, "end") for row in rows]
