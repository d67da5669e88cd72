"""Statuses and explanations in words."""

import shlex
import shutil
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crawler.core.notes import Cause
from crawler.core.quantities import show_duration, show_size
from crawler.core.times import iso_time

if TYPE_CHECKING:
    from crawler.api.status import IndexStatus, Status
    from crawler.api.why import Explanation
    from crawler.core.results import Change
    from crawler.features.watches.api import WatchStatus

NO_SCHEDULER = "Nothing is running that would start it: leave `crawler serve` or a Celery worker up."


def as_flags(options: dict[str, Any]) -> str:
    from crawler.core.options import flag

    words = []
    for name, value in options.items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
        else:
            for each in value if isinstance(value, list) else [value]:
                words += [flag(name), f"{each:.10g}" if isinstance(each, float) else str(each)]
    return shlex.join(words)


def progress_line(status: "Status", rate: float) -> str:
    counts = status["counts"]
    line = (
        f"{status['discovered']:,} discovered, {counts['queued']:,} queued, {counts['fetching'] + counts['fetched']:,} "
        f"fetching, {counts['done']:,} done, {counts['failed']:,} failed, {rate:,.{int(rate < 100)}f} pages/s"
    )
    return f"{line}, held by {_waits(status)[0]}" if status["waiting"] else line


def summary(status: "Status") -> list[str]:
    from crawler.engine.workers import worker_hint

    counts = status["counts"]
    lines = [f"{status['name']}: {status['state']} (run {status['run']}). {status['note'] or ''}".rstrip()]
    for word, count, parts in (
        ("done", counts["done"], {f"HTTP {code}": count for code, count in status["statuses"].items()}),
        ("failed", counts["failed"], status["failed"]),
        ("skipped", counts["skipped"], status["skipped"]),
        ("fetching", counts["fetching"] + counts["fetched"], {}),
        ("queued", counts["queued"], {}),
    ):
        if count or word == "done":
            detail = ", ".join(f"{label}: {count:,}" for label, count in parts.items())
            lines.append(f"  {word:<9}{count:>9,}  {detail}".rstrip())
    stored = show_size(status["stored_bytes"])
    speed = f"{status['pages_per_second']:,.1f} pages/s"
    lines.append(f"  {show_size(status['bytes'])} in {show_duration(status['seconds'])}, {speed}, {stored} stored")
    lines += [f"  {line}" for line in (*_freshness(status), *extraction(status))]
    if index := status["index"]:
        lines.append(f"  {index_line(index)}")
    if status["seconds_left"]:
        lines.append(f"  About {show_duration(status['seconds_left'])} left for the URLs found so far.")
    if backlog := status["backlog"]:
        waiting = f"hosts to fetch {backlog['fetch']:,}, pages to parse {backlog['parse']:,}"
        lines.append(
            f"  The cluster's backlog: {waiting}" + f", to render {backlog['render']:,}" * bool(backlog["render"]) + "."
        )
    if busiest := status["busiest_hosts"]:
        lines.append("  Busiest: " + ", ".join(f"{host} ({pages:,})" for host, pages in busiest.items()))
    lines += [f"  Held by {wait}." for wait in _waits(status)]
    lines += [f"  {seed} redirects to {to}, and the scope went with it." for seed, to in status["moved_seeds"].items()]
    # A dead outside link is a finding, and no sign that something is wrong with the crawl.
    is_checking = status["options"].keys() & {"check_external", "check_files", "assets"}
    is_routine = is_checking and status["state"] in ("complete", "limited")
    for number, (origin, cause) in enumerate(status["blocked_sites"].items()):
        if is_routine and number == 3:
            lines.append("  So were more, which the report of broken links names.")
            break
        if not (status["note"] or "").startswith(f"{origin} "):
            lines.append(f"  {origin} was given up: {cause}.")
    if not is_routine and any("could not be reached" in cause for cause in status["blocked_sites"].values()):
        lines.append("  Check the URL, that the site is up, and your network or proxy.")
    if status["state"] == "blocked" and status["run"] == 1 and status["statuses"].keys() == {"404"}:
        lines.append(
            "  A crawl keeps its seeds. If this one was mistyped, `crawler delete` the crawl before you go on."
        )
    if "wall" in status["failed"]:
        lines.append("  A wall is taken as a refusal. Ask the site's owner, or give --cookies from your own sign-in.")
    lines += [f"  Parked as a trap: {pattern}" for pattern in status["traps"]]
    if status["dedup"] == "bloom":
        lines.append("  With --dedup bloom, about one URL in ten million may be missed.")
    return lines + [worker_hint(queue) for queue in status["missing_workers"]]


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def extraction(status: "Status") -> list[str]:
    lines, good = [], status["statuses"].get("200", 0)
    if rates := status["fill_rates"]:
        lines.append("Fields filled: " + ", ".join(f"{name} {_percent(rate)}" for name, rate in rates.items()))
    if status["rendered"]:
        lines.append(f"{plural(status['rendered'], 'page')} rendered in a browser")
    if status["options"].get("render", "never") == "never" and status["thin"] * 2 > good:
        lines.append("Its pages look like empty shells for scripts to fill. Try --render auto.")
    if errors := status["page_errors"]:
        lines.append(
            f"A hook, an extractor or the browser failed on {plural(errors, 'page')}. See `error` in the export."
        )
    if status["commonest_error"]:
        lines.append(f"The commonest fault: {status['commonest_error']}")
    if (sink := status["sink"]) and sink["fault"]:
        lines.append(f"The sink hook failed: {sink['fault']}.")
        lines.append("It will be given those pages again: mend it, and run `crawler crawl` or `crawler reparse`.")
    return lines


def _percent(share: float) -> str:
    """Neither all nor none, unless it is."""
    return f"{share if share in (0, 1) else min(max(share, 0.01), 0.99):.0%}"


def _freshness(status: "Status") -> list[str]:
    lines = [f"{status['not_due']:,} of those were not due, and were not asked for."] * bool(status["not_due"])
    if status["run"] > 1:
        lines.append(", ".join(f"{count:,} {kind}" for kind, count in status["changes"].items()))
    if held := status["held_removals"]:
        lines.append(f"The removal of {plural(held, 'page')} is held. They keep their text, and can still be found.")
        lines.append("If the site comes back, nothing needs doing. If they are gone for good, run `crawler confirm`.")
    if (hook := status["webhook"]) and hook["fault"]:
        lines.append(
            f"The webhook failed: {hook['fault']}. Calls waiting: {hook['waiting']}; given up: {hook['given_up']}."
        )
    if status["schedule_fault"]:
        lines.append(f"Its schedule cannot start the run that is due. {status['schedule_fault']}")
    elif status["next_run_at"]:
        lines.append(_next_run(status) + f" {NO_SCHEDULER}" * (not status["has_scheduler"]))
    return lines


def _next_run(status: "Status") -> str:
    if status["cause"] == Cause.INTERRUPTED:
        return "Its schedule will resume this run."
    if (status["next_run_at"] or "") > (iso_time(time.time()) or ""):
        return f"The next run is at {status['next_run_at']}."
    is_live = status["state"] in ("running", "paused")
    return "The next run is due, and follows this one." if is_live else "The next run is due."


def change(found: "Change") -> list[str]:
    reason = f" ({found['reason']})" if found["reason"] else ""
    lines = [f"{found['kind']:<8}{found['watch'] or found['url']}{reason}"]
    lines += [f"  {name}: {each['old']!r} -> {each['new']!r}" for name, each in found["fields"].items()]
    return lines + [f"  {line}" for line in (found["diff"] or "").splitlines()]


def watch_table(watches: list["WatchStatus"]) -> list[str]:
    rows = [["NAME", "INTERVAL", "POLLS", "CHANGES", "NEXT", "NOTE"]]
    for each in watches:
        counts = [show_duration(each["interval"]), f"{each['polls']:,}", f"{each['changes']:,}"]
        note = f"failed {plural(each['failures'], 'time')}: {each['note']}" if each["failures"] else each["note"]
        rows.append([each["name"], *counts, each["next_at"] or "", note or ""])
    return _aligned(rows, range(1, 4))


def index_line(index: "IndexStatus") -> str:
    line = f"{plural(index['pages'], 'page')} in its {'public' if index['public'] else 'private'} index"
    if index["fault"]:
        return f"{line}, which is stuck: {index['fault']}"
    return line + ("" if index["up_to_date"] else " so far")


def next_commands(status: "Status", data: Path | None) -> list[str]:
    """Each runs as printed."""
    name, commands = status["name"], list[list[str]]()
    if status["counts"]["done"]:
        commands.append(["export", name, "--format", "jsonl", "-o", "pages.jsonl"])
    if (
        status["counts"]["failed"]
        or any(code >= "400" for code in status["statuses"])
        or status["options"].keys() & {"check_external", "check_files"}
    ):
        commands.append(["report", "broken", name])
    if status["index"] and status["index"]["pages"]:
        commands.append(["search", "WORDS", "--name", name])
    if status["run"] > 1 and any(status["changes"].values()):
        commands.append(["diff", name])
    if status["held_removals"]:
        commands.append(["confirm", name])
    if status["state"] == "running":
        commands.append(["status", name, "--watch"])
    elif status["state"] == "paused" or (status["counts"]["queued"] and status["state"] != "cancelled"):
        commands.append(["resume", name])
    if status["counts"]["failed"] and status["state"] != "running":
        commands.append(["retry", name])
    commands += [["release", pattern, "--name", name] for pattern in status["traps"][:3]]
    return ["Next:"] * bool(commands) + [f"  {command_line(words, data)}" for words in commands]


def command_line(words: list[str], data: Path | None) -> str:
    return shlex.join([_program(), *words, *(["--data", str(data)] if data else [])])


def _program() -> str:
    """How this program can be called again, which is by its path if it is not on PATH."""
    me, on_path = Path(sys.argv[0]), shutil.which("crawler")
    is_script = me.name == "crawler" and me.exists()
    return sys.argv[0] if is_script and not (on_path and me.samefile(on_path)) else "crawler"


def table(statuses: list["Status"]) -> list[str]:
    rows = [["NAME", "STATE", "RUN", "DONE", "FAILED", "QUEUED", "STARTED"]]
    for each in statuses:
        counts = [f"{each['counts'][word]:,}" for word in ("done", "failed", "queued")]
        rows.append([each["name"], each["state"], str(each["run"]), *counts, each["started_at"] or ""])
    return _aligned(rows, range(2, 6))


def _aligned(rows: list[list[str]], numbers: range) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join((cell.rjust if at in numbers else cell.ljust)(widths[at]) for at, cell in enumerate(row)).rstrip()
        for row in rows
    ]


def explanation(found: "Explanation") -> list[str]:
    state = f"{found['state'] or 'not known'}" + (f" ({found['reason']})" if found["reason"] else "")
    lines = [f"{found['url']} in {found['crawl']}: {state}"]
    path = found["path"] if len(found["path"]) <= 12 else [*found["path"][:5], "...", *found["path"][-5:]]
    attempts = [
        f"{each['at']} run {each['run']}: "
        + (f"{each['reason']}, {each['detail']}" if each["reason"] else f"HTTP {each['status']}")
        for each in found["attempts"]
    ]
    normalised = f"from {found['given']}: {', '.join(found['normalised'])}"
    for label, values in (
        ("Normalised", [normalised] if found["normalised"] else []),
        ("Because", [found["rule"]]),
        ("Redirects to", [found["redirect_to"]] if found["redirect_to"] else []),
        ("Changed by", [found["remedy"]] if found["remedy"] else []),
        ("Path", path),
        ("Attempts", attempts),
    ):
        lines += [f"  {'' if at else label:<14}{value}" for at, value in enumerate(values)]
    return lines


def _waits(status: "Status") -> list[str]:
    return [
        wait["reason"]
        + (f" at {wait['host']}" if wait["host"] else "")
        + (f", for {show_duration(wait['seconds'] or 0)} more" if (wait["seconds"] or 0) >= 1 else "")
        for wait in status["waiting"]
    ]
