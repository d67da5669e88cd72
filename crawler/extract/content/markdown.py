"""A page's main content as GitHub-flavoured Markdown, with none of the page's own markup in it."""

import re
from collections import defaultdict
from functools import cache
from itertools import islice
from urllib.parse import quote

from turbohtml import Element, Markdown, Text

from crawler.extract.content.markdown_tables import simplify_tables
from crawler.extract.layout import HEADING_TAGS
from crawler.rules.urls import resolve

_STYLE = Markdown(
    tables=Markdown.Tables(cell_blocks="text"),
    inline=Markdown.Inline(sup="^"),  # 10² is not 102.
)
_HIDDEN = "[hidden]:not([hidden=until-found], [role=tabpanel]), noscript"
_TITLE_HOLDERS = ", ".join((*HEADING_TAGS, "summary", "dt", "th"))
_LANGUAGE_CLASS = re.compile(r"(?:^|\s)(?:language|lang|highlight(?:-source)?)-([\w+#.-]{1,30})")
_EMPHASIS_MARKS = {"em": "*", "strong": "**"}

_PERMALINK_TEXTS = ("¶", "#", "§", "🔗", "\u200b", "")
_SAFE_SCHEMES = ("http:", "https:", "mailto:", "tel:", "ftp:")
_UNSAFE_IN_URL = re.compile(r'[\0- <>"`\\]+')
_MAX_LINK_CHARACTERS = 10_000_000  # Short links to a long base would otherwise multiply a page's size.


def markdown_of(root: Element, base: str) -> str:
    """Convert an element to Markdown. To save a copy it rewrites the tree, which spoils that for any other use."""
    if root.tag not in ("main", "body", "div"):  # A link or a table may have the role of main, and needs the same care.
        root = root.wrap(Element("div"))
    root.remove(_HIDDEN)
    _LinkResolver(base).resolve_all(root)

    by_tag: defaultdict[str, list[Element]] = defaultdict(list)
    for element in root.iter_elements(("button", "sup", "pre", "table", *HEADING_TAGS)):
        by_tag[element.tag].append(element)
    _remove_buttons(by_tag["button"])
    _unwrap_footnote_marks(by_tag["sup"])
    for tag in HEADING_TAGS:
        _move_links_into_headings(by_tag[tag], root)
    _name_languages(by_tag["pre"])
    simplify_tables(by_tag["table"])

    return _without_needless_html(root.to_markdown(_STYLE), root)


class _LinkResolver:
    """Makes the addresses of links and images absolute. One that is unsafe or over the limit becomes plain text."""

    def __init__(self, base: str) -> None:
        self._base = base
        self._resolved: dict[str, str | None] = {}  # By the address as it is written, less its fragment.
        self._characters_left = _MAX_LINK_CHARACTERS

    def resolve_all(self, root: Element) -> None:
        for element in root.select("a[href], img"):
            if element.tag == "a":
                self._resolve_link(element)
            else:
                self._resolve_image(element)

    def _resolve_link(self, link: Element) -> None:
        href = (link.attr("href") or "").strip()
        text = link.text.strip()
        is_blank = text in _PERMALINK_TEXTS if href.startswith("#") else not text
        if is_blank and not link.select_one("img"):
            link.replace_with(Text(" " if link.text.isspace() else ""))
            return

        if not self._set_address(link, "href", href):
            link.unwrap()
        self._characters_left -= len(text)

    def _resolve_image(self, image: Element) -> None:
        source = image.attr("src") or ""
        if not source or source.startswith("data:"):
            source = image.attr("data-src") or ""  # Where lazy loaders keep the real one.
        if not source or not self._set_address(image, "src", source.strip()):
            image.replace_with(Text(image.attr("alt") or ""))

    def _set_address(self, element: Element, attribute: str, address: str) -> bool:
        """Returns whether the element now has an absolute and safe address."""
        if self._characters_left <= 0:
            return False
        path, mark, fragment = address.partition("#")
        if path not in self._resolved:
            self._resolved[path] = resolve(self._base, path)
        url = self._resolved[path] or ""
        if not url.startswith(_SAFE_SCHEMES):
            if element.tag == "a":
                self._characters_left -= len(url)
            return False

        url += mark + fragment
        self._characters_left -= len(url)
        element.attrs[attribute] = _UNSAFE_IN_URL.sub(_percent_encode, url)
        if element.attr("title") is not None:
            del element.attrs["title"]
        return True


def _percent_encode(match: re.Match[str]) -> str:
    return quote(match[0])


def _remove_buttons(buttons: list[Element]) -> None:
    """But not one that holds a title, as in an accordion."""
    for button in buttons:
        if not button.closest(_TITLE_HOLDERS):
            button.extract()


def _unwrap_footnote_marks(superscripts: list[Element]) -> None:
    for superscript in superscripts:
        if superscript.select_one("a"):
            superscript.unwrap()


def _move_links_into_headings(headings: list[Element], root: Element) -> None:
    """A Markdown link cannot hold blocks, so a link around a whole card goes to the card's heading."""
    for heading in headings:
        link = heading.closest("a[href]")
        if link and root in link.ancestors:
            heading.wrap_children(Element("a", {"href": link.attr("href") or ""}))
            link.unwrap()


def _name_languages(code_blocks: list[Element]) -> None:
    """Give each <pre> the class from which turbohtml takes its language.

    Highlighters name the language on the block's <code>, on the block, or on a wrapper or two around it.
    """
    language_of = cache(_language_of)  # Many blocks may share a wrapper.
    for block in code_blocks:
        code = block.select_one("code")
        own = [code, block] if code else [block]
        wrappers = [node for node in islice(block.ancestors, 2) if isinstance(node, Element)]
        language = next(filter(None, map(language_of, own + wrappers)), "none")
        for element in own:
            element.attrs["class"] = "" if language in ("default", "none") else f"language-{language}"


def _language_of(element: Element) -> str | None:
    classes = element.attr("class") or ""
    declared = element.attr("data-lang") or element.attr("data-language") or ""
    match = _LANGUAGE_CLASS.search(f"{classes} lang-{declared}")
    return match[1] if match else None


def _without_needless_html(markdown: str, root: Element) -> str:
    """turbohtml uses entities and tags more than it must. They stay if the page quotes any, as its code might."""
    if "&#160;" in markdown and "&#160;" not in root.text:
        markdown = markdown.replace("&#160;", "\xa0")
    if "<" not in markdown:  # One character is much quicker to look for than a tag.
        return markdown

    for tag, mark in _EMPHASIS_MARKS.items():
        if f"<{tag}>" in markdown and f"<{tag}>" not in root.text:
            # Marks work only around text that stands apart from its neighbours.
            standing_apart = rf"<{tag}>(?<![^\s(]<{tag}>)(?!\s)([^<*\n]+)(?<![\s\\])</{tag}>(?![^\s.,;:)])"
            markdown = re.sub(standing_apart, rf"{mark}\1{mark}", markdown)
    return markdown
