"""Relevance: how often a search of a real manual gives the right page, and the right place in it."""

import argparse
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import crawler
from benchmarks import rig
from benchmarks.relevance.manuals import MANUALS
from benchmarks.relevance.places import is_same_page, opens_at, path_of, place_of, position
from benchmarks.relevance.queries import HALVES, KINDS, Query, queries

RESULTS = 10
TOP = 3
ROW = "{:<10}{:<12}{:>8}{:>8}{:>11}{:>7}{:>13}"


class Outcome(NamedTuple):
    query: Query
    first: str | None  # The place that the first result opens.
    rank: int | None  # Of the first right page, from 1.
    has_place: bool | None  # None if the authors name only a page.


def crawl_once(manual: str, data: Path) -> set[str]:
    """Crawl a manual unless `data` has it, and give the paths of the pages that links lead to."""
    listing = data / f"{manual}.pages"
    if not listing.exists():
        with suppress(crawler.NotFoundError):
            crawler.status(manual, data=data)
            sys.exit(f"{data} has a crawl named {manual} that this benchmark did not finish. Give another --data.")

        with tempfile.TemporaryDirectory() as work, rig.nginx(MANUALS[manual].folder, Path(work)) as (url,):
            rig.crawl(url, manual, data, "--exclude", MANUALS[manual].index_pages, "--no-traps")
        pages = crawler.pages(manual, data=data)
        listing.write_text("\n".join(place_of(page["url"]) for page in pages if page["status"] == 200))
    return set(listing.read_text().splitlines())


def judge(manual: str, query: Query, opened: list[str]) -> Outcome:
    """`opened` has the place that each result opens, in their order."""
    ranks = (
        rank
        for rank, place in enumerate(opened, start=1)
        if any(is_same_page(manual, place, wanted) for wanted in query.places)
    )
    has_place = None
    if all(position(manual, wanted) for wanted in query.places):
        has_place = any(opens_at(manual, place, wanted) for place in opened[:TOP] for wanted in query.places)
    return Outcome(query, first=next(iter(opened), None), rank=next(ranks, None), has_place=has_place)


def ask(manual: str, query: Query, data: Path) -> Outcome:
    results = crawler.search(query.text, manual, limit=RESULTS, typing=query.typing, data=data)["results"]
    return judge(manual, query, [place_of(result["section_url"]) for result in results])


def print_row(manual: str, kind: str, outcomes: list[Outcome]) -> None:
    ranks = [outcome.rank or float("inf") for outcome in outcomes]
    first = mean(rank == 1 for rank in ranks)
    top = mean(rank <= TOP for rank in ranks)
    reciprocal_rank = mean(1 / rank for rank in ranks)

    places = [outcome.has_place for outcome in outcomes if outcome.has_place is not None]
    place = f"{mean(places):.0%} of {len(places)}" if places else "-"
    print(ROW.format(manual, kind, len(ranks), f"{first:.0%}", f"{top:.0%}", f"{reciprocal_rank:.2f}", place))


def print_misses(outcomes: list[Outcome]) -> None:
    for query, first, rank, has_place in outcomes:
        if rank != 1 or has_place is False:
            fault = "wrong place" if rank == 1 else f"rank {rank or f'over {RESULTS}'}"
            print(f"    {query.text!r}: {fault}; wanted {' or '.join(query.places)}; first was {first or 'nothing'}")


def measure(manual: str, data: Path, arguments: argparse.Namespace) -> dict[str, list[Outcome]]:
    """Print a row for each kind of query that the manual has, and give the outcomes by kind."""
    crawled = crawl_once(manual, data)
    outcomes = {}
    for kind in arguments.kinds:
        candidates = queries(manual, kind, arguments.half)
        answerable = [query for query in candidates if crawled.intersection(map(path_of, query.places))]
        if answerable:
            outcomes[kind] = [ask(manual, query, data) for query in answerable[: arguments.limit]]
            print_row(manual, kind, outcomes[kind])
            if arguments.misses:
                print_misses(outcomes[kind])
    return outcomes


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.relevance", description=__doc__)
    parser.add_argument("--half", choices=HALVES, default="tune", help="use held-out only to report (default: tune)")
    parser.add_argument("--manuals", nargs="+", choices=list(MANUALS), default=list(MANUALS))
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--limit", type=int, default=300, help="most queries in a row (default: 300)")
    parser.add_argument("--data", type=Path, help="keep the crawls in this folder, and use those that it has")
    parser.add_argument("--misses", action="store_true", help="print each miss, with what came first")
    arguments = parser.parse_args()
    if arguments.limit < 1:
        parser.error("--limit must be at least 1")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    rig.require("nginx")
    missing = [MANUALS[manual].package for manual in arguments.manuals if not MANUALS[manual].folder.exists()]
    if missing:
        sys.exit(f"This benchmark needs these Debian packages: {' '.join(missing)}")

    print(ROW.format("Manual", "Kind", "Queries", "First", "Top three", "MRR", "Right place"))
    with tempfile.TemporaryDirectory() as temporary:
        data = arguments.data or Path(temporary)
        outcomes_of_manuals = [measure(manual, data, arguments) for manual in arguments.manuals]

    for kind in arguments.kinds:
        rows = [outcomes[kind] for outcomes in outcomes_of_manuals if kind in outcomes]
        if len(rows) > 1:
            print_row("all", kind, [outcome for row in rows for outcome in row])


if __name__ == "__main__":
    main()
