"""Make blocks without a page's HTML: from its stored text and spans, or from Markdown that was extracted before."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence

from crawler.core.blocks import Block, Role, Span
from crawler.rules.markdown_parts import Part, inside_of, parts_of

_MARKUP_CHARACTER = re.compile(r"([\\<\[`])")  # These could begin an escape, HTML, a link or code.
_BLANK_LINES = re.compile(r"\n\s*\n")
_BACKTICKS = re.compile(r"`+")
_INLINE = re.compile(
    r"""
      \\(?P<escaped>[^\w\s]|_)
    | (?P<ticks>`++) (?P<code>.{1,1000}?) (?P=ticks)(?!`)
    | !\[[^][\n]*\]\(\S*?\)
    | \]\((?:[^\s()]|\([^\s()]*\))*\)
    | [\[*] | \\$
    """,
    re.VERBOSE | re.MULTILINE,
)
_MAX_NESTING = 20


def blocks_of_text(text: str, spans: Sequence[Span] = ()) -> list[Block]:
    """The spans give headings, terms and code their shape. All the rest becomes paragraphs."""
    blocks = []
    end = 0
    for span in spans:
        is_nested = span.start < end
        words = text[span.start : span.end].strip("\n")
        if not is_nested and words.strip():
            blocks += _paragraphs(text[end : span.start])
            blocks.append(Block(span.role, words, _markdown_of(words, span), span.level, span.anchor))
            end = span.end
    return blocks + _paragraphs(text[end:])


def blocks_of_pdf(text: str) -> list[Block]:
    """Each has the anchor by which a viewer opens its page."""
    blocks = []
    for number, page_text in enumerate(text.split("\f"), start=1):
        blocks += [block._replace(anchor=f"page={number}") for block in _paragraphs(page_text)]
    return blocks


def blocks_of_markdown(markdown: str, text: str, spans: Sequence[Span]) -> list[Block]:
    """Markdown has no anchors and no terms, so those are taken from the spans that have the same words."""
    spans_by_words: defaultdict[str, deque[Span]] = defaultdict(deque)
    for span in spans:
        if span.role in ("heading", "term"):
            spans_by_words["".join(text[span.start : span.end].split())].append(span)

    blocks = []
    for parts in _grouped(parts_of(markdown)):
        block = _block_of(parts)
        same = spans_by_words.get("".join(block.text.split()))
        if same and (block.role, same[0].role) in (("heading", "heading"), ("paragraph", "term")):
            span = same.popleft()
            block = block._replace(role=span.role, level=span.level, anchor=span.anchor)
        blocks.append(block)
    return blocks


def _paragraphs(text: str) -> list[Block]:
    paragraphs = [paragraph.strip("\n").rstrip() for paragraph in _BLANK_LINES.split(text)]
    return [Block("paragraph", paragraph, _escaped(paragraph)) for paragraph in paragraphs if paragraph]


def _markdown_of(words: str, span: Span) -> str:
    if span.role == "heading":
        return f"{'#' * span.level} {_escaped(' '.join(words.split()))}"
    if span.role == "code":
        fence = max(["``", *_BACKTICKS.findall(words)], key=len) + "`"
        return f"{fence}\n{words}\n{fence}"
    return _escaped(words)


def _escaped(text: str) -> str:
    return _MARKUP_CHARACTER.sub(r"\\\1", text)


def _grouped(parts: list[Part]) -> list[list[Part]]:
    """The parts of each block. A list has one for each item."""
    groups: list[list[Part]] = []
    for part in parts:
        if groups and (part.gap == "\n" or part.kind == groups[-1][-1].kind == "item"):
            groups[-1].append(part)
        else:
            groups.append([part])
    return groups


def _block_of(parts: list[Part]) -> Block:
    first = parts[0]
    markdown = first.markdown + "".join(part.gap + part.markdown for part in parts[1:])
    text = "\n".join(map(_words_of, parts))
    role: Role = "list" if first.kind == "item" else first.kind
    level = markdown.index(" ") if role == "heading" else 0
    return Block(role, text, markdown, level)


def _words_of(part: Part, depth: int = 0) -> str:
    """The part's lines as the page's text has them, by which a site's template is known."""
    lines = part.markdown.split("\n")
    if part.kind in ("item", "quote") and depth < _MAX_NESTING:
        return "\n".join(_words_of(inner, depth + 1) for inner in parts_of(inside_of(part)))
    if part.kind == "code":
        return "\n".join(lines[1:-1])
    if part.kind == "table":
        del lines[1]
        lines = [re.sub(r"(?<!\\)\|", " ", line) for line in lines]
    if part.kind == "heading":
        lines = [part.markdown.lstrip("# ")]
    return _INLINE.sub(lambda match: match["escaped"] or match["code"] or "", "\n".join(lines))
