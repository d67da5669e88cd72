"""Make blocks without a page's HTML: from its stored text and spans, or from Markdown that was extracted before."""

import re
from collections import defaultdict, deque
from collections.abc import Collection, Sequence

from crawler.core.blocks import Block, Role, Span
from crawler.rules.markdown_parts import INDENT, Part, inside_of, parts_of, unindented

_MARKUP_CHARACTER = re.compile(r"([\\<\[`])")  # These could begin an escape, HTML, a link or code.
_BLANK_LINES = re.compile(r"\n\s*\n")
_LINE_START = re.compile(r"^(?=.)", re.MULTILINE)
_BACKTICKS = re.compile(r"`+")
_INLINE = re.compile(
    r"""
      \\(?P<escaped>[^\w\s]|_)
    | (?P<ticks>`++) (?P<code>.{1,1000}?) (?P=ticks)(?!`)
    | (?:!\[[^][\n]*+)? \] \( (?>[^\s()]|\([^\s()]*+\))*+ \)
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
        if span.role in ("heading", "term") and span.end > span.start:
            spans_by_words[_letters(text[span.start : span.end])].append(span)
    terms = {words for words, same in spans_by_words.items() if any(span.role == "term" for span in same)}

    blocks = []
    for block in _blocks_of(markdown, terms):
        same = spans_by_words.get(_letters(block.text))
        if same and same[0].role == block.role:
            block = block._replace(anchor=same.popleft().anchor)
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


def _letters(text: str) -> str:
    return "".join(text.split())


def _blocks_of(markdown: str, terms: Collection[str], depth: int = 0) -> list[Block]:
    """A term is written as an item, with its definition nested in it."""
    blocks = []
    for parts in _grouped(parts_of(markdown)):
        block = _block_of(parts)
        first, _, definition = block.markdown.partition("\n\n")
        term = _words_of(parts[0]._replace(markdown=first)) if block.role == "list" else ""
        if _letters(term) in terms and depth < _MAX_NESTING:
            inner = _blocks_of(unindented(definition), terms, depth + 1)
            blocks.append(Block("term", term, first))
            blocks += [each._replace(markdown=_LINE_START.sub(INDENT, each.markdown)) for each in inner]
        else:
            blocks.append(block)
    return blocks


def _grouped(parts: list[Part]) -> list[list[Part]]:
    """The parts that have no blank line between them, as the items of most lists have not."""
    groups: list[list[Part]] = []
    for part in parts:
        if groups and part.gap == "\n":
            groups[-1].append(part)
        else:
            groups.append([part])
    return groups


def _block_of(parts: list[Part]) -> Block:
    first = parts[0]
    markdown = first.markdown + "".join(part.gap + part.markdown for part in parts[1:])
    role: Role = "list" if first.kind == "item" else first.kind
    level = markdown.index(" ") if role == "heading" else 0
    return Block(role, "\n".join(map(_words_of, parts)), markdown, level)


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
