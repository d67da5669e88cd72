"""Statuses, changes and watches in words."""

import shlex
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from crawler.core.notes import Cause
from crawler.core.quantities import show_duration, show_size
from crawler.core.times import iso_time

if TYPE_CHECKING:
    from crawler.api.delays import Wait
    from crawler.api.status import IndexStatus, Status

NO_SCHEDULER = "Nothing is running that would start it: leave `crawler serve` or a Celery worker up."
_OPTIONS_THAT_LEAVE_THE_SITE = {"check_external", "check_files", "assets"}
_ROUTINE_SITES_SHOWN = 3


def summary(status: "Status") -> list[str]:
    """The lines that describe a run: a heading, its counts, and whatever the user may need to act on."""
    from crawler.engine.workers import worker_hint

    heading = f"{status['name']}: {status['state']} (run {status['run']}). {status['note'] or ''}".rstrip()
    details = [*_counts(status), _totals(status), *_freshness(status), *extraction(status)]
    if status["index"]:
        details.append(index_line(status["index"]))
    details += [*_activity(status), *_given_up_sites(status), *_advice(status)]

    indented = [f"  {line}" for line in details]
    worker_hints = [worker_hint(queue) for queue in status["missing_workers"]]
    return [heading, *indented, *worker_hints]


def extraction(status: "Status") -> list[str]:
    """The lines on how fields, rendering and the user's hooks have fared."""
    from crawler.rules.browser_steps import needs_browser

    lines = []
    if status["fill_rates"]:
        rates = ", ".join(f"{name} {percent(rate)}" for name, rate in status["fill_rates"].items())
        lines.append(f"Fields filled: {rates}")
    if status["content_missed"]:
        lines.append(f"--content matches no text on {plural(status['content_missed'], 'page')}")
    if status["rendered"]:
        lines.append(f"{plural(status['rendered'], 'page')} rendered in a browser")

    never_renders = not needs_browser(status["options"])
    is_mostly_thin = status["thin"] * 2 > status["statuses"].get("200", 0)
    if never_renders and is_mostly_thin:
        lines.append("Its pages look like empty shells for scripts to fill. Try --render auto.")

    if status["page_errors"]:
        pages = plural(status["page_errors"], "page")
        lines.append(f"A hook, an extractor or the browser failed on {pages}. See `error` in the export.")
    if status["commonest_error"]:
        lines.append(f"The commonest fault: {status['commonest_error']}")
    for purpose, misses in status["missed_requests"].items():
        causes = ", ".join(f"{'HTTP ' if cause.isdigit() else ''}{cause}: {count:,}" for cause, count in misses.items())
        lines.append(f"{plural(sum(misses.values()), 'request')} for {purpose} gave nothing ({causes}).")

    sink = status["sink"]
    if sink and sink["fault"]:
        lines.append(f"The sink hook failed: {sink['fault']}.")
        lines.append("It will be given those pages again: mend it, and run `crawler crawl` or `crawler reparse`.")
    return lines


def index_line(index: "IndexStatus") -> str:
    """How a search index stands, in a line."""
    visibility = "public" if index["public"] else "private"
    line = f"{plural(index['pages'], 'page')} in its {visibility} index"
    if index["fault"]:
        return f"{line}, which is stuck: {index['fault']}"
    if not index["up_to_date"]:
        return f"{line} so far"
    return line


def describe_wait(wait: "Wait") -> str:
    """The words that follow "held by"."""
    words = wait["reason"]
    if wait["host"]:
        words += f" at {wait['host']}"
    if wait["seconds"] and wait["seconds"] >= 1:
        words += f", for {show_duration(wait['seconds'])} more"
    return words


def plural(count: int, noun: str) -> str:
    """A count with its noun, such as "1 page" or "2,000 pages"."""
    ending = "" if count == 1 else "s"
    return f"{count:,} {noun}{ending}"


def command_line(words: list[str], data: Path | None) -> str:
    """A `crawler` command that runs as printed, on the same data folder."""
    command = [_program(), *words]
    if data:
        command += ["--data", str(data)]
    return shlex.join(command)


def _program() -> str:
    """How this program can be called again, which is by its path if it is not on PATH."""
    script = Path(sys.argv[0])
    if script.name != "crawler" or not script.exists():
        return "crawler"

    on_path = shutil.which("crawler")
    if on_path and script.samefile(on_path):
        return "crawler"
    return sys.argv[0]


def _counts(status: "Status") -> Iterator[str]:
    counts = status["counts"]
    by_status = {f"HTTP {code}": count for code, count in status["statuses"].items()}
    under_way = counts["fetching"] + counts["fetched"]

    yield _count_line("done", counts["done"], breakdown=by_status)
    if counts["failed"]:
        yield _count_line("failed", counts["failed"], breakdown=status["failed"])
    if counts["skipped"]:
        yield _count_line("skipped", counts["skipped"], breakdown=status["skipped"])
    if under_way:
        yield _count_line("fetching", under_way, breakdown={})
    if counts["queued"]:
        yield _count_line("queued", counts["queued"], breakdown={})


def _count_line(state: str, total: int, *, breakdown: Mapping[str, int]) -> str:
    detail = ", ".join(f"{label}: {count:,}" for label, count in breakdown.items())
    return f"{state:<9}{total:>9,}  {detail}".rstrip()


def _totals(status: "Status") -> str:
    downloaded = show_size(status["bytes"])
    duration = show_duration(status["seconds"])
    stored = show_size(status["stored_bytes"])
    return f"{downloaded} in {duration}, {status['pages_per_second']:,.1f} pages/s, {stored} stored"


def _freshness(status: "Status") -> Iterator[str]:
    """What has changed since the last run, and when the next one is."""
    if status["not_due"]:
        yield f"{status['not_due']:,} of those were not due, and were not asked for."
    if status["run"] > 1:
        yield ", ".join(f"{count:,} {kind}" for kind, count in status["changes"].items())
    if status["held_removals"]:
        pages = plural(status["held_removals"], "page")
        yield f"The removal of {pages} is held. They keep their text, and can still be found."
        yield "If the site comes back, nothing needs doing. If they are gone for good, run `crawler confirm`."

    webhook = status["webhook"]
    if webhook and webhook["fault"]:
        calls = f"Calls waiting: {webhook['waiting']}; given up: {webhook['given_up']}."
        yield f"The webhook failed: {webhook['fault']}. {calls}"

    if status["schedule_fault"]:
        yield f"Its schedule cannot start the run that is due. {status['schedule_fault']}"
    elif status["next_run_at"]:
        next_run = _next_run(status, status["next_run_at"])
        yield next_run if status["has_scheduler"] else f"{next_run} {NO_SCHEDULER}"


def _next_run(status: "Status", next_run_at: str) -> str:
    if status["cause"] == Cause.INTERRUPTED:
        return "Its schedule will resume this run."

    now = iso_time(time.time()) or ""
    if next_run_at > now:  # Such times sort as text.
        return f"The next run is at {next_run_at}."
    if status["state"] in ("running", "paused"):
        return "The next run is due, and follows this one."
    return "The next run is due."


def _activity(status: "Status") -> Iterator[str]:
    """What the run is busy with, what holds it back, and where its seeds have led."""
    if status["seconds_left"]:
        yield f"About {show_duration(status['seconds_left'])} left for the URLs found so far."

    backlog = status["backlog"]
    if backlog:
        waiting = f"hosts to fetch {backlog['fetch']:,}, pages to parse {backlog['parse']:,}"
        if backlog["render"]:
            waiting += f", to render {backlog['render']:,}"
        yield f"The cluster's backlog: {waiting}."

    if status["busiest_hosts"]:
        hosts = ", ".join(f"{host} ({pages:,})" for host, pages in status["busiest_hosts"].items())
        yield f"Busiest: {hosts}"
    for wait in status["waiting"]:
        yield f"Held by {describe_wait(wait)}."
    for seed, target in status["moved_seeds"].items():
        yield f"{seed} redirects to {target}, and the scope went with it."


def _given_up_sites(status: "Status") -> Iterator[str]:
    causes = status["blocked_sites"]
    note = status["note"] or ""
    # A dead outside link is a finding, and no sign that something is wrong with the crawl.
    asks_other_sites = not _OPTIONS_THAT_LEAVE_THE_SITE.isdisjoint(status["options"])
    is_routine = asks_other_sites and status["state"] in ("complete", "limited")

    for number, (origin, cause) in enumerate(causes.items()):
        if is_routine and number == _ROUTINE_SITES_SHOWN:
            yield "So were more, which the report of broken links names."
            break
        if not note.startswith(f"{origin} "):  # Or the heading has said it.
            yield f"{origin} was given up: {cause}."

    if not is_routine and any("could not be reached" in cause for cause in causes.values()):
        yield "Check the URL, that the site is up, and your network or proxy."


def _advice(status: "Status") -> Iterator[str]:
    has_only_404s = status["statuses"].keys() == {"404"}
    if status["state"] == "blocked" and status["run"] == 1 and has_only_404s:
        yield "A crawl keeps its seeds. If this one was mistyped, give the right one with --sync-seeds."
    if "wall" in status["failed"]:
        yield "A wall is taken as a refusal. Ask the site's owner, or give --cookies from your own sign-in."
    for pattern in status["traps"]:
        yield f"Parked as a trap: {pattern}"
    if status["dedup"] == "bloom":
        yield "With --dedup bloom, about one URL in ten million may be missed."


def percent(share: float) -> str:
    """A share as a percentage that is never rounded to 0% or 100%."""
    if share not in (0, 1):
        share = min(max(share, 0.01), 0.99)
    return f"{share:.0%}"
