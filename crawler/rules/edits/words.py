"""Compare two lines word by word."""

import re
from difflib import SequenceMatcher
from typing import NamedTuple

from crawler.rules.edits.marks import shape_of

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, Japanese and Chinese, where each sign counts as a word.
_LETTERS = rf"[^\W{_UNSPACED}]+"
_WORD = re.compile(rf"{_LETTERS}(?:[-.,:/']{_LETTERS})*|\S")  # A price, a date or a time stays whole.
_LABEL = re.compile(r"[^:：]{3,40}(?:: |：)")
_MOST_WORDS = 400  # Matching takes the square of their number in time.
_MOST_CHANGES = 5  # A line with more has been rewritten.
_CONTEXT = 3  # Words.
_LONGEST_AMBIGUOUS = 10  # Characters of the old and the new words together.


class WordChange(NamedTuple):
    """Some words of a line that have given way to others."""

    old: str
    new: str
    left: str  # The shapes of the words beside them.
    right: str

    @property
    def identity(self) -> tuple[str, ...]:
        """What makes it the same change on another page. A mere 3 that becomes a 9 may be a day or a price."""
        if len(self.old) + len(self.new) > _LONGEST_AMBIGUOUS:
            return self.old, self.new
        names = [word for word in self.left.split() if word.isalpha()]
        return self.old, self.new, *names[-1:]


def likeness(old: str, new: str) -> float:
    """From 0 to 1, how many words two lines share. All numbers count as the same."""
    old_words = set(_WORD.findall(shape_of(old)))
    new_words = set(_WORD.findall(shape_of(new)))
    return 2 * len(old_words & new_words) / (len(old_words) + len(new_words) or 1)


def word_changes(old: str, new: str) -> list[WordChange]:
    """Where two lines differ. There are none if one is not the other with a few words changed."""
    old_words = _WORD.findall(old)
    new_words = _WORD.findall(new)
    if max(len(old_words), len(new_words)) > _MOST_WORDS:
        return []

    changes = []
    matcher = SequenceMatcher(a=old_words, b=new_words, autojunk=False)
    for operation, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if operation != "equal":
            change = WordChange(
                old=" ".join(old_words[old_start:old_end]),
                new=" ".join(new_words[new_start:new_end]),
                left=shape_of(" ".join(new_words[:new_start][-_CONTEXT:])),
                right=shape_of(" ".join(new_words[new_end:][:_CONTEXT])),
            )
            changes.append(change)
    return changes if len(changes) <= _MOST_CHANGES else []


def shared_label(old: str, new: str) -> str | None:
    """The words with which both lines begin, such as "Tip of the day: "."""
    label = _LABEL.match(old)
    return label[0] if label and new.startswith(label[0]) else None
