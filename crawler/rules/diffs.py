"""A readable difference between two texts."""

import re
import zlib
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

# In characters.
MAX_DIFF = 10_000
_MAX_LAST_LINE = 1000  # Of a diff that is cut short.
MAX_CONTEXT_LINE = 200
_LONG_PARAGRAPH = 200
_LONG_SENTENCE = 1000

_WORDS_PER_PIECE = 20  # On average, where a long sentence is cut.
MAX_MATCHED_LINES = 1500  # Matching takes the square of their number in time.
MORE = "… and more"
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")


def diff(old: str, new: str) -> str:
    """The lines that were removed (-) and added (+), with an unchanged line on either side of each run of them."""
    return within_limit(_diff_lines(split_lines(old), split_lines(new)))


def within_limit(diff_lines: Iterable[str]) -> str:
    """The lines of a diff as one text, cut short if they are too many."""
    lines: list[str] = []
    size = 0
    for line in diff_lines:
        size += len(line) + 1
        if size > MAX_DIFF:
            lines.append(line[:_MAX_LAST_LINE])
            return _cut_short("\n".join(lines))
        lines.append(line)
    return "\n".join(lines)


def _cut_short(text: str) -> str:
    ending = f"\n{MORE}"
    return text[: MAX_DIFF - len(ending)] + ending


def split_lines(text: str) -> list[str]:
    """The lines to compare. A long paragraph becomes several, so that one new word does not show all of it."""
    lines: list[str] = []
    for paragraph in text.splitlines():
        if len(paragraph) > _LONG_PARAGRAPH:
            lines.extend(_split_paragraph(paragraph))
        else:
            lines.append(paragraph)
    return [line.rstrip() for line in lines if line.strip()]


def _split_paragraph(paragraph: str) -> Iterator[str]:
    for sentence in _SENTENCE_END.split(paragraph):
        if len(sentence) > _LONG_SENTENCE:
            yield from _split_sentence(sentence)
        else:
            yield sentence


def _split_sentence(sentence: str) -> Iterator[str]:
    """Cut where the hash of the last two words says so. An insertion then moves no later cut."""
    words: list[str] = []
    for word in sentence.split():
        words.append(word)
        last_two = " ".join(words[-2:]).encode(errors="replace")
        if zlib.crc32(last_two) % _WORDS_PER_PIECE == 0:
            yield " ".join(words)
            words = []
    yield " ".join(words)


def _diff_lines(old: list[str], new: list[str]) -> Iterator[str]:
    if old == new:
        return
    old, new = _trim_common_ends(old, new)
    if max(len(old), len(new)) > MAX_MATCHED_LINES:
        yield from _unordered_diff(old, new)
    else:
        yield from _ordered_diff(old, new)


def _trim_common_ends(old: list[str], new: list[str]) -> tuple[list[str], list[str]]:
    """Drop the lines with which both begin or end, but for one line of context."""
    prefix = _common_prefix_length(old, new)
    suffix = _common_prefix_length(old[::-1], new[::-1])
    suffix = min(suffix, len(old) - prefix, len(new) - prefix)  # The two must not overlap.

    from_start = max(prefix - 1, 0)
    from_end = max(suffix - 1, 0)
    return old[from_start : len(old) - from_end], new[from_start : len(new) - from_end]


def _common_prefix_length(old: list[str], new: list[str]) -> int:
    length = 0
    for old_line, new_line in zip(old, new, strict=False):
        if old_line != new_line:
            break
        length += 1
    return length


def _ordered_diff(old: list[str], new: list[str]) -> Iterator[str]:
    hunks = SequenceMatcher(a=old, b=new).get_grouped_opcodes(n=1)
    for number, hunk in enumerate(hunks):
        if number > 0:
            yield "…"
        for operation, old_start, old_end, new_start, new_end in hunk:
            if operation == "equal":
                yield from (f" {line[:MAX_CONTEXT_LINE]}" for line in old[old_start:old_end])
            else:
                yield from (f"-{line}" for line in old[old_start:old_end])
                yield from (f"+{line}" for line in new[new_start:new_end])


def _unordered_diff(old: list[str], new: list[str]) -> list[str]:
    """Only what has gone and what is new, wherever it stands."""
    old_lines = set(old)
    new_lines = set(new)
    removed = [f"-{line}" for line in old if line not in new_lines]
    added = [f"+{line}" for line in new if line not in old_lines]
    if not removed and not added:
        return ["… its lines are repeated or ordered otherwise"]
    return removed + added
