"""Leave each formula once, as <math display=inline|block> with nothing but its TeX inside.

Renderers give a formula up to three times: as it is drawn, as MathML for screen readers, and as its source.
"""

import re

from turbohtml import Element, Text

from crawler.extract.content.class_names import ClassNames
from crawler.extract.content.nodes import child_elements, element_before, is_within, parents_of, with_class

_RENDERING = ".katex, .katex-display, mjx-container, .mwe-math-element, .MathJax, .MathJax_CHTML, .MathJax_SVG"
_MAX_WRAPPERS = 4
_TEX_ANNOTATION = "annotation[encoding*=tex i]:not([encoding^=text i])"
_WIKIPEDIA_STYLE = re.compile(r"\{\\(?:display|text)style (.*)\}", re.S)
_COMMENT = re.compile(r"(?<!\\)%.*")

# These hold a formula's source for a script to draw, or are a picture with the source as its alt.
_SOURCE_CLASSES = frozenset({"math", "arithmatex", "latex", "math-container"})
_SOURCE = re.compile(r"\\\((.*)\\\)|\$([^$]+)\$|\\\[(.*)\\\]|\$\$([^$]+)\$\$|(\\begin\{.*\})", re.S)
_INLINE_GROUPS = (1, 2)

# The TeX for MathML's elements, by the number of their children.
_PATTERNS = {
    ("mfrac", 2): r"\frac{{{0}}}{{{1}}}",
    ("mroot", 2): r"\sqrt[{1}]{{{0}}}",
    ("msup", 2): "{0}^{{{1}}}",
    ("msub", 2): "{0}_{{{1}}}",
    ("msubsup", 3): "{0}_{{{1}}}^{{{2}}}",
    ("mover", 2): r"\overset{{{1}}}{{{0}}}",
    ("munder", 2): "{0}_{{{1}}}",
    ("munderover", 3): "{0}_{{{1}}}^{{{2}}}",
}
_NEEDLESS_BRACES = re.compile(r"(?<=[_^])\{(\w)\}(?!\w)")
_TOKEN_ESCAPES = str.maketrans(
    {"{": r"\{", "}": r"\}", "%": r"\%", "\u2061": " "} | dict.fromkeys("\u2062\u2063\u2064", "")
)
_MAX_DEPTH = 40


def read_scripts(scripts: list[Element]) -> None:
    """MathJax 2 keeps the source in a script, after a preview and the drawing."""
    for script in scripts:
        kind = script.attr("type") or ""
        if not kind.startswith("math/tex"):
            continue
        while (drawing := element_before(script)) and "MathJax" in (drawing.attr("class") or ""):
            drawing.extract()
        _replace(script, script.text, is_block="mode=display" in kind)


def read_formulas(root: Element, classes: ClassNames, formulas: list[Element]) -> None:
    for math in [math for math in formulas if not is_within(math, "math")]:
        renderings = [parent for parent in parents_of(math, _MAX_WRAPPERS) if parent.matches(_RENDERING)]
        whole = renderings[-1] if renderings else math
        if whole == math and not child_elements(math):
            continue
        is_block = math.attr("display") == "block" or whole.has_class("katex-display")
        _replace(whole, _source_of(math), is_block=is_block)

    for element in with_class(root, classes, _SOURCE_CLASSES):
        _read_source(element)


def _read_source(element: Element) -> None:
    if element.tag == "img":
        if element.attr("alt"):
            _replace(element, element.attr("alt") or "", is_block=False)
        return
    if element.select_one(":not(.eqno, .eqno *)") or element.closest("pre, code"):
        return
    source = "".join(child.data for child in element if isinstance(child, Text))
    if match := _SOURCE.fullmatch(source.strip()):
        for child in element.children:
            if isinstance(child, Text):  # Sphinx's number for the equation stays.
                child.extract()
        element.append(_formula(match[match.lastindex or 0], is_block=match.lastindex not in _INLINE_GROUPS))


def _source_of(math: Element) -> str:
    annotation = math.select_one(_TEX_ANNOTATION)
    source = annotation.text if annotation else math.attr("alttext")
    if not source:
        return _NEEDLESS_BRACES.sub(r"\1", _tex_of(math, _MAX_DEPTH))
    styled = _WIKIPEDIA_STYLE.fullmatch(source.strip())
    return styled[1] if styled else source


def _tex_of(element: Element, depth_left: int) -> str:
    tag = element.tag
    if tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    children = child_elements(element)
    if not children or not depth_left:
        token = element.text.strip().translate(_TOKEN_ESCAPES)
        is_word = tag == "mtext" or (len(token) > 1 and token.isalpha())
        return f" {token} " if is_word else token

    parts = [_tex_of(child, depth_left - 1) for child in children]
    if pattern := _PATTERNS.get((tag, len(parts))):
        return pattern.format(*map(str.strip, parts))
    if tag == "msqrt":
        return rf"\sqrt{{{''.join(parts)}}}"
    if tag == "mfenced":
        return f"{element.attr('open', '(')}{','.join(parts)}{element.attr('close', ')')}"
    if tag == "mtable":
        return r"\begin{matrix}" + r" \\ ".join(parts) + r"\end{matrix}"
    return (" & " if tag == "mtr" else "").join(parts)


def _replace(element: Element, tex: str, *, is_block: bool) -> None:
    if element.parent is not None:
        element.replace_with(_formula(tex, is_block=is_block))


def _formula(tex: str, *, is_block: bool) -> Element:
    if "\n" in tex:  # On one line, a comment would take in all the rest.
        tex = _COMMENT.sub("", tex)
    math = Element("math", {"display": "block" if is_block else "inline"}, [Text(" ".join(tex.split()))])
    return Element("div", None, [math]) if is_block else math
