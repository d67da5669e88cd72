"""Blocks for a page whose HTML is not at hand."""

from crawler.core.blocks import Block, Span, markdown_of
from crawler.extract.stored_text import blocks_of_markdown, blocks_of_pdf, blocks_of_text

TEXT = "Set up\n\nRun <it>.\n\nif a:\n\n    print('```')\n\nopen(a_b)\nOpens."


def span(words, role, level=0, anchor=""):
    return Span(TEXT.index(words), TEXT.index(words) + len(words), role, level, anchor)


SPANS = [
    span("Set up", "heading", 2, "setup"),
    span("if a:\n\n    print('```')", "code"),
    span("open(a_b)", "term", anchor="open"),
]


def test_spans_give_plain_text_its_headings_code_and_terms():
    assert blocks_of_text(TEXT, SPANS) == [
        Block("heading", "Set up", "## Set up", 2, "setup"),
        Block("paragraph", "Run <it>.", r"Run \<it>."),
        Block("code", "if a:\n\n    print('```')", "````\nif a:\n\n    print('```')\n````"),
        Block("term", "open(a_b)", "open(a_b)", anchor="open"),
        Block("paragraph", "Opens.", "Opens."),
    ]


def test_a_pdfs_blocks_name_their_pages():
    assert [(block.text, block.anchor) for block in blocks_of_pdf("One\f\fThree")] == [
        ("One", "page=1"),
        ("Three", "page=3"),
    ]


def test_extracted_markdown_is_kept_as_it_is_and_gets_anchors_and_plain_words():
    markdown = (
        "## Set *up*\n\n````\n# no heading\n\n```\n````\n\n- **open(a\\_b)**\n\n  Opens.\n\n"
        "* [One](https://a.test/(1)) `*`\n\n  > Two\n* Three\n\n| A | B |\n| --- | --- |\n| 1 | 2 \\| 3 |"
    )
    blocks = blocks_of_markdown(markdown, TEXT, SPANS)
    assert markdown_of(blocks) == markdown
    assert [(block.role, " ".join(block.text.split()), block.anchor) for block in blocks] == [
        ("heading", "Set up", "setup"),
        ("code", "# no heading ```", ""),
        ("term", "open(a_b)", "open"),
        ("paragraph", "Opens.", ""),
        ("list", "One * Two Three", ""),
        ("table", "A B 1 2 | 3", ""),
    ]
