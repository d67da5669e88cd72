"""Compare the findings of one kind with a baseline's: which are new, and which known ones are mended."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from crawler.features.audit.findings import Finding, Findings
from crawler.features.audit.gate.fail_on import is_harmless
from crawler.features.audit.gate.origins import Moves
from crawler.features.audit.gate.retest import Retest
from crawler.features.audit.identity import link_target_of, problem_of, subjects_of
from crawler.features.audit.survey.survey import Survey

_Key = tuple[str, str, str]  # A problem, a URL that has it, and the target of the link at fault, if that is named.


class Comparison:
    """A finding is known if one finding of the baseline has its problem and its URL, or all the pages of its group."""

    def __init__(self, findings: Findings, known: list[Finding], moves: Moves, survey: Survey) -> None:
        self._findings = findings
        self._places = _index(known, moves)
        self.new = 0
        self.new_and_harmless = 0

        found_again: set[int] = set()
        subjects: set[str] = set()
        for finding in self._read_subjects():
            if self.is_new(finding):
                self.new += 1
                self.new_and_harmless += is_harmless(finding)
            found_again |= self._overlapping(finding)
            subjects.update(subjects_of(finding))

        absent = [finding for place, finding in enumerate(known) if place not in found_again]
        # Nothing can be said of another site's URL whose address is now the site's own.
        displaced = [finding for finding in absent if moves.was_outside(subjects_of(finding)[0])]
        absent = [_moved(finding, moves) for finding in absent if finding not in displaced]
        if findings.kind.link_topic:  # A link has one problem at a time, and one that has another is not mended.
            absent = [finding for finding in absent if subjects.isdisjoint(subjects_of(finding))]

        self.mended: list[Finding] = []  # With the present crawl's origin in their URLs.
        self.untested = displaced
        retest = Retest(findings, absent, survey)
        for finding in absent:
            if retest.covers(finding):
                self.mended.append(finding)
            else:
                self.untested.append(finding)

    def is_new(self, finding: Finding) -> bool:
        """A group must come with all its pages."""
        return len(subjects_of(finding)) not in self._matches(finding).values()

    def knows(self, finding: Finding, url: str) -> bool:
        """Whether a page of a group had the same problem before, in whatever group."""
        return (problem_of(finding), url, "") in self._places

    def _read_subjects(self) -> Iterator[Finding]:
        if "urls" in self._findings.columns:
            return self._findings.read()
        return self._findings.read(max_listed=0)

    def _matches(self, finding: Finding) -> Counter[int]:
        """How many of its URLs each known finding has, by the place of that in the baseline."""
        matches: Counter[int] = Counter()
        for url in subjects_of(finding):
            places = self._places.get((problem_of(finding), url, link_target_of(finding)))
            # A baseline may be from before its kind told problems apart.
            matches.update(places or self._places.get(("", url, ""), set()))
        return matches

    def _overlapping(self, finding: Finding) -> set[int]:
        """The known findings of which something is left in it. Of a group, that takes two pages."""
        least = 2 if "urls" in finding else 1
        return {place for place, count in self._matches(finding).items() if count >= least}


def _index(known: list[Finding], moves: Moves) -> dict[_Key, set[int]]:
    places = defaultdict(set)
    for place, finding in enumerate(known):
        problem = problem_of(finding)
        target = link_target_of(finding)
        for url in subjects_of(finding):
            if moves.was_outside(url):
                continue
            places[problem, moves.now(url), moves.now(target)].add(place)
            # A preview may still link to it where it was, as in production.
            places[problem, url, target].add(place)
            places[problem, moves.now(url), target].add(place)
    return places


def _moved(finding: Finding, moves: Moves) -> Finding:
    """A known finding, with the present origin in all of its text."""
    return {name: _moved_value(value, moves) for name, value in finding.items() if name != "new"}


def _moved_value(value: object, moves: Moves) -> object:
    if isinstance(value, str):
        return moves.now(value)
    if isinstance(value, list):
        return [_moved_value(each, moves) for each in value]
    if isinstance(value, dict):
        return _moved(value, moves)
    return value
