"""A page's text is what a visitor reads: nothing lost, nothing garbled, and nothing that cannot be seen."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.extract.content.reader import read_content
from crawler.extract.html import parse, read_html

PROSE = "The kiln is fired on the first Monday of every month."


def read(markup):
    return read_html(f"<body>{markup}".encode(), "utf-8", content="page")


def line(markup):
    return " ".join(read(markup).text.split())


def tree(markup):
    return read_content(parse(f"<body>{markup}".encode(), "utf-8"), "page").root


def cases(*pairs):
    return pytest.mark.parametrize(("markup", "expected"), pairs, ids=range(len(pairs)))


def boundary(number, fallback):
    return f'<!--$?--><template id="B:{number}"></template>{fallback}<!--/$-->'


@cases(
    (f"<main>{boundary(0, '<p>Loading')} c</main>", "Loading c"),
    (f'<main>a {boundary(0, "<p>Loading</p>")} c</main>d<div hidden id="S:0">b</div>', "a b c d"),
    (f'{boundary(1, "Loading")} b<div hidden id="S:7">a</div><script>$RC("B:1","S:7")</script>', "a b"),
    (f'{boundary(0, "<!--$-->x<!--/$-->" + boundary(1, "y") + "z")} b<div hidden id="S:0">a</div>', "a b"),
    (f'{boundary(0, "x")} d<div hidden id="S:a">b</div><div hidden id="S:0">a {boundary("a", "y")} c</div>', "a b c d"),
    (
        '<table><tbody><template id="P:1"></template></table>c<table hidden><tbody id="S:1"><tr><td>a<td>b</table>',
        "a b c",
    ),
    (f'<div hidden id="S:0">a {boundary(0, "b")}</div>', "a b"),
)
def test_streamed_segments_take_the_places_of_their_fallbacks(markup, expected):
    assert line(markup) == expected


def test_shadow_roots_are_read_with_their_slots_filled():
    page = read(
        """<x-card><template shadowrootmode=closed><style>p {}</style><h2 id=inner><slot name=title>Untitled</slot></h2>
        <x-box><template shadowrootmode=open><p>In stock: <slot></slot></template><slot></slot></x-box>
        <p><slot name=note>No notes.</slot> <a href=/more>More</a></template>
        three<b slot=title>Teapot</b><i slot=nowhere>unseen</i></x-card>"""
    )
    assert page.text == "Teapot\n\nIn stock: three\n\nNo notes. More"
    assert [href for href, *_ in page.anchors] == ["/more"]
    assert page.spans[0].anchor == ""


@pytest.mark.parametrize(
    "markup",
    [
        "<noscript>Bitte aktivieren Sie JavaScript.</noscript>",
        "<dialog><h2>Join us</h2></dialog>",
        "<div class=modal aria-hidden=true><div role=dialog><main>Join us</main></div></div>",
        "<div class='modal fade'><div role=dialog>Join us</div></div>",
        "<div id=exit-popup style='display: none'>Wait!</div>",
        "<div popover>Share</div><p role=alert hidden>Something went wrong",
        "<form><div style='display:none'><label>Phone</label><input name=hp></div></form>",
        "<div style='position:absolute;left:-5000px'><label>Leave empty <input tabindex=-1></label></div>",
        "<form><p class=hidden><label>Leave empty <input name=bot-field></label></form>",
        "<mat-icon>home_work</mat-icon><span role=img aria-label=search></span>",
        "<video>Your browser has no video.</video><template><p>Row</template>",
        "<a class=skip-link href=#main>Zum Hauptteil</a><a href=#main>Skip to content</a>",
        "<a href=#top>↑ Back to top</a><button>Scroll to top</button>",
        "<button>Copy code</button><button><span>Copy</span><span>Copied!</span></button>",
        "<i class=material-icons>shopping_cart</i><i>\uf0c9</i><p>\u200d<p>\u200b",
        "<button><i class='fa fa-times'></i></button><div><i class='fa fa-times'></i></div>",
        "<input type=checkbox class=nav-toggle><label></label>",
        "<div class=slick-cloned>Slide</div>",
    ],
)
def test_what_nobody_reads_goes(markup):
    assert read(f"<p>{PROSE}</p>{markup}").text == PROSE


@pytest.mark.parametrize(
    "markup",
    [
        "<noscript><h1>Kept</h1></noscript>",
        "<dialog open>Kept</dialog>",
        "<div role=dialog>Kept</div>",
        "<div hidden>Kept</div>",
        "<div aria-hidden=true style='display:none'>Kept</div>",
        "<div class=modal-open aria-hidden=true>Kept</div>",
        "<details><summary></summary>Kept</details>",
        "<form><div role=tabpanel hidden>Kept <input></div></form>",
        "<button class=copy>Kept</button>",
        "<a href=#top>Kept</a>",
        "<a href=/><svg></svg><span class=sr-only>Kept</span></a>",
        "<div class=md:hidden>Kept</div><div class='hidden md:block'></div>",
    ],
)
def test_what_a_visitor_can_get_to_see_stays(markup):
    assert line(f"<p>{PROSE}</p>{markup}") == f"{PROSE} Kept"


@cases(
    ("<div id=app>Shop</div><noscript>Enable JavaScript.</noscript>", "Shop Enable JavaScript."),
    ("<a href=/>Home</a><dialog>Are you 18?</dialog>", "Home Are you 18?"),
    (f"<p>Posts</p><dialog><h1>Post</h1>{f' {PROSE}' * 10}</dialog>", "Posts Post" + f" {PROSE}" * 10),
)
def test_a_page_keeps_a_notice_or_a_dialog_that_is_all_it_has(markup, expected):
    assert line(markup) == expected


def test_a_tracking_pixel_goes_and_a_picture_stays():
    root = tree("<noscript><img src=/track></noscript><noscript><img src=/otter alt=Otter></noscript>")
    assert [image.attr("src") for image in root.select("img")] == ["/otter"]


@cases(
    ("<a href=/x>Docs<span class=sr-only> (opens in a new tab)</span></a>.", "Docs."),
    (
        "<span class=visually-hidden>Regular price</span><s>$30</s><span class=sr-only>Sale price</span>$20",
        "Regular price ~~$30~~ Sale price $20",
    ),
    ("<span class=a-offscreen>$19.99</span><span aria-hidden=true>$<b>19</b><b>99</b></span>", "$19.99"),
    ("<p class=md:hidden>Free delivery</p><p class='hidden md:block'>Free delivery today</p>", "Free delivery today"),
    ("<h2>Use<a class=headerlink href=page.html#use>¶</a></h2><h2><a href=#a>#</a> Care</h2>", "Use Care"),
    ("Hunde\xadsteuer ab\u200bc می\u200cروم 👩\u200d🚀 ก\u200bข", "Hundesteuer abc می\u200cروم 👩\u200d🚀 ก\u200bข"),
    ("The <a href=#top>top</a> layer. Pick <button>Copy</button>.", "The top layer. Pick Copy."),
    ("<p>npm i kiln <button>Copy</button><p>Done. <a href=#top>Top</a> Next", "npm i kiln Done. Next"),
    # Raised text.
    (
        "woad<sup><a href=#n>1</a></sup> and madder.<sup>2,3</sup> weld<sup>[4]</sup>",
        "woad[1] and madder.[2,3] weld[4]",
    ),
    ("indigo<a href=#n><sup>5</sup></a>", "indigo[5]"),
    ("500<a class=footnote-anchor href=/p#f-1>1</a>, <i>6</i><a href=#fn2>2</a>", "500[1], 6[2]"),
    ("note <a href=#fn2>2</a>, [<a href=#fn3>3</a>], §<a href=#s4>4</a>", "note 2, [3], §4"),
    (
        "then <sup>3</sup>/<sub>4</sub>, 1<sup>1</sup>&frasl;<sub>2</sub>, 10<sup>3</sup>/4",
        "then 3/4, 1 1\u20442, 10^3/4",
    ),
    ("3 км<sup>2</sup> 5米<sup>3</sup> дом<sup>2</sup>", "3 км^2 5米^3 дом[2]"),
    ("19<sup>€99</sup> or 18<sup>50 €</sup>", "19€99 or 18.50 €"),
    ("<sup>$</sup>19<sup>99</sup> or 18<sup>50</sup> € or $7.<sup>25</sup>", "$19.99 or 18.50 € or $7.25"),
    ("<span>£4</span><span class=cents>20</span>", "£4.20"),
    ("1<sup>st</sup> XIX<sup>e</sup> Acme<sup>TM</sup> H<sub>2</sub>O", "1st XIXe Acme™ H2O"),
    ("10<sup>12</sup> m<sup>2</sup> 2<sup>n + 1</sup> e<sup>-x</sup>", "10^12 m^2 2^(n + 1) e^-x"),
    ("2<sup>e</sup> <p><sup>1</sup>See", "2e 1 See"),
    ("<ruby>図<rp>(<rt>と<rp>)</rp>書<rt>しょ</rt></ruby>館", "図書館"),
    ("was <del>$30</del><ins>$20</ins>, <span class=line-through>$9</span>.", "was ~~$30~~ $20, ~~$9~~."),
    ("a <s>\u200b</s> b <span class=line-through>\ufeff \xad</span> c", "a b c"),
    # Words that would run together, and ones that must.
    ("<label>a</label><label>b</label><button>c</button>d<center>e</center>f", "a b c d e f"),
    ("<fieldset><legend>Size</legend>Large</fieldset>end", "Size Large end"),
    ("<x-tag>red</x-tag><x-tag>blue</x-tag> <a href=/1>One</a><a href=/2>Two</a>", "red blue One Two"),
    ("<div class=flex><span>Weight</span><span>2 kg</span></div>", "Weight 2 kg"),
    ("<p class=flex><span>$19</span><span>.99</span><p class=flex><span>Seats</span><span>5</span>", "$19.99 Seats 5"),
    ("<h1><span class=name>Pottery</span><span class=text>Fire it</span></h1>", "Pottery Fire it"),
    ("<span class=day>May 4</span><time>7pm</time><p><b>120</b><span>lands</span>", "May 4 7pm 120 lands"),
    ("<span class=a>har</span><span class=b>vest</span><p><span class=cap>O</span><span class=b>NCE", "harvest ONCE"),
    ("<span class=c1>20</span><span class=c2>24</span><p><b>1</b><span>st</span>", "2024 1st"),
    ("On <span class=a>Git</span><span class=b>Hub</span> <code><b>0x</b><span>FF</span></code>", "On GitHub 0xFF"),
    ("<div role=row><span role=cell>1</span><span role=cell>2</span></div>", "1 2"),
    ("<span class=a>Marim</span><span class=a>ba</span> <a href=/1>ni</a><a href=/1>ght</a>", "Marimba night"),
    ("<a href=/><h3>Teapot</h3>$9</a><table><tr><td><div>a</div>b</table>", "Teapot $9 a b"),
    ("<table><caption>Sizes</caption><tr><td>S</table>", "Sizes S"),
    # Controls.
    (
        "<li><span role=checkbox aria-checked=true></span>Fire"
        "<li><button role=checkbox aria-checked=false></button>Glaze",
        "[x] Fire [ ] Glaze",
    ),
    ("Rated<span role=img aria-label='4.5 out of 5 stars'><svg></svg></span>", "Rated 4.5 out of 5 stars"),
    (
        "<ul><li><input type=checkbox checked>Fire<li><label><input type=checkbox></label>Glaze</ul>",
        "[x] Fire [ ] Glaze",
    ),
    ("<select><option>Small<option>Large</select><input type=submit value=Buy>", "Small, Large Buy"),
    (f"<select>{'<option>Peru' * 50}<option selected>Chad</select>", "Chad"),
    ("<input readonly value='pip install kiln'><input value=token><input type=hidden value=x>", "pip install kiln"),
)
def test_a_line_reads_as_it_is_shown(markup, expected):
    assert line(markup) == expected


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ("<i class='fa-solid fa-circle-check'></i>", "<i class='fa-solid fa-xmark'></i>"),
        ("<i class=material-icons>check_circle</i>", "<i class=material-icons>close</i>"),
        ("<svg class='lucide lucide-check'></svg>", "<svg class='lucide lucide-x'></svg>"),
        ("<svg><use href=#icon-tick /></svg>", "<svg><use href=#icon-cross /></svg>"),
        ("<svg><title>Included</title></svg>", "<svg class=check aria-label='Not included'></svg>"),
        ("<svg><path d='M21 7 9 19l-5.5-5.5z'/></svg>", "<svg><path d='M19 6.41 17.59 5z'/></svg>"),
        ("<img src=a.png alt=Yes>", "<img src=b.png alt=No>"),
    ],
)
def test_ticks_and_crosses(yes, no):
    assert read(f"<table><tr><th>Export<td>{yes}<td>{no}</table>").text == "Export\t✓\t✗"
    assert line(f"<ul><li>{yes}Export<li>{no}Support</ul>") == "✓ Export ✗ Support"


def test_a_cell_with_only_an_icon_says_what_its_label_says():
    cells = "<span title=Soon></span><td class=yes><td><img src=/i/tick.png>"
    cells += "<td><img src=/64ab_cross.9f3e21.svg><td><i class=fa-calendar-check></i><td>."
    assert read(f"<table><tr><td>{cells}</table>").text == "Soon\t✓\t✓\t✗\t\t."


@cases(
    ("<div style='white-space:pre-wrap'>Room <b>12</b>\n14 guests</div>", "Room 12\n14 guests"),
    ("<table><tr><th>a<th>b<tr><td rowspan=2>c<td>d<tr><td>e</table>", "a\tb\nc\td\n\te"),
    ("<table><tr><th colspan=2>a<th>b<tr><td>c<td>d<td>e</table>", "a\t\tb\nc\td\te"),
)
def test_lines_and_columns_stay_where_they_are_shown(markup, expected):
    assert read(markup).text == expected


def each_line(pattern, between=""):
    lines = ("if dry:", "", "    water(1)")
    return between.join(pattern.format(number=number, code=code) for number, code in enumerate(lines, 1))


CODE = each_line("{code}", "\n")
NUMBERS = each_line("<span>{number}</span>", "\n")


@pytest.mark.parametrize(
    "markup",
    [
        f"<table class=highlighttable><tr><td class=linenos><pre>{NUMBERS}</pre><td><pre>{CODE}</pre></table>",
        f"<pre><code><table><tr><td class=rouge-gutter><pre>{NUMBERS}</pre><td><pre>{CODE}</pre></table></code></pre>",
        "<pre>" + each_line("<span class=linenos>{number}</span>{code}", "\n") + "</pre>",
        "<pre>" + each_line("<span class=line><span class=ln>{number}</span><span class=cl>{code}\n</span></span>"),
        "<pre>" + each_line("<span class=line>{code}</span>") + "</pre>",
        "<pre>" + each_line("<div class=token-line>{code}<br></div>") + "</pre>",
        "<pre>" + each_line("<div><div class=gutter><div class=ln>{number}</div></div><div>{code}</div></div>"),
        "<pre><button>Run</button>" + each_line("{code}", "<br>") + "</pre>",
        "<pre><table>" + each_line("<tr><td class=hljs-ln-numbers>{number}<td>{code}") + "</table></pre>",
        "<table>" + each_line("<tr><td class=blob-num>{number}<td class=blob-code>{code}") + "</table>",
        f"<span class=lang>py</span><pre class=shiki>{CODE}</pre><div class=line-numbers-wrapper>{NUMBERS}</div>",
        "<pre><div><a class=viewcode-back href=/>[docs]</a><div>if dry:</div></div>\n\n    water(1)</pre>",
        f"<blockquote><ol><li><pre>{CODE}</pre></ol></blockquote>",
        "<pre>" + each_line("<span><span style='user-select:none'>{number}</span>{code}\n</span>"),
        "<pre>" + each_line("<div><span class=select-none>{number}</span>{code}</div>"),
        "<pre>" + each_line("<span data-line>{code}</span>"),
        "<div class=fragment>" + each_line("<div class=line><span class=lineno> {number}</span>{code}</div>"),
        f"<div class=cm-editor><div>{NUMBERS}</div>" + each_line("<div class=cm-line>{code}</div>"),
        f"<code style='white-space: pre'>{CODE}</code>",
    ],
    ids=range(19),
)
def test_code_has_its_lines_and_indents_and_no_numbers(markup):
    page = read(markup)
    assert page.text == CODE
    assert [(span.role, page.text[span.start : span.end]) for span in page.spans] == [("code", CODE)]


def test_numbers_that_are_data_stay_beside_code():
    assert line("<table><tr><td>404<td><pre>gone()</pre></table><pre><span class=ln>ln</span> -s</pre>") == (
        "404 gone() ln -s"
    )


@pytest.mark.parametrize(
    "markup",
    [
        """<div role=tablist><button role=tab aria-controls=b>Fedora</button><button role=tab id=t>Debian</button></div>
        <div role=tabpanel aria-labelledby=t>apt</div><div role=tabpanel id=b hidden>dnf</div>""",
        """<ul role=tablist><li role=tab>Debian<li role=tab>Fedora</ul>
        <div><div role=tabpanel>apt</div><div role=tabpanel hidden>dnf</div></div>""",
        """<ul><li><a data-toggle=tab href=#a>Debian</a><li><a data-toggle=tab href=#b>Fedora</a></ul>
        <div class=tab-pane id=a>apt</div><div class=tab-pane id=b>dnf</div>""",
        "<div class=tabbed-labels><label>Debian</label><label>Fedora</label></div><div><div>apt</div><p>dnf</div>",
        """<div class=vp-code-group><div><input type=radio><label>Debian</label><label>Fedora</label></div>
        <div><div>apt</div><div>dnf</div></div></div>""",
        "<label class=sd-tab-label>Debian</label><div>apt</div><label class=sd-tab-label>Fedora</label><div>dnf</div>",
        """<div class=w-tab-menu><a class=w-tab-link>Debian</a><a class=w-tab-link>Fedora</a></div>
        <div><div>apt</div><div>dnf</div></div>""",
    ],
    ids=range(7),
)
def test_each_tab_names_its_own_panel(markup):
    assert read(markup).text == "Debian\n\napt\n\nFedora\n\ndnf"


def test_tabs_within_tabs_and_tabs_whose_panels_are_missing():
    def tabs(labels, *panels):
        row = "".join(f"<li role=tab>{label}" for label in labels)
        boxes = "".join(f"<div role=tabpanel>{panel}</div>" for panel in panels)
        return f"<div><ul role=tablist>{row}</ul><div>{boxes}</div></div>"

    assert line(tabs("AB", tabs("CD", "c", "d"), "b")) == "A C c D d B b"
    assert line(tabs("AB", "b")) == "A B b"


MATHML = "<msup><mi>z</mi><mn>2</mn></msup>"
ANNOTATED = f"<math><semantics>{MATHML}<annotation encoding=application/x-tex>z^2</annotation></semantics></math>"
KATEX = f"<span class=katex><span>{ANNOTATED}</span><span class=katex-html aria-hidden=true>z2</span></span>"


@cases(
    (KATEX, "inline"),
    (f"<span class=katex-display>{KATEX}</span>", "block"),
    (
        f"<mjx-container><svg></svg><mjx-assistive-mml><math>{MATHML}</math></mjx-assistive-mml></mjx-container>",
        "inline",
    ),
    (
        "<span class=MathJax_Preview>z2</span><span class=MathJax>z2</span>"
        "<script type='math/tex; mode=display'>z^2</script>",
        "block",
    ),
    (
        f"<span class=mwe-math-element><span style='display:none'><math alttext='{{\\displaystyle z^2}}'>{MATHML}"
        "</math></span><img src=z.svg alt=z2></span>",
        "inline",
    ),
    (r"<span class=arithmatex>\(z^2\)</span>", "inline"),
    ("<div class=math>\\[\nz^2 % squared\n\\]</div>", "block"),
    ("<span class=math-container>$z^2$</span>", "inline"),
    ("<span class=math-container>$$z^2$$</span>", "block"),
    ("<img class=math src=z.png alt=z^2>", "inline"),
)
def test_a_formula_is_there_once(markup, expected):
    root = tree(markup)
    assert [element.html for element in root.select("math, img")] == [f'<math display="{expected}">z^2</math>']
    assert root.text == "z^2"


def test_mathml_without_a_source_keeps_its_structure():
    formula = (
        "<mfrac><mrow><mi>a</mi><mo>+</mo><mn>1</mn></mrow><msqrt><msub><mi>x</mi><mn>10</mn></msub></msqrt></mfrac>"
    )
    assert line(f"<math>{formula}</math>") == r"\frac{a+1}{\sqrt{x_{10}}}"


@cases(
    ("<section id=s><h2 id=own>T</h2></section>", "own"),
    ("<h2><a name=inner></a>T</h2>", "inner"),
    ("<p>x</p><p><a name=before></a></p><h2>T</h2>", "before"),
    ("<div id=opened><div><div><h2>T</h2></div></div></div>", "opened"),
    ("<section id=café><span id=old></span><h2>T<a href=#caf%C3%A9>¶</a></h2></section>", "café"),
    ("<div><h2>T</h2><a id=user-content-t href=#t></a></div>", "user-content-t"),
    ("<h2>T<a href=#missing>¶</a></h2>", ""),
    ("<p id=far>x</p><h2>T<a href=#far>¶</a></h2>", ""),
    ("<section id=s><p>x</p><h2>T</h2></section>", ""),
    ("<section id=s><a name=far></a>x<h2>T</h2></section>", ""),
    ("<section id=s><!-- x --><h2>T</h2></section>", "s"),
    ("<div id=main-content><h2>T</h2></div>", ""),
    ("<p id=twice>x</p><h2 id=twice>T</h2>", ""),
    ("<h2 id=blank> </h2><table><tr><th><h3 id=cell>x</h3></table><h2 id=own>T</h2>", "own"),
)
def test_a_headings_anchor_lands_on_it(markup, expected):
    page = read(markup)
    assert [(page.text[span.start : span.end], span.anchor) for span in page.spans if span.level] == [("T", expected)]


def test_spans_mark_headings_terms_code_and_tables():
    page = read(
        """<p>&nbsp;</p><div></div><table><tr><td><h1>Kiln</h1><pre>  fire()\n\n\n  cool()</pre></table><br><br>
        <dl><dt id=glaze>glaze<dd>A coat.<dt>slip<dd>Clay.</dl>
        <table><tr><th>Cone<th>Heat<tr><td>6<td><p>1222</table>"""
    )
    assert [(span.role, span.level, span.anchor, page.text[span.start : span.end]) for span in page.spans] == [
        ("heading", 1, "", "Kiln"),
        ("code", 0, "", "  fire()\n\n\n  cool()"),
        ("term", 0, "glaze", "glaze"),
        ("table", 0, "", "Cone\tHeat\n6\t1222"),
    ]


def test_a_huge_class_is_cut_since_selectors_read_it_for_each_child():
    names = " ".join(f"c{number}" for number in range(5000))
    root = tree(f"<body class='{names}'><div class='flex {names}'><span>one</span><span>two</span></div>")
    assert root.text == "one two"
    assert len(root.attr("class")) <= 2000
    assert len(root.select_one("div").attr("class")) <= 2000


def test_the_tree_keeps_what_markdown_needs():
    markup = '<ol start="3"><li>a</li></ol><blockquote>b</blockquote><table><tbody><tr><td>c</td></tr></tbody></table>'
    assert tree(markup).inner_html == markup
    assert read(markup).text == "a\n\nb\n\nc"


PIECES = """
<h2> </h2> <h3|id=a> <dt|id=b> <pre> </pre> <table> <tr> <td> <caption> </table> <div> </div> <li> <br> <p> <sup> <s>
<math> <mi> <svg|class=check> <select> <option> <dialog> <form> <input|type=checkbox> <button> <noscript>
<template|shadowrootmode=open> </template> <slot> <x-y> <!--$?--> <template|id=B:0> <div|hidden|id=S:0> <a|href=#a>
<div|role=tab|aria-controls=p> <div|role=tabpanel|id=p> <div|role=tab> <div|role=tabpanel> <span|class=sr-only> <rt>
<div|class=tabbed-labels> <label|class=tab-label> <span|class=katex> <td|class=blob-code> <span|class=ln>
<td|class=yes> <span|class=math> <i|class=material-icons> <img|alt=yes> <span|class=cents> <span|class=block>
<div|hidden> <input> </a> \\(x\\) ¶ 12 word word | &nbsp; \u200b
"""


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.sampled_from(PIECES.split()), min_size=8, max_size=40))
def test_any_mixture_gives_spans_that_lie_in_the_text(pieces):
    page = read("".join(pieces).replace("|", " "))
    assert [span.start for span in page.spans] == sorted(span.start for span in page.spans)
    assert all(0 <= span.start < span.end <= len(page.text) for span in page.spans)
