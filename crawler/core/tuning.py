"""How `--boost` and `--synonyms` are written, and what they mean."""

import re
from collections.abc import Iterable

_LOWEST_BOOST = 0.1
_HIGHEST_BOOST = 10
_DECIMAL = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)")

# Every version of an index holds them all, and a query grows by each term of a group.
MOST_SYNONYM_GROUPS = 1000
_MOST_TERMS = 20
_LONGEST_TERM = 60  # Characters.
COMMA = re.compile("[,，、،]")


def parse_boost(text: str) -> tuple[str, float]:
    """The pattern and the factor of a REGEX=FACTOR. The pattern may hold `=` too. Raises ValueError."""
    pattern, _, factor = (part.strip() for part in text.rpartition("="))
    if not pattern or not _DECIMAL.fullmatch(factor):
        raise ValueError(f"{text!r} is not REGEX=FACTOR with a number, such as /docs/=2 or /archive/=0.5")
    if not _LOWEST_BOOST <= float(factor) <= _HIGHEST_BOOST:
        raise ValueError(
            f"the factor in {text!r} should be from {_LOWEST_BOOST} to {_HIGHEST_BOOST}, and one below 1 lowers a page"
        )
    return pattern, float(factor)


class Boosts:
    """Works out URLs' factors from the values of `--boost`."""

    def __init__(self, definitions: Iterable[str]) -> None:
        self._patterns = [(re.compile(pattern), factor) for pattern, factor in map(parse_boost, definitions)]

    def of(self, url: str) -> float:
        """The factor of the first pattern that matches."""
        for pattern, factor in self._patterns:
            if pattern.search(url):
                return factor
        return 1.0


def parse_synonyms(group: str) -> list[str]:
    """The different words or phrases of a group, which has commas between them. Raises ValueError."""
    if "=>" in group:
        raise ValueError("synonyms work both ways, so write a comma in place of =>")

    terms: dict[str, str] = {}
    for part in COMMA.split(group):
        term = " ".join(part.split())
        if term:
            _check_term(term)
            terms.setdefault(term.casefold(), term)

    if len(terms) < 2:
        raise ValueError(f"{group!r} needs two or more different terms with commas between, as in 'k8s, kubernetes'")
    if len(terms) > _MOST_TERMS:
        raise ValueError(f"a group may have {_MOST_TERMS} terms at most. Give each group as a value of its own")
    return list(terms.values())


def _check_term(term: str) -> None:
    if len(term) > _LONGEST_TERM:
        raise ValueError(f"the term that begins {term[:20]!r} should have {_LONGEST_TERM} characters at most")
    if not any(character.isalnum() for character in term):
        raise ValueError(f"{term!r} has no letter or digit, so no search can find it")
