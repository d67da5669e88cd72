"""What a report could not test, so that having no findings is never taken for having no faults."""

from typing import NamedTuple

from crawler.features.audit.kinds.base import ReportKind
from crawler.features.audit.survey import Survey


class Gap(NamedTuple):
    """Something that one kind of report has not tested."""

    sentence: str  # With its remedy.
    problems: tuple[str, ...] = ()  # Those of the kind's problems that it may hide. If none is named, it is any.
    is_total: bool = False  # Those were not tested at all, rather than for a part of the site.


def gaps_of(kind: ReportKind, survey: Survey) -> list[Gap]:
    gaps = []
    if kind.needs_fragments and not survey.options.keep_bodies:
        sentence = "Fragments were not tested, because no bodies were kept. Crawl with --keep-bodies for that."
        gaps.append(Gap(sentence, problems=("fragment",), is_total=True))
    return gaps
