import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.features.search.index.page_words import page_words
from crawler.features.search.index.words import folded, lowered, words_of

WORDS = "Word café Straße İstanbul ΟΔΟΣ ёж 東京タワー ภาษาไทย हिन्दी ﬁle ＡＰＩ e\u0301 da\u00adta x2 C++ C# ab++ 3.11"
SEPARATORS = [" ", "\n", "\t", ", ", "_", ".", "-", "’", "—", "\u00a0", "(", "™ ", " # ", " + "]
texts = st.lists(st.tuples(st.sampled_from(WORDS.split()), st.sampled_from(SEPARATORS)).map("".join)).map("".join)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(texts)
def test_a_page_is_cut_into_the_same_words_as_a_query(text):
    assert page_words(text).words.split() == [folded(word) for word in words_of(lowered(text))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Plain words. Two - three: four...", ""),
        ("Call os.path.join(a) or PG_DUMP.", "os.path.join pg_dump"),
        ("std::vector, pg_catalog.pg_class", "std::vector pg_catalog.pg_class pg_catalog pg_class"),
        ("(.NET) __init__", ".net __init__"),
        ("[-m] --dry-run=1 write-ahead", "-m --dry-run"),
        ("Café, naïve’s ﬁle", "cafe=café naive=naïve"),
    ],
)
def test_names_flags_and_accents_are_kept_beside_the_words(text, expected):
    assert page_words(text).spellings == set(expected.split())
