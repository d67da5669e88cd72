"""Markdown is judged by what a renderer makes of it."""

import random

import pytest
import turbohtml
from markdown_it import MarkdownIt

from tests.extract.support import HOME, URL, extract

CASES = {
    "<nav>Menu</nav><main><h1>A<a href=#a>¶</a></h1><p>B<script>c</script></main><p>D": "# A\n\nB",
    '<base href="/docs/"><a href="a b.html#c d" title=T>x</a>': f"[x]({HOME}docs/a%20b.html#c%20d)",
    '<a href=#top>Up</a> <a href="javascript:go()">Go</a><a href=/icon><svg></svg></a>': f"[Up]({URL}#top) Go",
    '<img src="data:," data-src=/a.png alt=A> <img src="data:," alt=B>': f"![A]({HOME}a.png) B",
    "<a href=/x><h2>Title</h2><p>Teaser</p></a>": f"## [Title]({HOME}x)\n\nTeaser",
    "<div class=highlight-c><div><pre>if (a &lt; b)\n  <b>c</b>;</pre></div><button>Copy</button></div>": (
        "```c\nif (a < b)\n  c;\n```"
    ),
    "<p>See <em>“A”</em> (<em><code>b</code></em>)": "See *“A”* (*`b`*)",
    "日本<b>「語」</b>で": "日本<strong>「語」</strong>で",
    "<ol start=3><li>a<li>b</ol>": "3. a\n4. b",
    "<a href=javascript:x><main><h2>A</h2></main></a>": "## A",
    "<a role=main href=javascript:x>A</a>": "A",
    "<table role=main><tr><td colspan=2>a<tr><td>b<td>c</table>": "| a |  |\n| --- | --- |\n| b | c |",
    "<pre data-lang=go><code class=hljs>x</code></pre>": "```go\nx\n```",
    "<h3><button>Why?</button></h3><p hidden=until-found>Because<p hidden>No": "### Why?\n\nBecause",
    "<h2>8.1.&nbsp;Types</h2><p>10<sup>2</sup><sup><a href=/n>1</a></sup>": f"## 8.1.\xa0Types\n\n10^2^[1]({HOME}n)",
    "<table><tr><th colspan=2>A<th>B<tr><td rowspan=2>c<td>d<td>e<tr><td>f</table>": (
        "| A |  | B |\n| --- | --- | --- |\n| c | d | e |\n|  | f |  |"
    ),
    "<table><tr><th>A<th>B<tr><td colspan=99999999 rowspan=0>c|d</table>": "| A | B |\n| --- | --- |\n| c\\|d |  |",
    "<table><tr><td><h1>A</h1><td><table><tr><th>b<tr><td>c</table></table>": "# A\n\n| b |\n| --- |\n| c |",
}
TAGS = (
    "p b i s code pre ul ol li blockquote h2 h4 br hr div sup dl dt dd table table tr tr td td th thead tfoot caption"
)
PIECES = [
    *(f"<{tag} onclick=bad() class='language-<bad>'>" for tag in TAGS.split()),
    *(f"</{tag}>" for tag in [*TAGS.split(), "a"]),
    *("<td role=main colspan=2>", "<table role=main>", "<a role=main href=javascript:x>"),
    *("<td colspan=2>", "<td rowspan=3>", "<td rowspan=0>", "<colgroup span=2>", "<form>", "<input type=hidden>"),
    *(
        "<a href=' JaVa\tScript:bad()'>",
        "<a href='/x#)<bad>'>",
        "<a href='data:text/html,x'>",
        "<a href=/y title='\"<bad>'>",
    ),
    *("<img src=vbscript:x alt='<bad>'>", "<img src=/i alt='](javascript:x) <bad>'>", "<!--<bad>-->", "<math><mi>"),
    *("&lt;bad&gt;", "&lt;", "bad&gt;", "[x](javascript:x)", "&lt;javascript:x&gt;", "[x]: javascript:x", "[x]"),
    *("`", "```", "\\", "|", "!", "*", "\n\n", "    ", "word", "word", "語"),
]


def unsafe_parts(markdown):
    """What a renderer that checks nothing would let through, but for the bare tags that stand in for marks."""
    renderer = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    renderer.validateLink = lambda _: True
    page = turbohtml.parse(renderer.render(markdown))
    found = page.select("bad, [onclick], [colspan], [rowspan], a:not([href^=https]), img:not([src^=https])")
    return [each.html for each in found]


@pytest.mark.parametrize("markup", CASES)
def test_markup_becomes_markdown(markup):
    assert extract("markdown", markup) == CASES[markup]


def test_no_markup_or_script_of_the_page_survives():
    rng = random.Random(1)
    for _ in range(2000):
        markup = rng.choice(["", "<table><tr><td>"]) + "".join(rng.choices(PIECES, k=rng.randint(2, 25)))
        markdown = extract("markdown", markup)
        assert not unsafe_parts(markdown) and "<table" not in markdown, markup
