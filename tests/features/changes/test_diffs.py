"""Diffs say what changed, briefly."""

import random
from collections import Counter

from crawler.rules.diffs import diff
from tests.support.site import words


def marked(text, sign):
    return [line[1:] for line in text.splitlines() if line.startswith(sign)]


def test_a_diff_accounts_for_every_line_of_random_edits():
    chance = random.Random(6)
    for _ in range(500):
        old = chance.choices("abcdef", k=chance.randrange(12))
        new = list(old)
        for _ in range(chance.randrange(4)):
            at = chance.randint(0, len(new))
            new[at : at + chance.randrange(3)] = chance.choices("abcxyz", k=chance.randrange(3))
        text = diff("\n".join(old), "\n".join(new))
        assert bool(text) == (old != new)
        assert Counter(old) + Counter(marked(text, "+")) == Counter(new) + Counter(marked(text, "-"))


def test_one_line_of_context_is_shown_and_blank_lines_do_not_count():
    assert diff("a\nb\nc\nd\ne\nf\ng\nh", "a\nB\nc\nd\ne\nf\ng\nh\ni") == " a\n-b\n+B\n c\n…\n h\n+i"
    assert diff("a\nb", "a \n\n\nb\n") == ""


def test_one_new_word_in_a_long_paragraph_is_shown_with_little_else():
    for stop in (". ", " "):
        parts = [words(number) for number in range(300)]
        text = diff(stop.join(parts), stop.join([*parts[:250], f"walrus {parts[250]}", *parts[251:]]))
        assert "walrus" in " ".join(marked(text, "+"))
        assert len(text) < 2000


def test_a_diff_of_huge_texts_is_cut_at_10000_characters():
    old, new = ("\n".join(words((side, number), 25) for number in range(2000)) for side in "ab")
    text = diff(old, new)
    assert (9000 < len(text) <= 10_000, text.splitlines()[-1]) == (True, "… and more")
