"""The hashes by which edits and their places are known again on other pages."""

import hashlib
import re

_DIGITS = re.compile(r"\d+")


def mark_of(*facts: object) -> int:
    """A hash that is the same in every process."""
    return int.from_bytes(hashlib.blake2b(repr(facts).encode(), digest_size=7).digest())


def shape_of(text: str) -> str:
    """The text with every number made the same."""
    return _DIGITS.sub("0", text)
