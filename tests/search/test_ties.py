import random

import pytest

from tests.search.shelves import Reader, Writer, new_store


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_paging_through_equal_scores_in_several_segments_gives_each_page_once(tmp_path, seed):
    store, rng = new_store(tmp_path), random.Random(seed)
    writer = Writer(store, tmp_path / "writer")
    for batch in range(7):
        texts = (f"page {batch} x{number} " + "pad " * (rng.random() < 0.5) for number in range(rng.randrange(5, 60)))
        writer.write({f"{batch}-{number}": text for number, text in enumerate(texts)})
    reader = Reader(store, tmp_path / "reader")
    reader.refresh()
    whole = reader.ranked("page", limit=1000)
    assert [url for at in range(0, len(whole), 3) for url in reader.ranked("page", limit=3, offset=at)] == whole
