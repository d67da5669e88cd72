"""Count a page towards its run's figures."""

from crawler.models.pages import PageVersion
from crawler.models.transaction import RunTransaction


def tally_page(transaction: RunTransaction, old: PageVersion | None, new: PageVersion) -> None:
    """Count a page in the run's summary, in place of `old` if the run has counted that for the same URL."""
    if old:
        _add_to_tallies(transaction, old, amount=-1)
    _add_to_tallies(transaction, new, amount=1)


def _add_to_tallies(transaction: RunTransaction, page: PageVersion, *, amount: int) -> None:
    """The summary says what became of the run's good pages, and how many had each field."""
    if page.until is not None:
        return
    totals = transaction.totals
    meta = page.read_meta()
    error = meta.error or meta.render_error
    if error:
        totals.count_fault(error, amount)

    traits = {
        "thin": meta.thin and not meta.rendered,
        "rendered": meta.rendered,
        "error": bool(error),
        "fault": bool(meta.error) and not meta.callback,
        "shell": meta.shell,
    }
    for trait, is_present in traits.items():
        if is_present:
            totals.tallies[f"page:{trait}"] += amount
    if meta.callback:
        totals.tallies[f"called:{meta.callback}"] += amount
        totals.tallies[f"raised:{meta.callback}"] += amount if meta.error else 0
    for option, has_matched in meta.matched.items():
        totals.tallies[f"{'matched' if has_matched else 'missed'}:{option}"] += amount
    if meta.has_selected_text is not None:
        totals.tallies[f"{'matched' if meta.has_selected_text else 'missed'}:content"] += amount
    for name, value in meta.fields.items():
        totals.tallies[f"asked:{name}"] += amount
        totals.tallies[f"filled:{name}"] += amount if value else 0
