"""What `--content auto` keeps and drops. In these pages every word "keep" must stay, and every "drop" must go."""

import pytest

from crawler.extract.content.furniture.names import Suspect
from crawler.extract.content.furniture.rules import RULES
from tests.extract.support import read

SENTENCE = "The river rose in the night, and by morning the lower field was a lake, so keep the gate shut. "
STORY = f"<h1>keep</h1><p>{SENTENCE * 20}</p>"


def links(word, count=6):
    return "<ul>" + "".join(f"<li><a href=/{number}>{word} page {number}</a>" for number in range(count)) + "</ul>"


def pages_with(part):
    """The same part beside a <main>, an <article> and plain boxes, before the content and after it."""
    for content in (f"<main>{STORY}</main>", f"<article>{STORY}</article>", f"<div>{STORY}</div>"):
        yield part + content
        yield content + part


def check(markup):
    text = read(markup).text
    assert "drop" not in text
    assert text.count("keep") == markup.count("keep")


FURNITURE = {
    "menu": f"<nav>{links('drop')}</nav>",
    "named menu": f"<div class=mainMenu>{links('drop')}</div>",
    "unnamed menu": f"<div>{links('drop')}</div>",
    "header": f"<header><a href=/>drop</a><p>drop, since 1850</p><nav>{links('drop')}</nav></header>",
    "site's name": "<div id=hd><h1><a href=/>drop</a></h1><div class=nav><a href=/a>drop</a></div></div>",
    "breadcrumbs": "<ol class=breadcrumb><li><a href=/>drop</a><li>drop</ol>",
    "footer": f"<footer><p>{'drop this small print. ' * 30}</footer>",
    "named footer": "<div id=footer>drop</div>",
    "vendor's consent": "<div id=onetrust-consent-sdk><p>drop<button>drop</button></div>",
    "home-made consent": "<div class='fixed bottom-0'><p>We drop cookies.</p><button>Got it</button></div>",
    "German consent": "<section><p>Wir drop Cookies.</p><a href=#>Alle akzeptieren</a></section>",
    "share bar": "<div class=share-buttons>drop: <a href=/a>drop</a> <a href=/b>drop</a></div>",
    "newsletter": "<div class=newsletter><h3>drop</h3><p>drop<form><input type=email></form></div>",
    "related posts": f"<div class=related-posts><h3>drop</h3>{links('drop')}</div>",
    "sidebar": f"<div id=sidebar><h3>drop</h3><nav>{links('drop')}</nav></div>",
    "aside": f"<aside><h3>drop</h3>{links('drop')}</aside>",
    "pager": "<div class=pagination>drop 1 of 9 <a href=/2>drop</a></div>",
    "advertisement": "<div class=ad-slot>drop</div>",
    "DocBook": "<div class=navheader><table><tr><th>drop<tr><td><a href=/a>drop</a></table></div>",
}


@pytest.mark.parametrize("part", FURNITURE.values(), ids=FURNITURE)
def test_furniture_goes_wherever_it_is(part):
    for markup in pages_with(part):
        check(markup)


@pytest.mark.parametrize(
    "part",
    [
        f"<section><h2>You may also like</h2>{links('drop')}</section>",
        "<div class=toc><h2>drop</h2><a href=#a>drop one</a> <a href=#b>drop two</a></div>",
        "<footer><a class=theme-edit-this-page href=/edit>drop</a></footer>",
        "<p class=breadcrumbs><a href=/>drop</a> / drop</p>",
        "<div><h3>Leave a reply</h3><p>drop<form><textarea></textarea></form></div>",
        "<footer><a href=/a>drop</a> <a href=/b>drop</a> <a href=/c>drop</a></footer>",
        "<div class=author-box><h3>drop</h3><p>drop</div>",
    ],
)
def test_furniture_goes_from_inside_an_article(part):
    check(f"<main><article>{STORY}{part}</article></main>")


CONTENT = {
    "hero": "<section><h2>keep</h2><p>keep</p><a href=/a>keep trying</a> <a href=/b>keep talking</a></section>",
    "hero in the header": f"<header><nav>{links('drop')}</nav><h2>keep</h2><p>keep</p></header>",
    "heading": "<header class=page-header><h1>keep</h1></header>",
    "notice": "<div>keep</div>",
    "hero of boxes": "<div><h2>keep</h2><div>We keep every kit in stock.</div><a href=/a>keep</a></div>",
    "opening hours": "<section><h2>keep</h2><ul><li>keep 9-17<li>keep 10-14</ul><a href=/map>keep</a></section>",
    "event's price": "<aside><p>keep, 4 May<p>£12</p><a href=/a>keep</a> <a href=/b>keep</a></aside>",
    "card": "<div class=card><div class=header>keep</div><div class=footer>keep</div></div>",
    "plan": "<div><div><h2>keep</h2><footer>keep</footer></div></div>",
    "quotation": "<blockquote>keep<footer><a href=/jo>keep</a></footer></blockquote>",
    "article": "<article><header><h2><a href=/a>keep</a></h2></header><p>keep<footer>keep</footer></article>",
    "aside": f"<aside><p>{SENTENCE}<a href=/a>keep</a> or <a href=/b>keep</a></aside>",
    "second main": "<main>keep</main>",
    "empty main": "<main> </main>",
}


@pytest.mark.parametrize("part", CONTENT.values(), ids=CONTENT)
def test_words_around_the_content_stay(part):
    for markup in pages_with(part):
        check(markup)


BUY = "<a href=/buy>keep</a> <a href=/demo>keep</a>"
MISNAMED = {
    "function": "<div class=member-signature>keep(int max)</div>",
    "dishes": "<section class=signature-dishes><h2>keep</h2><p>keep</section>",
    "speaker": "<div><h3>keep</h3><div class=bio>keep</div></div>",
    "code": "<div class=code-toolbar><pre>keep</pre><div class=toolbar><button>drop</button></div></div>",
    "price": "<div class=product-actions>keep $49 <button>keep</button><button>keep</button></div>",
    "event": "<div class=next-event><h3>keep</h3><p>4 May, 7pm, Leeds</p><a href=/a>keep</a></div>",
    "plan": f"<div class='tier popular'><h3>keep</h3><p>keep, on request</p>{BUY}</div>",
    "advice": f"<div class=recommended><p>Take a fast disk and {BUY}<p>Or else a slow one and {BUY}</div>",
    "course": "<div class=signup-details><p>keep a pair of gloves at hand.</p><a href=/a>keep</a></div>",
    "menu": "<div class=menu>" + "<div><a href=/a>keep Margherita</a> 9 €</div>" * 4 + "</div>",
    "classified": "<div class=ad><a href=/a>keep</a> $90</div><div class=ad-details>keep it in a dry shed.</div>",
    "downloads": f"<div class=download-links>{links('keep')}</div>",
    "chapters": f"<nav class=toc>{links('keep')}</nav><nav class=toc><a href=#a>drop</a></nav>",
    "answer": "<nav class=w-dropdown-list><div>Yes, we keep parcels for a week.</div></nav>",
    "salary": f"<aside><dl><dt>keep<dd>40,000 a year</dl>{BUY}</aside>",
    "infobox": f"<aside class=portable-infobox><h2>keep</h2>{links('keep')}</aside>",
    "table": "<div class=filter-table><input><table><tr><th>keep<th>keep<tr><td>keep<td>keep</table></div>",
    "filtered list": f"<div class=search><input><ul>{'<li>keep this entry' * 9}</ul></div>",
    "plans": "<form class=subscribe><label><input type=radio>keep $8</label><input type=email></form>",
}


@pytest.mark.parametrize("part", MISNAMED.values(), ids=MISNAMED)
def test_content_with_the_name_of_furniture_stays(part):
    check(f"<main><article class=post>{STORY}{part}</article></main>")


@pytest.mark.parametrize("name", ["has-sidebar", "menu-open", "category-social", "sidebar-left", "cookies", "footer"])
def test_a_wrapper_stays_whatever_it_is_called(name):
    check(f"<body class={name}><div class={name}>{STORY}</div><footer>drop</footer>")
    check(f"<h1>keep</h1><p>keep<div class={name}><p>{SENTENCE * 9}{links('keep', 3)}</div>")


PAGES = {
    "form": f"<form method=post><nav>drop</nav><input type=search><p>{SENTENCE * 9}</form><p>keep",
    "index": f"<h1>keep</h1><p>keep</p><nav>{links('keep', 20)}</nav><footer>drop</footer>",
    "sitemap": "<main><h1>keep</h1>" + f"<h2>keep</h2><div class=menu>{links('keep')}</div>" * 4 + "</main>",
    "category": f"<div><h1>keep</h1><p>{SENTENCE}</div><div class=sidebar-left>{links('keep', 150)}</div>",
    "shop": "<div>" + "<a href=/pot><img src=pot.png>keep teapot $19</a> " * 8 + f"</div><div>{STORY}</div>",
    "range": f"<main><h1>keep</h1><p>{SENTENCE}</p><div class=related-product>{links('keep', 70)}</div></main>",
    "story apart from its heading": (
        f"<main><h1>keep</h1><div><p>{SENTENCE * 20}</div><section><div>{links('drop')}</div>"
        f"<div class=post-comments><div>{links('keep')}</div></div><div><p>{SENTENCE}</div></section></main>"
    ),
    "grid after a story": f"<main><div>{STORY}</div><section><a href=/a>keep</a>{'<div>keep</div>' * 99}</section>",
    "plans that share a line": STORY + f"<div class='plan md:flex'><p>{SENTENCE}</div>" * 2,
    "phones' own words": f"{STORY}<div><p>{SENTENCE}</div><div class=on-mobile><p>{SENTENCE}<p>Tap to keep</div>",
    "chapter": f"{STORY}<div class=toc>{links('keep')}</div>",
    "restaurant": f"{STORY}<div class=menu><h2>keep</h2><ul><li>keep 4.50<li>keep 6.00</ul></div>",
    "product": (
        f"<main><div>{STORY}</div><div>keep $19 <a href=/buy>keep</a><ul class=options-menu>{links('keep')}</ul></div>"
        "<section><table><tr><td>keep<td><a href=/oak>keep</a></table></section></main>"
    ),
    "forum": f"<main><div class=post>{STORY}</div><div class=post><a href=/jo>keep</a> keep</div></main>",
    "first post": f"<main><div class='post first'>{STORY}</div><div class=post><a href=/jo>keep</a> keep</div></main>",
    "replies": f"<main><div>{STORY}</div><section><p>{SENTENCE * 3}</p>{'<div><a href=/jo>keep</a> keep</div>' * 3}",
    "sources": f"<main><div>{STORY}</div><section><ol>{'<li>Hurry, <a href=/a>keep</a>, 1930' * 3}</ol></section>",
    "author's page": f"<main><h1>keep</h1><div class=author-bio>keep</div><p>{SENTENCE * 9}</main>",
    "signature": f"<main>{STORY}<div class=message><p>keep</p><div class=signature>drop</div></div></main>",
    "recall": f"<div class=alert>Do not keep using kit 12. <a href=/a>keep</a></div><main>{STORY}</main>",
    "reviews": f"<main><div>{STORY}</div><div class=ProductReviews><a href=/jo>keep</a> keep</div></main>",
    "comments": f"<main><article>{STORY}</article><div id=comments><a href=/jo>keep</a> keep</div></main>",
    "FAQ": f"<main><article>{STORY}</article><details><summary>keep</summary><a href=/a>keep</a></details></main>",
    "manual": STORY
    + "".join(
        f"<section id={name}><h2>{name}</h2><p>keep <a href=/a>keep this</a> <a href=/b>keep that</a></section>"
        for name in ("cookies", "navigation", "comments", "pagination", "related-objects", "ads", "footer")
    ),
    "recipe": f"<main>{STORY}<div class=cookie-recipe><p>keep the cookies<button>keep</button></div></main>",
    "hash": f"{STORY}<div class=block-7c48ad02>keep</div>",
    "contact form": "<h1>keep</h1><p>keep<form><label>keep <input type=email></label></form>",
    "only a menu": f"<nav>{links('keep')}</nav>",
}


@pytest.mark.parametrize("markup", PAGES.values(), ids=PAGES)
def test_pages_that_look_like_furniture_keep_their_content(markup):
    check(markup)


@pytest.mark.parametrize("mark", ["class=hero--mobile", "class='grid lg:hidden'", "aria-hidden=true"])
def test_a_second_copy_goes(mark):
    box, copy = (f"<div {each}><h2>Floods</h2><p>{SENTENCE}</div>" for each in ("class=grid", mark))
    for boxes in (box + copy, copy + box):
        assert read(f"<h1>News</h1>{boxes}").text.split() == f"News Floods {SENTENCE}".split()


@pytest.mark.parametrize(
    ("wall", "gate"),
    [
        (
            "<div class=consent><p>Accept cookies to go on<form method=post><button>OK</button></form>",
            "interstitial",
        ),
        ("<div role=dialog><p>Members only<form method=post><input type=password></form></div>", "sign_in"),
        ("<h1>Sign in</h1><p>Welcome back<form class=login>Password <input type=password></form>", "sign_in"),
    ],
)
def test_a_wall_is_still_known_for_one(wall, gate):
    page = read(f"<nav><a href=/>drop</a></nav>{wall}</div><footer>drop</footer>")
    assert (page.gate, "drop" in page.text) == (gate, False)


def test_a_deep_nest_of_suspects_is_not_read_again_and_again(monkeypatch):
    judged = []
    monkeypatch.setitem(RULES, Suspect.SIDEBAR, judged.append)
    assert read(STORY + "<div class=sidebar>" * 400 + "inner").text.endswith("inner")
    assert 0 < len(judged) < 10
