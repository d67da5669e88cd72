"""Name the languages of code blocks, and keep a name that a highlighter has cut up in one code span."""

import re
from functools import cache
from itertools import islice

from turbohtml import Element, Text

from crawler.extract.layout import line_of

_LANGUAGE_CLASS = re.compile(
    r"(?:^|\s)(?:(?:language|lang|highlight(?:-source)?)-|brush: ?|sourceCode )([\w+#.-]{1,30})"
)
_NO_LANGUAGES = ("default", "none")
_SPAN_TAGS = ("code", "kbd", "samp", "tt")
_SIGNATURE_PARTS = ".descname, .sig-name"
_SOURCE_LINK = "a:has(> .viewcode-link)"


def name_languages(root: Element) -> None:
    """Give each <pre> the class from which turbohtml takes its language.

    Highlighters name the language on the block's <code>, on the block, or on a few wrappers around it.
    """
    language_of = cache(_language_of)  # Many blocks may share a wrapper.
    for block in root.select("pre"):
        code = block.select_one("code, pre")
        own = [code, block] if code else [block]
        wrappers = [node for node in islice(block.ancestors, 2) if isinstance(node, Element)]
        language = next(filter(None, map(language_of, own + wrappers)), "none")
        for element in own:
            element.attrs["class"] = "" if language in _NO_LANGUAGES else f"language-{language}"


def _language_of(element: Element) -> str | None:
    classes = element.attr("class") or ""
    declared = element.attr("data-lang") or element.attr("data-language") or ""
    match = _LANGUAGE_CLASS.search(f"{classes} lang-{declared}")
    return match[1] if match else None


def is_signature(term: Element) -> bool:
    """Whether a <dt> declares a function, a class or the like, as Sphinx writes those."""
    return term.has_class("sig") or any(
        isinstance(child, Element) and child.matches(_SIGNATURE_PARTS) for child in term.children
    )


def write_signature(term: Element) -> None:
    """Make it one code span. A link to its source stays beside that."""
    link = term.select_one(_SOURCE_LINK)
    if link:
        link.extract()
    term.text = line_of(term)
    term.wrap_children(Element("code"))
    if link:
        term.extend([Text(" "), link])


def join_code_spans(root: Element) -> None:
    """Markdown cannot write two with nothing between them, nor a link within one."""
    root.strip_tags("span, wbr")
    for code in list(root.iter_elements(_SPAN_TAGS)):
        if code.tag == "tt":
            code.tag = "code"
        while (following := code.next_sibling) is not None:
            if isinstance(following, Element):
                if following.tag not in _SPAN_TAGS:
                    break
                code.extend(list(following.children))
            elif isinstance(following, Text) and following.data:
                break
            following.extract()

    for link in root.select("code > a:only-child"):
        holder = link.parent
        if isinstance(holder, Element) and len(holder) == 1 and not holder.closest("pre"):
            holder.tag = "a"
            holder.attrs.clear()
            holder.attrs["href"] = link.attr("href")
            link.tag = "code"
