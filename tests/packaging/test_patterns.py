"""Before 3.11.5, as in Debian 12, a possessive repeat of a group keeps the text that its failed last try read.

That is CPython's gh-106052. An atomic group gives the text back, so write `(?>ab)*+` and never `(?:ab)*+`.
"""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[2] / "crawler"
TOKEN = re.compile(r"\\.|\[\^?]?(?:\\.|[^]\\])*]|\((?:\?>)?|\)(?:(?:[*+?]|\{+[\d,]+}+)\+)?")


def is_unsafe(line):
    """Reads the source and not compiled patterns, so that it also sees those that a function puts together."""
    opened = []
    for token in TOKEN.findall(line):
        if token[0] == "(":
            opened.append(token)
        elif token[0] == ")":
            opener = opened.pop() if opened else None
            if token != ")" and opener != "(?>":
                return True
    return False


@pytest.mark.parametrize("pattern", ["(?:ab)*+", "(ab)?+", "(?>a)(?:b(?>c))++", "(?:ab){2,}+", "b )*+"])
def test_the_unsafe_form_is_seen(pattern):
    assert is_unsafe(pattern)


@pytest.mark.parametrize("pattern", ["(?>ab)*+", r"(?>(a)|\(|[(])++", "(?:ab)*", "[ab]*+", r"\)*+"])
def test_safe_forms_pass(pattern):
    assert not is_unsafe(pattern)


def test_only_atomic_groups_are_repeated_possessively():
    lines = [line for path in SOURCE.rglob("*.py") for line in path.read_text().splitlines()]
    assert lines
    assert [line for line in lines if is_unsafe(line)] == []
