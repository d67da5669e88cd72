"""Which pages belong in a search index, duplicates aside."""

import re

from crawler.core.records import Meta, Row
from crawler.rules.admission import Admission

# A page that a later run gives up for one of these reasons is not wanted any more. A trap or a 5xx says no such thing.
WITHDRAWING = frozenset({"robots", "excluded", "scope", "file", "depth", "sign_out", "pdf_locked"})
# These options apply to the pages that are indexed already, even if no run comes upon them again.
SIFTING = frozenset({"include", "exclude", "pdf"})
_HOME = re.compile(r"//[^/]+/((index|default|home)(\.\w+)?)?$")


def is_soft_404(row: Row, meta: Meta, fingerprint: bytes | None, catch_all: bytes | None) -> bool:
    """A site that answers every path with its home page has not thereby lost its home page."""
    is_catch_all = fingerprint is not None and fingerprint == catch_all
    return meta.soft_404 or (is_catch_all and row.depth != 0 and not _HOME.search(row.url))


def is_listed(
    row: Row, status: int, fingerprint: bytes | None, meta: Meta, catch_all: bytes | None, admission: Admission
) -> bool:
    refusal = admission.judge(row.url, row.depth, 0)
    if row.reason in WITHDRAWING or (refusal and refusal.reason in ("excluded", "file")):
        return False
    return (
        status < 300 and bool(fingerprint) and not meta.noindex and not is_soft_404(row, meta, fingerprint, catch_all)
    )
