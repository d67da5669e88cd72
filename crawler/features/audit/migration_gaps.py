"""What a migration check could not test."""

from crawler.features.audit.gaps import Gap
from crawler.features.audit.migration.comparison import Coverage
from crawler.features.audit.migration.verdicts import Untested

_SENTENCES = {
    Untested.NOT_ASKED: "Old pages that the run has not asked for: {}. Let it finish, with no budget.",
    Untested.SKIPPED: "Old pages whose new URLs were skipped: {}. `crawler why` says which rule did that.",
    Untested.UNREAD: "Old pages whose new URLs could not be read: {}.",
    Untested.ELSEWHERE: "Old pages that redirect out of the scope: {}. Give --alias, or --check-external.",
    Untested.ANCHORS: "Old pages whose anchors could not be compared, for want of a body or its scripts: {}.",
}


def migration_gaps(coverage: Coverage) -> list[Gap]:
    gaps = []
    for cause, sentence in _SENTENCES.items():
        count = coverage.untested[cause]
        if not count:
            continue
        problems = ("lost_anchor",) if cause == Untested.ANCHORS else ()
        # The paths that no link leads to are asked for last. A run that is cut short has missed the very ones at risk.
        is_total = cause == Untested.NOT_ASKED or count == coverage.pages
        gaps.append(Gap(sentence.format(f"{count:,} of {coverage.pages:,}"), problems, is_total))
    return gaps
