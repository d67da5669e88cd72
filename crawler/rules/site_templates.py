"""A site's template, and which blocks of a page it takes. `common_lines.py` learns one."""

from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property

from msgspec import Struct, msgpack

from crawler.core.blocks import Block
from crawler.core.records import Content
from crawler.rules.template_lines import is_short, lines_of, may_have_date, undated
from crawler.rules.text_parts import TextPart, parts_of, without
from crawler.rules.urls import digest

_AnyBlock = Block | TextPart
_NO_BLOCK = TextPart(0, "")


class _Kind(Enum):
    """What a block is that has no line of its page's own."""

    EXHIBIT = auto()  # Code or a picture, which stays however many pages have it.
    TITLE = auto()  # A common heading or term. It goes or stays with what it heads.
    VALUE = auto()  # It stays amid the page's own blocks, or right after them.
    DETAIL = auto()  # It stays only amid them.
    TEMPLATE = auto()


class SiteTemplate(Struct, frozen=True, dict=True):
    """The lines that most of a site's pages have. A block goes only if it has no other line."""

    lines: frozenset[str] = frozenset()
    dates: frozenset[str] = frozenset()  # More lines, as `undated` gives them: a new build changes no template.
    details: frozenset[str] = frozenset()  # Those of both that stay amid a page's own content, such as "Note".
    values: frozenset[str] = frozenset()  # The details that stay after it too, because other pages say otherwise.

    def __bool__(self) -> bool:
        return bool(self.lines or self.dates)

    @property
    def mark(self) -> str:
        """A hash by which it is known again."""
        return digest(msgpack.encode(self, order="sorted").hex()).hex()

    def own_blocks(self, blocks: Sequence[Block]) -> list[Block]:
        """A page's blocks without the template's. A page is never left with nothing, or with headings alone."""
        if not self:
            return list(blocks)
        stays = self._which_stay(blocks)
        if all(block.role == "heading" for block, is_kept in zip(blocks, stays, strict=True) if is_kept):
            _restore_sections(blocks, stays)
        return [block for block, is_kept in zip(blocks, stays, strict=True) if is_kept]

    def own_content(self, content: Content) -> Content:
        """A page's stored text and spans without the template's. If it has none, this is the same object."""
        if not self:
            return content
        parts = parts_of(content)
        stays = self._which_stay(parts)
        if all(stays):
            return content

        ends = [part.start for part in parts[1:]] + [len(content.text)]  # With the blank lines after each part.
        cuts = [(part.start, end) for part, end, is_kept in zip(parts, ends, stays, strict=True) if not is_kept]
        return without(content, cuts)

    def _which_stay(self, blocks: Sequence[_AnyBlock]) -> list[bool]:
        kinds = self._kinds(blocks)
        if len(kinds) in (0, len(blocks)):
            return [True] * len(blocks)

        own_range = _own_range(blocks, kinds)
        stays = [True] * len(blocks)
        for at in reversed(kinds):  # Backwards, so that what a heading heads has been decided.
            if kinds[at] == _Kind.TITLE:
                stays[at] = _heads_content(blocks, stays, at, own_start=own_range.start)
            elif kinds[at] == _Kind.TEMPLATE:
                stays[at] = False
            elif kinds[at] != _Kind.EXHIBIT:
                stays[at] = at in own_range
        return stays

    def _kinds(self, blocks: Sequence[_AnyBlock]) -> dict[int, _Kind]:
        """The kind of each block that is not the page's own, by its place."""
        kinds = {}
        for at, block in enumerate(blocks):
            # This loop runs for every block that is indexed, and a first word rules out nearly all.
            words = block.text.split(None, 1)
            if words and words[0] not in self._first_words and not (self.dates and may_have_date(block.text)):
                continue
            previous = blocks[at - 1] if at else _NO_BLOCK
            kind = self._kind(block, previous)
            if kind == _Kind.TEMPLATE and previous.role == "term" and at - 1 not in kinds:
                kind = _Kind.VALUE  # It defines a term of the page's own.
            if kind:
                kinds[at] = kind
        return kinds

    @cached_property
    def _first_words(self) -> frozenset[str]:
        return frozenset(line.partition(" ")[0] for line in self.lines)

    def _kind(self, block: _AnyBlock, previous: _AnyBlock) -> _Kind | None:
        lines = lines_of(block.text)
        if not lines:
            return _Kind.EXHIBIT
        for at, line in enumerate(lines):
            if line in self.lines:
                continue
            form = self._dated_form(line, lines[at - 1] if at else previous.text)
            if not form:
                return None
            if previous.role == "heading" and self.lines.issuperset(lines_of(previous.text)) and len(lines) == 1:
                return _Kind.TEMPLATE  # A section such as "Last update", wherever it stands.
            lines[at] = form

        if block.role == "code":
            return _Kind.EXHIBIT
        if block.role in ("heading", "term"):
            return _Kind.TITLE
        if not self.values.isdisjoint(lines):
            return _Kind.VALUE
        if block.role == "table" or self.details.issuperset(lines):
            return _Kind.DETAIL
        return _Kind.TEMPLATE

    def _dated_form(self, line: str, text_before: str) -> str | None:
        if not self.dates:
            return None
        previous_line = " ".join(text_before.rstrip().rpartition("\n")[2].split())
        form = undated(line, previous_line)
        return form if form in self.dates else None


def _own_range(blocks: Sequence[_AnyBlock], kinds: dict[int, _Kind]) -> range:
    """From the page's first own heading or sentence, to its last own block or the values that follow that."""
    own = [at for at in range(len(blocks)) if at not in kinds]
    start = next((at for at in own if blocks[at].role == "heading" or not is_short(blocks[at].text)), own[0])

    last = own[-1]
    for at in range(last + 1, len(blocks)):
        if kinds[at] == _Kind.TEMPLATE:
            break
        if kinds[at] == _Kind.VALUE:
            last = at
    return range(start, last + 1)


def _heads_content(blocks: Sequence[_AnyBlock], stays: list[bool], at: int, *, own_start: int) -> bool:
    """Whether a common heading or term has anything of the page's under it.

    A few words after some of the template do not count: they are as a rule a variant of it, such as a pager.
    Nor do those before the page's own content begins, such as breadcrumbs.
    """
    title = blocks[at]
    if title.role == "term":
        return at + 1 < len(blocks) and stays[at + 1] and blocks[at + 1].role != "heading"

    is_masthead = at < own_start
    for below in range(at + 1, len(blocks)):
        block = blocks[below]
        # The site's name is no parent of the page's headings, whatever their levels.
        if block.role == "heading" and (is_masthead or block.level <= title.level):
            return False
        is_its_value = below == at + 1 and below >= own_start
        if stays[below] and (is_its_value or block.role == "heading" or not is_short(block.text)):
            return True
    return False


def _restore_sections(blocks: Sequence[Block], stays: list[bool]) -> None:
    """Give back to each heading that stays what stood under it."""
    is_under_kept_heading = False
    for at, block in enumerate(blocks):
        if block.role == "heading":
            is_under_kept_heading = stays[at]
        stays[at] = is_under_kept_heading
