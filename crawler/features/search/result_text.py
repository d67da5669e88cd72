"""A search's results for the terminal. They go to standard output, and what is said of them to standard error."""

import sys
from typing import TYPE_CHECKING

from crawler.features.search.result_parts import Piece, parts_of
from crawler.ui.terminal.output import safe, say, show

if TYPE_CHECKING:
    from crawler.core.results import Result, Results

_BOLD = "\x1b[1m"
_RESET = "\x1b[0m"


def show_results(results: "Results", *, has_double_dash: bool) -> None:
    """Print the results, and under them how they came about. After a `--`, an added option would be a word."""
    has_shown_full_match = False
    for number, result in enumerate(results["results"], start=results["offset"] + 1):
        if has_shown_full_match and not result["has_all_words"]:
            show("With only some of the words:", "")
        has_shown_full_match = result["has_all_words"]
        _show_result(number, result)

    say(*_notes(results, where=" before the --" if has_double_dash else ""))


def _show_result(number: int, result: "Result") -> None:
    parts = parts_of(result)
    heading = safe(result["title"] or result["url"])
    if parts.section:
        heading += f" > {_printable(parts.section)}"
    print(f"{number}. {heading}")  # `show` would not pass the codes for bold.
    show(f"   {result['section_url']}")
    print(f"   {_printable(parts.snippet)}")
    for other in result["other_sections"]:
        show(f"   > {other['section']}  {other['section_url']}")
    show("")


def _printable(pieces: list[Piece]) -> str:
    """The text, made safe to print. On a terminal, its highlights are bold."""
    is_terminal = sys.stdout.isatty()
    text = ""
    for piece in pieces:
        if piece.is_found and is_terminal:
            text += _BOLD + safe(piece.text) + _RESET
        else:
            text += safe(piece.text)
    return text


def _notes(results: "Results", where: str) -> list[str]:
    count = _count(results["total"], results["total_with_all_words"])
    next_offset = results["offset"] + len(results["results"])
    if next_offset < results["total"]:
        count += f" For more, add --offset {next_offset}{where}."

    notes = [count]
    if results["excluded"]:
        notes.append(f"Leaving out pages with: {', '.join(results['excluded'])}")
    if results["is_corrected"]:
        notes.append(f"Showing results for: {results['did_you_mean']}")
        notes.append(f"To search for the words as typed, add --exact{where}.")
    elif results["did_you_mean"]:
        notes.append(f"Did you mean: {results['did_you_mean']}")
    return notes


def _count(total: int, with_all_words: int) -> str:
    counted = "1 result" if total == 1 else f"{total:,} results"
    if with_all_words == total:
        return f"{counted}."
    if not with_all_words:
        return f"{counted} with only some of the words."
    return f"{counted}, {with_all_words:,} with all the words."
