import random

from tests.features.search.indexes import Page, Reader, Writer, new_store


def test_paging_through_equal_scores_in_several_segments_gives_each_page_once(tmp_path):
    store = new_store(tmp_path)
    rng = random.Random(15)
    writer = Writer(store, tmp_path / "writer")
    for batch in range(rng.randrange(2, 8)):
        lengths = (rng.random() < rng.choice([0.1, 0.5, 0.9]) for _ in range(rng.randrange(5, 400)))
        writer.write(
            {f"p{batch}-{at}": Page(f"page {batch} x{at} " + "pad " * more, "Page") for at, more in enumerate(lengths)}
        )
    reader = Reader(store, tmp_path / "reader")
    reader.refresh()
    whole = reader.ranked("page", limit=2000)
    assert [url for at in range(0, len(whole), 10) for url in reader.ranked("page", limit=10, offset=at)] == whole
