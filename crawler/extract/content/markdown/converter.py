"""One block as GitHub-flavoured Markdown, with none of the page's own markup in it."""

import re

from turbohtml import Element, Markdown

from crawler.extract.layout import VERBATIM_TAG

_EMPHASIS_MARKS = {"em": "*", "strong": "**"}
_ESCAPE_IN_NAME = re.compile(r"\\_(?<=[^\W_]..)(?=[^\W_])")  # Within a word, an underscore is no emphasis.
_SAME_EMPHASIS = {"em": "em, i", "strong": "strong, b"}
# A renderer that knows no formulas reads one as Markdown. TeX ignores the spaces that keep it from finding markup.
_MARKUP_OPENING = re.compile(r"<(?! )|\](?=[(:])")
_BARE_DOLLAR = re.compile(r"(?<!\\)\$")


def _formula(math: Element, _escaped: str) -> str:
    tex = " ".join(math.text.split())
    if not tex:
        return ""
    tex = _MARKUP_OPENING.sub(r"\g<0> ", tex)
    tex = _BARE_DOLLAR.sub(r"\\$", tex)
    tex = tex.replace("`", "\N{LEFT SINGLE QUOTATION MARK}")  # As TeX prints it. It would turn later code inside out.
    return f"$${tex}$$" if math.attr("display") == "block" else f"${tex}$"


def _verbatim(mark: Element, _escaped: str) -> str:
    return mark.text


_OPTIONS = Markdown(tables=Markdown.Tables(cell_blocks="text"), converters={"math": _formula, VERBATIM_TAG: _verbatim})
_TAGS_WITH_OPTIONS = ("table", "math", VERBATIM_TAG)


def emphasize(element: Element, tag: str) -> None:
    """Put all that it holds in "em" or "strong"."""
    element.strip_tags(_SAME_EMPHASIS[tag])
    element.wrap_children(Element(tag))


def restore_struck_text(root: Element) -> None:
    """The text has ~~ around it. Those could add up to a fence, so Markdown's own rules must place them."""
    for opening in list(root.iter_elements(VERBATIM_TAG)):
        if opening.text != "~~" or opening.parent is None:
            continue
        marks = (node for node in opening.next_siblings if isinstance(node, Element) and node.tag == VERBATIM_TAG)
        closing = next(marks, None)
        if closing and opening.wrap_siblings(Element("del"), until=closing).text.strip("~ "):
            closing.extract()
            opening.extract()
        else:
            opening.unwrap()


def render(element: Element) -> str:
    """The element's links, images and tables must have been made safe."""
    # Passing options takes ten times as long as converting a paragraph.
    needs_options = any(element.iter_elements(_TAGS_WITH_OPTIONS, include_self=True))
    return _without_needless_markup(element.to_markdown(_OPTIONS if needs_options else None), element)


def _without_needless_markup(markdown: str, element: Element) -> str:
    """turbohtml uses escapes, entities and tags more than it must. They stay if the block quotes any, as code might."""
    if "\\_" in markdown and "\\_" not in element.text:
        markdown = _ESCAPE_IN_NAME.sub("_", markdown)
    if "&#160;" in markdown and "&#160;" not in element.text:
        markdown = markdown.replace("&#160;", "\xa0")
    if "<" not in markdown:  # One character is much quicker to look for than a tag.
        return markdown

    for tag, mark in _EMPHASIS_MARKS.items():
        if f"<{tag}>" in markdown and f"<{tag}>" not in element.text:
            # Marks work only around text that stands apart from its neighbours.
            standing_apart = rf"<{tag}>(?<![^\s(]<{tag}>)(?!\s)([^<*\n]+)(?<![\s\\])</{tag}>(?![^\s.,;:)])"
            markdown = re.sub(standing_apart, rf"{mark}\1{mark}", markdown)
    return markdown
