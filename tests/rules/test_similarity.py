"""Which texts are near copies of each other."""

import pytest

from crawler.rules.similarity import sketch_of
from tests.support.site import words

SHORT = words("short", 150)
LONG = words("long", 3000)
HAN = "".join(chr(0x4E00 + number * 7) for number in range(300))


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        (SHORT, SHORT.upper().replace(" ", ",\n"), True),
        (f"{SHORT} {words('a', 14)}", f"{SHORT} {words('b', 14)}", True),
        (f"{SHORT} {words('a', 40)}", f"{SHORT} {words('b', 40)}", False),
        (f"{LONG} {words('a', 60)}", f"{words('b', 60)} {LONG}", True),
        (f"{LONG} {words('a', 280)}", f"{LONG} {words('b', 280)}", False),
        (SHORT, " ".join(reversed(SHORT.split())), False),
        (LONG, LONG[: len(LONG) // 2], False),
        (HAN, HAN[:100] + "新" + HAN[101:], True),
    ],
    ids=["spelling", "a sentence", "a fifth", "long", "long with much of its own", "same words", "half", "no spaces"],
)
def test_near_copies(one, other, expected):
    one, other = sketch_of(one), sketch_of(other)
    assert one.is_near_copy_of(other) == other.is_near_copy_of(one) == expected
    if expected:
        assert set(one.bands()) & set(other.bands())


def test_unrelated_texts_share_no_band():
    bands = [band for number in range(50) for band in sketch_of(words(number, 300)).bands()]
    assert len(set(bands)) == len(bands)


def test_a_few_words_are_not_compared():
    assert sketch_of("Nothing here yet") is None
    assert sketch_of("again " * 500) is None


@pytest.mark.parametrize("length", [100, 300])
@pytest.mark.parametrize("changed", [range(40, 60), range(5, 100, 16)], ids=["a sentence", "a few words"])
def test_short_texts_with_a_small_edit(length, changed):
    for seed in range(20):
        text = words(seed, length).split()
        edited = [f"new{place}" if place in changed else word for place, word in enumerate(text)]
        one, other = sketch_of(" ".join(text)), sketch_of(" ".join(edited))
        assert one.is_near_copy_of(other) and set(one.bands()) & set(other.bands())
