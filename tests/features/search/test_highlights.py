import pytest

from tests.features.search.indexes import Page, indexed
from tests.features.search.test_languages import PAGES, RESHAPED


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return indexed(tmp_path_factory.mktemp("reshaped"), PAGES | {"code": "Use C++ or C# here."})


@pytest.mark.parametrize(("query", "page", "expected"), [*RESHAPED, ("c++", "code", "C++"), ("c#", "code", "C#")])
def test_a_word_is_marked_whole_though_its_letters_differ_from_its_stem(site, query, page, expected):
    (hit,) = (hit for hit in site.search(query)["results"] if hit["url"].endswith(f"/{page}"))
    assert [hit["snippet"][start:end] for start, end in hit["highlights"]] == [expected]


def test_a_pdf_links_to_the_page_of_its_rarest_word_if_the_words_are_never_together(tmp_path):
    text = "\f".join(["Common ground. " * 100] * 30 + ["Filler here. " * 50 + "A quokka."])
    (hit,) = indexed(tmp_path, {"a.pdf": Page(text, type="pdf")}).search("common quokka")["results"]
    assert hit["url"].endswith("#page=31")


@pytest.mark.parametrize("phrase", ["green tea", "green 茶", "green café"])
def test_a_phrase_is_marked_after_its_first_word_has_stood_alone_many_times(tmp_path, phrase):
    alone = "Green fields. " * (200 if phrase.isascii() else 20)
    (hit,) = indexed(tmp_path, {"a": f"{alone}We sell {phrase} too."}).search(f'"{phrase}"')["results"]
    assert f"<mark>{phrase}</mark>" in hit["snippet_html"]
