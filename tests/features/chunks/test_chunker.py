"""A page's blocks are cut along its sections, within the size, and so that an edit stays in its place."""

import random
import re

import pytest

from crawler.core.blocks import Block
from crawler.extract.html import read_blocks
from crawler.features.chunks.chunker import chunks_of
from tests.support.site import words

URL = "https://a.test/page"


def heading(level, text, anchor=""):
    return Block("heading", text, f"{'#' * level} {text}", level, anchor)


def block(markdown, role="paragraph", anchor=""):
    return Block(role, markdown, markdown, anchor=anchor)


def prose(seed, sentences=4):
    return " ".join(words((seed, number), 8).capitalize() + "." for number in range(sentences))


def code(lines, fence="```"):
    return "\n".join([f"{fence}python", *(f"    call_{number}()" for number in range(lines)), fence])


def table(rows):
    return "\n".join(["| Name | Use |", "| --- | --- |", *(f"| row{n} | {words(n, 3)} |" for n in range(rows))])


def cut(*blocks, size=2000, title="Title"):
    chunks = chunks_of(URL, title, blocks, size)
    assert all(0 < len(chunk["text"]) <= size for chunk in chunks)
    assert len({chunk["id"] for chunk in chunks}) == len(chunks)
    return chunks


def texts(*blocks, size):
    return [chunk["text"] for chunk in cut(*blocks, size=size)]


def outline(*blocks):
    return [(chunk["url"].removeprefix(URL), chunk["headings"], chunk["text"]) for chunk in cut(*blocks)]


def new_in(after, before):
    return [chunk for chunk in after if chunk not in before]


def test_chunks_follow_sections_and_have_the_nearest_anchor():
    assert outline(
        block("Before."),
        heading(1, "Guide"),
        heading(2, "Set up", "set up/é"),
        block("One."),
        heading(4, "Linux"),
        block("Two."),
        heading(2, "Use"),
        block("Three."),
    ) == [
        ("", [], "Before."),
        ("#set%20up/%C3%A9", ["Guide", "Set up"], "## Set up\n\nOne."),
        ("#set%20up/%C3%A9", ["Guide", "Set up", "Linux"], "#### Linux\n\nTwo."),
        ("", ["Guide", "Use"], "## Use\n\nThree."),
    ]


def test_a_heading_with_nothing_below_it_is_not_lost():
    assert outline(heading(1, "Kettle"), heading(2, "$19"), heading(2, "Care"), block("Rinse."), heading(2, "Bye")) == [
        ("", ["Kettle"], "# Kettle\n\n$19"),
        ("", ["Kettle", "Care"], "## Care\n\nRinse.\n\nBye"),
    ]
    assert outline(heading(1, "Alone", "top")) == [("#top", ["Alone"], "Alone")]


def test_terms_with_anchors_and_the_pages_of_a_pdf_are_sections():
    assert outline(
        heading(1, "API", "api"),
        Block("term", "File", "- File", anchor="File"),
        Block("term", "Stream", "- Stream", anchor="Stream"),
        block("  Holds bytes."),
        Block("term", "close()", "  - close()", anchor="File.close"),
        block("  ```\n  file.close()\n  ```", "code"),
        block("That is all."),
    ) == [
        ("#File", ["API", "File"], "File\n\nStream\n\nHolds bytes."),
        ("#File.close", ["API", "File", "close()"], "close()\n\n```\nfile.close()\n```"),
        ("#api", ["API"], "That is all."),
    ]
    pages = [block("A", anchor="page=1"), block("B", anchor="page=1"), block("C", anchor="page=3")]
    assert outline(*pages) == [("#page=1", [], "A\n\nB"), ("#page=3", [], "C")]


def test_what_follows_a_nested_definition_belongs_to_the_outer_term_again():
    page = b"""
        <dl><dt id=a>A<dd><p>Of a.</p>
            <dl><dt id=b>B<dd>Of b.<dl><dt id=c>C<dd>Of c.</dl></dl>
            <p>More of a.</p>
            <dl><dt id=d>D<dd><p>Of d.</p><p>More of d.</p></dl>
        </dl>
    """
    chunks = outline(*read_blocks(page, None, URL, content="auto", ignore=()))
    assert [(anchor, "".join(headings), text.splitlines()[-1]) for anchor, headings, text in chunks] == [
        ("#a", "A", "Of a."),
        ("#b", "AB", "Of b."),
        ("#c", "ABC", "Of c."),
        ("#a", "A", "More of a."),
        ("#d", "AD", "More of d."),
    ]


@pytest.mark.parametrize("whole", [code(20), table(9)], ids=["code", "table"])
def test_what_just_fits_is_not_split_under_a_heading_or_in_a_container(whole):
    size = len(whole)
    assert texts(heading(2, "Example"), block(whole), size=size) == [whole]
    in_list = "1. Do this:\n\n" + re.sub("(?m)^", "   ", whole) + "\n2. Done."
    in_quote = re.sub("(?m)^", "> ", f"Beware.\n\n{whole}")
    for container in (in_list, in_quote, re.sub("(?m)^", "  ", whole)):
        assert whole in texts(block(container), size=size)


def test_long_code_is_fenced_again_and_a_long_table_has_its_header_again():
    parts = texts(heading(2, "Code"), block(code(100, "````"), "code"), size=300)
    assert parts[0].startswith("## Code\n\n````python\n")
    bodies = [re.fullmatch(r"(?s)(?:## Code\n\n)?````python\n(.*)\n````", part)[1] for part in parts]
    assert "\n".join(bodies).splitlines() == code(100).splitlines()[1:-1]

    parts = [part.splitlines() for part in texts(block(table(60), "table"), size=300)]
    assert {tuple(lines[:2]) for lines in parts} == {("| Name | Use |", "| --- | --- |")}
    assert [row for lines in parts for row in lines[2:]] == table(60).splitlines()[2:]


def test_a_row_that_fits_only_without_its_header_stays_whole():
    row = f"| big | {words(1, 12)} |"
    assert row in texts(block(f"{table(5)}\n{row}", "table"), size=len(row))


def test_long_prose_is_cut_between_sentences_and_not_in_links():
    english = " ".join(f"See e.g. [Dr. No {n}](https://a.test/{n}) and `a. B` for {words(n, 3)}." for n in range(40))
    parts = texts(block(english), size=300)
    assert " ".join(parts) == english
    assert all(part.startswith("See e.g.") for part in parts)

    japanese = "".join(f"これは{number}番目の、「長い文です。」" for number in range(100))
    parts = texts(block(japanese), size=100)
    assert "".join(parts) == japanese
    assert all(part.endswith("。」") for part in parts)


def test_any_blocks_keep_to_any_size_and_lose_no_letter():
    chance = random.Random(1)
    makers = [
        lambda n: heading(n % 6 + 1, words(n, n // 4 + 1)),
        lambda n: block(words(n, n + 1), "term", anchor=f"t{n}"),
        lambda n: block(prose(n, n + 1)),
        lambda n: block("x" * 20 * (n + 1)),
        lambda n: block(code(n)),
        lambda n: block(f"```{'y' * n * 3}\n\n{'z' * n * 9}\n\n```"),
        lambda n: block(table(n)),
        lambda n: block(f"| {words(n, n + 1)} |\n| --- |\n| {words(-n, n + 1)} |"),
        lambda n: block("\n".join(f"{'  ' * (item % 3)}- {prose(item, 1)}" for item in range(n + 1))),
        lambda n: block("> " * n + prose(n)),
    ]
    for _ in range(60):
        blocks = [block("Start."), *(chance.choice(makers)(chance.randrange(30)) for _ in range(6)), block("End.")]
        chunks = cut(*blocks, size=chance.randrange(50, 600))
        given = iter("".join("".join(chunk["headings"]) + chunk["text"] for chunk in chunks))
        letters = re.findall("[a-z]", "".join(each.markdown for each in blocks if each.markdown != code(0)))
        assert all(letter in given for letter in letters)
        assert not any(re.fullmatch("#+ .*", chunk["text"]) for chunk in chunks)


def test_an_edit_in_a_long_section_leaves_the_other_chunks_alone():
    paragraphs = [block(prose(number)) for number in range(50)]
    before = cut(heading(1, "Long"), *paragraphs)
    assert len(before) > 6

    for at, paragraph in enumerate(paragraphs):
        reworded = block(paragraph.markdown[:-7] + "edited.")
        after = cut(heading(1, "Long"), *paragraphs[:at], reworded, *paragraphs[at + 1 :])
        (changed,) = new_in(after, before)
        assert "edited" in changed["text"]
        assert [chunk["id"] for chunk in after] == [chunk["id"] for chunk in before]

        longer = block(f"{paragraph.markdown} {prose('more')}")
        after = cut(heading(1, "Long"), *paragraphs[:at], longer, *paragraphs[at + 1 :])
        (outdated,) = new_in(before, after)
        assert paragraph.markdown in outdated["text"]


def test_new_first_words_and_new_paragraphs_seldom_move_a_cut():
    paragraphs = [block(prose(number, 10)) for number in range(40)]
    before = cut(*paragraphs)

    def spreads(at, *replacement):
        return len(new_in(before, cut(*paragraphs[:at], *replacement, *paragraphs[at + 1 :]))) > 1

    assert sum(spreads(at, block(f"Now {each.markdown}")) for at, each in enumerate(paragraphs)) <= 2
    assert sum(spreads(at, each, block(prose(-at - 1, 10))) for at, each in enumerate(paragraphs)) <= 6


def test_ids_outlast_a_section_above_even_among_namesakes_and_copies():
    sections = [[heading(2, "Example"), block(text)] for text in ("One.", "Two.", "Two.")]
    blocks = [each for section in sections for each in section]
    before = cut(*blocks)
    for name in ("New", "Example"):
        assert cut(heading(2, name), block("Zero."), *blocks)[1:] == before


def test_the_hash_covers_all_that_a_store_holds_and_the_id_only_the_place():
    def only(*, top="Top", anchor="a", text="Text.", title="Title"):
        (chunk,) = cut(heading(1, top), heading(2, "Part", anchor), block(text), title=title)
        return chunk

    same_place = [only(), only(anchor="b"), only(text="Other."), only(title="Other")]
    assert len({chunk["id"] for chunk in same_place}) == 1
    assert len({chunk["hash"] for chunk in [*same_place, only(top="Other")]}) == 5
