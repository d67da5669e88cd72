"""`--content main` on pages of each kind. How well it does on real pages is for `benchmarks/content.py` to say."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawler.extract.content.classifier.boxes import Layout
from crawler.extract.content.classifier.choice import choose
from crawler.extract.content.classifier.cues import Cues, weigher_of
from crawler.extract.content.classifier.features import Features
from crawler.extract.content.classifier.forest import Forest, Group
from crawler.extract.content.classifier.model import MODEL_PATH
from crawler.extract.content.classifier.subject import Subject
from crawler.extract.content.main import MAX_ELEMENTS, MAX_PASSAGES, keep_main_content
from crawler.extract.html import parse, read_html
from scripts.main_content_labels import labels_of

SENTENCES = {
    "en": "Kiln number {} is fired slowly, so that the water leaves the clay before the glaze begins to melt. ",
    "de": "Der Ofen Nummer {} wird langsam geheizt, damit das Wasser den Ton verlässt, bevor die Glasur schmilzt. ",
    "ru": "Печь номер {} нагревают медленно, чтобы вода покинула глину раньше, чем начнёт плавиться глазурь. ",
    "ja": "第{}号の窯は、釉薬が溶け始める前に粘土から水分が抜けるように、ゆっくりと焼かれます。",
}


def paragraphs(numbers, language="en"):
    return "".join(f"<p>{SENTENCES[language].format(number) * 3}</p>" for number in numbers)


def page(body, title="Firing a kiln"):
    return f"<!doctype html><title>{title} | Pottery</title><body>{body}".encode()


def text_of(body, content="main", **kwargs):
    return read_html(page(body, **kwargs), "utf-8", content=content).text


def cut(body):
    element = parse(page(body), "utf-8").select_one("body")
    keep_main_content(element)
    return element


def article(content, language="en"):
    comment = f'<div class="comment"><b>Reader {{0}}</b><div>{SENTENCES[language].format("90{0}")}</div></div>'
    comments = "".join(map(comment.format, range(4)))
    return (
        '<div class="promo-bar">Free delivery until Sunday</div>'
        f'<div id="page"><article id="story"><h1>Firing a kiln</h1><div class="entry-content">{content}</div></article>'
        f'<div id="comments" class="comments-area"><h3>4</h3>{comments}</div></div>'
    )


@pytest.mark.parametrize("language", SENTENCES)
def test_an_article_loses_its_comments_and_banners_in_any_language(language):
    body = article(paragraphs(range(100, 108), language), language)
    text = text_of(body)
    assert text.startswith("Firing a kiln")
    assert all(str(number) in text for number in range(100, 108))
    assert "Reader 2" in text_of(body, "page")
    assert "Reader" not in text
    assert "902" not in text


def test_tables_lists_and_code_have_no_holes_and_sections_keep_their_headings():
    rows = "".join(f'<tr><td><a href="/cone/{n}">Cone {n}</a><td><div>{n}00</div>' for n in range(5))
    items = "".join(f'<li><a href="/tool/{n}">Tool {n}</a>' for n in range(5))
    steps = "".join(f"<li><div>{paragraphs([n])}</div>" for n in range(3)) + '<li><div><a href="/s">Share</a></div>'
    body = (
        f"{paragraphs(range(3))}<h2>Related</h2>{paragraphs([4])}<table><tr><th>Cone<th>Heat{rows}</table>"
        f"{paragraphs([5])}<ul>{items}</ul>{paragraphs([6])}<pre><div>heat()</div><div>}}</div></pre>"
        f"<h2>Comments</h2><ol>{steps}</ol>"
    )
    assert text_of(article(body)) == text_of(f"<h1>Firing a kiln</h1>{body}", "page")


def test_ancestors_keep_their_ids_and_pictures_stay_only_with_the_content():
    content = f'{paragraphs(range(4))}<span id="glaze"></span><img src="kiln.png">{paragraphs(range(4, 8))}'
    body = cut(f'<div><img src="logo.png"></div>{article(content)}')
    assert [element.attr("id") for element in body.select("[id]")] == ["page", "story", "glaze"]
    assert [image.attr("src") for image in body.select("img")] == ["kiln.png"]


def test_words_on_both_sides_of_what_is_dropped_stay_apart():
    sentence = SENTENCES["en"].format(1) * 5
    advert = '<div class="advert share related"><a href="/ad">Advertisement</a></div>'
    body = cut(article(f"{sentence}before{advert}after {sentence}"))
    assert "before after" in " ".join(body.to_text().split())


@pytest.mark.parametrize("price", ["$24.90", "24,90 €", "2,490円", "CHF 24.90", "249 kr"])
def test_a_product_keeps_its_name_and_price(price):
    others = "".join(f'<div class="card"><a href="/{n}"><h3>Bowl {n}</h3></a><p>$1{n}.00</p></div>' for n in range(4))
    text = text_of(
        f'<main><div class="product"><h1>Blue mug</h1><div class="price">{price}</div><button>Add to cart</button>'
        f'<div class="description">{paragraphs(range(4))}</div></div>'
        f'<div class="recommendations"><h2>You may also like</h2>{others}</div></main>',
        title="Blue mug",
    )
    assert text.split("\n\n")[:2] == ["Blue mug", price]
    assert "number 3" in text
    assert "Bowl" not in text


def test_a_thread_keeps_every_post():
    posts = "".join(
        f'<div class="post"><div class="author"><a href="/u/{n}">potter{n}</a></div>'
        f'<div class="post-body">{paragraphs([100 + n])}</div></div>'
        for n in range(8)
    )
    text = text_of(f'<h1>Firing a kiln</h1><div class="thread">{posts}</div>')
    assert all(f"number {100 + n}" in text for n in range(8))


def test_a_listing_keeps_every_entry():
    cards = "".join(
        f'<li class="card"><a href="/{n}"><h2>Bowl {n}</h2></a><div class="price">${n}.00</div>' for n in range(10, 30)
    )
    text = text_of(f"<main><h1>Bowls</h1><ul>{cards}</ul></main>", title="Bowls")
    assert all(f"Bowl {n}" in text and f"${n}.00" in text for n in range(10, 30))


def test_a_manual_keeps_its_short_and_repeated_entries():
    entry = '<dl><dt id="f{0}"><code>fire{0}()</code></dt><dd><p>Fires.</p><div><p>New in 3.2.</p></div></dd></dl>'
    entries = "".join(map(entry.format, range(12)))
    body = (
        f"<section><h1>Firing a kiln</h1>{paragraphs(range(4))}<section><h2>Functions</h2>{entries}</section>"
        '<section><h2>See also</h2><p><a href="/glaze">Glazes</a></p></section></section>'
    )
    assert text_of(body) == text_of(body, "page")


@pytest.mark.parametrize(
    "body",
    [
        "",
        "Closed",
        "<h1>Closed</h1><p>Back on Monday.</p>",
        "<h1>Contact</h1><p>Mill Lane 4</p><p>555 0100</p><p><a href='mailto:a@example.com'>a@example.com</a></p>",
        "<div>休業中</div><div>月曜日に戻ります</div>",
        "<p><a href='/a'>One</a></p><p><a href='/b'>Two</a></p>",
    ],
)
def test_a_tiny_page_is_kept_whole(body):
    assert text_of(body) == text_of(body, "auto")


def test_an_edit_changes_nothing_else():
    before = text_of(article(paragraphs(range(8))))
    after = text_of(article(paragraphs(range(8)) + "<p>It then cools for a day, with the door shut.</p>"))
    assert after == before + "\n\nIt then cools for a day, with the door shut."


def test_deep_and_huge_pages_keep_their_content():
    assert "number 7" in cut("<div>word" * 5000 + paragraphs(range(8))).text
    for count in (1000, MAX_PASSAGES + 1, MAX_ELEMENTS + 1):
        assert cut("".join(f"<p>Line {n}" for n in range(count))).text.count("Line") == count


@given(st.data())
def test_whatever_the_model_says_something_is_kept_and_with_its_heading(data):
    layout = Layout(parse(page("<h2>A</h2><p>a</p><div>b</div><h2>B</h2><div>c</div>"), "utf-8").select_one("body"))
    chances = data.draw(st.lists(st.floats(0, 1), min_size=5, max_size=5))
    kept = choose(layout, chances, title=0)
    assert any(kept)
    assert kept[0] >= (kept[1] or kept[2])
    assert kept[3] >= kept[4]


def walk(tree, row):
    while isinstance(tree, list):
        feature, threshold, lower, higher = tree
        tree = lower if row[feature] <= threshold else higher
    return tree


def test_the_forest_sums_what_a_walk_down_each_tree_finds():
    stored = json.loads(MODEL_PATH.read_text())
    body = parse(page(article(paragraphs(range(8)))), "utf-8").select_one("body")
    layout = Layout(body)
    groups = Features(layout, Subject(layout, body)).groups(Cues(layout).guess(weigher_of(stored["weights"])))
    rows = [
        {
            f"{title}.{name}": column[group.keys[n]]
            for title, group in groups.items()
            for name, column in group.columns.items()
        }
        for n in range(len(layout.passages))
    ]
    assert Forest(stored["trees"]).predict(groups) == [sum(walk(tree, row) for tree in stored["trees"]) for row in rows]
    assert Forest([["g.x", 1, -3, 5]]).predict({"g": Group([0, 1, 2], {"x": [0, 1, 2]})}) == [-3, -3, 5]


def test_a_label_goes_to_the_passage_and_not_to_its_copy_in_a_menu():
    passages = ["how to fire", "log in", "how to fire", "heat the kiln slowly", "24 90", "all rights reserved"]
    wanted = "24 90 how to fire heat the kiln slowly"
    assert labels_of([passage.split() for passage in passages], wanted.split()) == [0, 0, 1, 1, 1, 0]
