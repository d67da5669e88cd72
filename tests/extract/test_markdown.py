"""Markdown is judged by what a renderer makes of it."""

import random
import re
from collections import Counter

import pytest
import turbohtml
from markdown_it import MarkdownIt

from crawler.core.blocks import markdown_of
from crawler.extract.html import read_blocks
from tests.extract.support import HOME, URL, extract, read

CASES = {
    "<nav>Menu</nav><main><h1>A<a href=#a>¶</a></h1><p>B<script>c</script></main>": "# A\n\nB",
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
    "<h3><button>Why?</button></h3><p hidden=until-found>Because": "### Why?\n\nBecause",
    "<h2>8.1.&nbsp;Types</h2><p>10<sup>2</sup> m<sup><a href=/n>1</a></sup>": (
        f"## 8.1.\xa0Types\n\n10^2 m[\\[1\\]]({HOME}n)"
    ),
    "<a href=/x><div>Mug</div><span>$5</span></a><p><br>a<br>b<br>c": f"[Mug]({HOME}x)\n\n$5\n\na  \nb  \nc",
    "<table><tr><th colspan=2>A<th>B<tr><td rowspan=2>c<td>d<td>e<tr><td>f</table>": (
        "| A |  | B |\n| --- | --- | --- |\n| c | d | e |\n|  | f |  |"
    ),
    "<table><tr><th>A<th>B<tr><td colspan=99999999 rowspan=0>c|d</table>": "| A | B |\n| --- | --- |\n| c\\|d |  |",
    "<table><tr><td><h1>A</h1><td><table><tr><th>b<tr><td>c</table></table>": "# A\n\n| b |\n| --- |\n| c |",
    "<p>a <span style='white-space: pre-wrap'>b</span><p style='white-space:pre-line'>c\nd": "a b\n\nc  \nd",
    "<p>a<hr><hr><p>b<h2>C</h2><hr><p>d<hr>": "a\n\n---\n\nb\n\n## C\n\nd",
    "<p>Fresh</p><button>Add to basket</button><noscript><p>Ask us.</noscript>": "Fresh\n\nAdd to basket\n\nAsk us.",
    # Images
    "<img src=/blank.gif data-lazy-src=/a.png alt=A>": f"![A]({HOME}a.png)",
    "<img srcset='/w_1,h_1/a.png 100w,/w_9,h_9/a.png 900w, /b.png 50w' alt=A>": f"![A]({HOME}w_9,h_9/a.png)",
    "<img src=/blur.png data-src='/a_{width}.png' data-srcset='/a.png, /b.png 2x'>": f"![]({HOME}b.png)",
    "<amp-img src=/a alt=A></amp-img> <img src='data:,' nitro-lazy-src=/b>": f"![A]({HOME}a) ![]({HOME}b)",
    "<amp-img src=/a alt=A><noscript><img src=/a alt=A></noscript></amp-img>": f"![A]({HOME}a)",
    "<picture><source data-srcset=/a.webp><img src='data:,' alt=A></picture>": f"![A]({HOME}a.webp)",
    "<p><img src='data:,' data-src=/a.png alt=A><noscript><img src=/a.png alt=A></noscript>": f"![A]({HOME}a.png)",
    "<p><noscript><img src=/a.png alt=A></noscript><img src=/blank.gif alt=A>": f"![A]({HOME}a.png)",
    "<p><img src='data:,'><noscript><img src=/a></noscript> <img src='data:,'><noscript><img src=/b></noscript>": (
        f"![]({HOME}a) ![]({HOME}b)"
    ),
    "<table><tr><td><img src=/a><td><img src=/a></table>": f"| ![]({HOME}a) | ![]({HOME}a) |\n| --- | --- |",
    "<img src=/a><img src=/a><img src=/a>": f"![]({HOME}a)",
    "<p>Hello<img src=/count width=1 height=1>": "Hello",
    "<figure><img src=/a alt=A><figcaption>An <i>otter</i></figcaption></figure>": f"![A]({HOME}a)\n\n*An otter*",
    # Code
    "<span><code>os.</code></span><!-- --><tt>path</tt> <code>b</code>": "`os.path` `b`",
    "<code><a href=/x>Kiln</a></code>": f"[`Kiln`]({HOME}x)",
    "<dl><dt><code class=descname>fire</code>(<em>*args</em>)<a href=/s><span class=viewcode-link>[source]</span></a>"
    "<dd><p>Fires it.<dl><dt>Returns:<dd>Ash.</dl></dl>": (
        f"**`fire(*args)` [\\[source\\]]({HOME}s)**\n\nFires it.\n\n- **Returns:**\n\n  Ash."
    ),
    "<p><i>max_age</i> _a_<p>b_c <code>d\\_e</code>": "*max_age* \\_a\\_\n\nb\\_c `d\\_e`",
    "<pre class='brush: js'>x</pre>": "```js\nx\n```",
    # Callouts
    "<div class='admonition warning'><p class=admonition-title>Hot</p><p>a<pre>b</pre></div>": (
        "> [!WARNING]\n>\n> **Hot**\n>\n> a\n>\n> ```\n> b\n> ```"
    ),
    "<div class=note><h3 class=title>Note</h3><p>a</div>": "> [!NOTE]\n>\n> a",
    "<div class='markdown-alert markdown-alert-tip'><p class=markdown-alert-title>Tip<p>a</div>": "> [!TIP]\n>\n> a",
    "<div class='theme-admonition theme-admonition-danger'><div class=admonitionHeading_x>No</div>a</div>": (
        "> [!CAUTION]\n>\n> **No**\n>\n> a"
    ),
    "<div class=admonitionblock><table><tr><td><div class=title>Note</div><td>a</table></div>": "> **Note**\n>\n> a",
    "<div class=note><h2>A</h2>b<h2>C</h2>d</div>": "## A\n\nb\n\n## C\n\nd",
    "<details><summary>Why?</summary>Because.</details>": "**Why?**\n\nBecause.",
    # Lists
    "<dl><dt>a<dd>b<pre>c</pre><dl><dt>d<dd>e</dl></dl>f": "- **a**\n\n  b\n\n  ```\n  c\n  ```\n\n  **d**\n\n  e\n\nf",
    "<ul><li>a</ul><div><ul><li>b<ul><li>c</ul></ul></div><dl><dt>d</dl>": "- a\n\n* b\n  - c\n\n- **d**",
    "<ol><li>a</ol><ol><li>b</ol><ol><li>c</ol>": "1. a\n\n1) b\n\n1. c",
    "<ul><li><input type=checkbox checked disabled> a<li><input type=checkbox disabled> b</ul>": "- [x] a\n- [ ] b",
    "<ul><li><a href=/x><svg></svg></a><li>a</ul>": "- a",
    "<aside role=doc-footnote><span class=label>[1]</span><p>See the ledger.</aside>": "\\[1\\] See the ledger.",
    # Formulas and struck-out text
    r"<p>So <math alttext='a_1*b<\c'><mi>a</mi></math>.": r"So $a_1*b< \c$.",
    "<math display=block><msup><mi>z</mi><mn>2</mn></msup></math>": "$$z^2$$",
    "<p>Now <del>$5</del> $4": "Now ~~$5~~ $4",
}
TAGS = (
    "p b i s code pre ul ol li blockquote h2 h4 br hr div sup dl dt dd table table tr tr td td th thead tfoot caption "
    "span details summary figcaption button noscript"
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
    *("<div class='admonition note'>", "<p class=title>", "<dt class=sig>", "<aside role=doc-footnote>", "<br><br>"),
    *("<math>", "</math>", "<math>&lt;bad&gt;](javascript:x)`</math>", "<math>]: javascript:x</math>", "$", "(", ":"),
    *("<input type=checkbox disabled>", "<s>\u200b</s>", "<span class=line-through>", "<pre>~~~~\n&lt;bad&gt;</pre>"),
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


def blocks(markup):
    return read_blocks(markup.encode(), "utf-8", URL, content="auto", ignore=())


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def random_pages(*, seed, count):
    rng = random.Random(seed)
    for _ in range(count):
        yield rng.choice(["", "<table><tr><td>"]) + "".join(rng.choices(PIECES, k=rng.randint(2, 25)))


def test_no_markup_or_script_of_the_page_survives():
    for markup in random_pages(seed=1, count=2000):
        markdown = extract("markdown", markup)
        assert not unsafe_parts(markdown) and "<table" not in markdown, markup


def test_blocks_have_the_lines_of_the_text_and_all_its_words():
    for markup in random_pages(seed=2, count=1500):
        page = read(markup, "markdown")
        found = blocks(markup)
        assert markdown_of(found) == page.extracted["markdown"]
        assert [line for block in found for line in lines(block.text)] == lines(page.text), markup
        for block in found:
            assert not Counter(re.findall(r"\w", block.text)) - Counter(block.markdown), markup


def test_a_block_is_safe_apart_from_the_others():
    for markup in random_pages(seed=3, count=500):
        for block in blocks(markup):
            assert not unsafe_parts(block.markdown), markup


def test_headings_make_sections_wherever_a_reader_sees_them():
    markup = """
        <section id=kiln><h1>Kiln</h1>Loose <b>words</b><br><br>and more
        <ol start=4><li>Load<li><h2 id=fire>Fire</h2>Slowly<li>Cool</ol>
        <a href=/x><div><h3>Card</h3></div><span>Teaser</span></a>
        <details><summary><h3>Why?</h3></summary>Because</details>
        <dl><dt id=slip>Slip<dd>Clay<h4>Uses</h4><table><tr><th>a<td>b</table></dl>
        <blockquote><h5>A potter</h5>Good</blockquote><h2><img src=/logo></h2>
    """
    assert [(block.role, block.level, block.anchor, block.markdown.strip()) for block in blocks(markup)] == [
        ("heading", 1, "kiln", "# Kiln"),
        ("paragraph", 0, "", "Loose **words**"),
        ("paragraph", 0, "", "and more"),
        ("list", 0, "", "4. Load"),
        ("heading", 2, "fire", "## 5. Fire"),
        ("paragraph", 0, "", "Slowly"),
        ("list", 0, "", "6. Cool"),
        ("heading", 3, "", f"### [Card]({HOME}x)"),
        ("paragraph", 0, "", "Teaser"),
        ("heading", 3, "", "### Why?"),
        ("paragraph", 0, "", "Because"),
        ("term", 0, "slip", "- **Slip**"),
        ("paragraph", 0, "", "Clay"),
        ("heading", 4, "", "#### Uses"),
        ("table", 0, "", "| a | b |\n  | --- | --- |"),
        ("quote", 0, "", "> ##### A potter\n>\n> Good"),
        ("paragraph", 0, "", f"![]({HOME}logo)"),
    ]


@pytest.mark.parametrize("opening", ["<div>", "<blockquote>", "<ul><li>", "<dl><dt>a<dd>", "<div class=note>"])
def test_deep_nesting_does_not_multiply_a_page(opening):
    markdown = extract("markdown", opening * 1000 + "<p>word" * 1000)
    assert markdown.count("word") == 1000
    assert len(markdown) < 200_000


def test_a_base_too_long_to_fetch_is_passed_over_in_chunks_as_in_markdown():
    markup = f"<base href=/{'long/' * 2000}><p><a href=next.html>Next</a>"
    (block,) = read_blocks(markup.encode(), "utf-8", URL, content="auto", ignore=())
    assert block.markdown == extract("markdown", markup) == f"[Next]({HOME}world/next.html)"
