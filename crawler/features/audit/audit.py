"""Survey a stored crawl, and run some kinds of report on it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from crawler.api.lookup import Data, open_crawl
from crawler.api.status import Status, status_of
from crawler.core.errors import UsageError
from crawler.core.quantities import parse_duration
from crawler.engine.context import find_store
from crawler.engine.pages.segment_check import note_damage
from crawler.features.audit.findings import Findings
from crawler.features.audit.kinds import KINDS_BY_NAME
from crawler.features.audit.survey.survey import Survey
from crawler.output.scratch import scratch
from crawler.rules.seeds import read_seed


class Audit(NamedTuple):
    """The findings of some kinds for one crawl. They can be read only within `open_audit`."""

    findings: dict[str, Findings]  # By the name of their kind.
    survey: Survey
    status: Status

    def caveats(self) -> list[str]:
        """Distinct sentences about what the findings do not cover."""
        sentences = (gap.sentence for findings in self.findings.values() for gap in findings.gaps)
        return list(dict.fromkeys(sentences))

    def raise_if_lost(self, data: Data) -> None:
        """Raise if some stored bodies that the audit needed have gone. Call it once the report has been written."""
        self.survey.losses.raise_if_any("Some pages' fragments or markup could not be checked.", data)


@contextmanager
def open_audit(
    kinds: list[str], name: str | None, *, url: str | None = None, slower_than: float | str = 1, data: Data
) -> Iterator[Audit]:
    """Read the whole of the crawl called `name`, or of the latest, for these kinds of report.

    The first is always made. Of the others, `migration` is left out for a crawl that replaces none, and
    comes first for one that does.
    """
    _check_url(kinds, url)
    try:
        slow_seconds = parse_duration(str(slower_than))
    except ValueError as error:
        raise UsageError(f"Bad --slower-than: {error}.") from None

    with open_crawl(name, data) as (settings, database, crawl, run), scratch() as db:
        status = database.read(status_of, settings, crawl, run)
        if "replaces" in crawl.options:
            kinds = sorted(kinds, key=lambda kind: not KINDS_BY_NAME[kind].needs_old_crawl)
        else:
            kinds = [kind for kind in kinds if kind == kinds[0] or not KINDS_BY_NAME[kind].needs_old_crawl]
        survey = Survey(db, database, find_store(settings, database), crawl, run, status["state"])
        survey.take([KINDS_BY_NAME[kind] for kind in kinds], url=read_seed(url) if url else None)
        findings = {kind: Findings(survey, kind, slow_seconds) for kind in kinds}
        yield Audit(findings, survey, status)
        note_damage(database, survey.losses.segments, run.number)


def _check_url(kinds: list[str], url: str | None) -> None:
    needing_url = [kind for kind in kinds if KINDS_BY_NAME[kind].needs_url]
    if needing_url and not url:
        raise UsageError(f"{needing_url[0]} needs the --url to look for.")
    if url and not needing_url:
        names = " or ".join(kind.name for kind in KINDS_BY_NAME.values() if kind.needs_url)
        raise UsageError(f"--url goes only with {names}.")
