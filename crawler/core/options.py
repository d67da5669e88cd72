"""The one definition of each crawl option. Flags, config keys and Python arguments all come from it."""

import difflib
import re
from collections.abc import Iterable, Mapping
from datetime import timedelta
from pathlib import PurePath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from crawler import __version__
from crawler.core.errors import UsageError
from crawler.core.quantities import parse_duration, parse_size

AGENT_TOKEN = "crawler-cluster"
BUDGETS = ("max_pages", "max_time", "max_bytes")  # These belong to a run, and are not stored with the crawl.
_YEAR = 366 * 86400


def _duration(value: object) -> object:
    if isinstance(value, timedelta):
        return value.total_seconds()
    return parse_duration(value) if isinstance(value, str) else value


def _line(text: str) -> str:
    if re.search(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]", text):
        raise ValueError("it holds a line break or another control character")
    return text


def _pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"{text!r} is not a regular expression ({error})") from None
    return text


def _header(text: str) -> str:
    if not (match := re.match(r"\s*([\w!#$%&'*+.^`|~-]+)\s*:(.*)", text, re.ASCII)):
        raise ValueError("a header is written as 'Name: value'")
    return f"{match[1]}: {match[2].strip()}"


def _auth(text: str) -> str:
    if ":" not in text:
        raise ValueError("write it as USER:PASSWORD or env:NAME")
    return text


def _rate(rate: float) -> float:
    if 0 < rate < 1e-6:
        raise ValueError("it should be 0 for no limit, or at least 0.000001")
    return rate


def _proxy(text: str) -> str:
    if not re.fullmatch(r"env:\w+|((https?|socks[45]|socks4a|socks5h)://)?[^/\s]+/?", text):
        raise ValueError("write it as http://HOST:PORT, socks5://HOST:PORT or env:NAME")
    return text


_Many = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Line = Annotated[
    str, BeforeValidator(lambda value: str(value) if isinstance(value, PurePath) else value), AfterValidator(_line)
]
Lines = Annotated[tuple[Line, ...], _Many]
Patterns = Annotated[tuple[Annotated[Line, AfterValidator(_pattern)], ...], _Many]
Headers = Annotated[
    tuple[Annotated[Line, AfterValidator(_header)], ...],
    _Many,
    BeforeValidator(lambda value: [f"{k}: {v}" for k, v in value.items()] if isinstance(value, Mapping) else value),
]
Duration = Annotated[float, Field(gt=0, le=_YEAR), BeforeValidator(_duration)]
Size = Annotated[
    int, Field(gt=0, lt=2**62), BeforeValidator(lambda value: parse_size(value) if isinstance(value, str) else value)
]
Rate = Annotated[float, AfterValidator(_rate)]
Count = Annotated[int, Field(gt=0, lt=2**31)]


def _option(default: object, group: str, metavar: str, help: str, **limits: Any) -> Any:
    return Field(default, description=help, json_schema_extra={"group": group, "metavar": metavar}, **limits)


class Options(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    scope: Literal["site", "prefix", "domain", "any"] = _option(
        "site", "Scope", "site|prefix|domain|any", "Follow links within a seed's site, folder or domain, or anywhere."
    )
    include: Patterns = _option((), "Scope", "RE", "Follow only URLs that match one of these.")
    exclude: Patterns = _option((), "Scope", "RE", "Skip URLs that match any of these.")
    max_depth: int | None = _option(None, "Scope", "N", "Most clicks from a seed.", ge=0, le=10**6)
    max_host_pages: Count | None = _option(None, "Scope", "N", "Most pages from each host in a run.")
    sitemaps: bool = _option(True, "Scope", "", "Queue the URLs in the site's sitemaps.")
    pdf: bool = _option(False, "Scope", "", "Fetch PDFs too, and read their text.")
    ignore_param: Lines = _option((), "Scope", "NAME", "A query parameter that makes no new page; * is a wildcard.")
    keep_param: Lines = _option((), "Scope", "NAME", "A parameter to keep though it looks like tracking.")
    traps: bool = _option(True, "Scope", "", "Park URL patterns that have stopped yielding new content.")
    allow_trap: Lines = _option((), "Scope", "PATTERN", "A pattern, as the summary names it, never to park.")

    max_pages: Count | None = _option(None, "Budgets", "N", "End the run after this many done and failed URLs.")
    max_time: Duration | None = _option(None, "Budgets", "TIME", "End the run after this long, such as 10m.")
    max_bytes: Size | None = _option(None, "Budgets", "SIZE", "End the run after downloading this much, such as 2GB.")

    rate: Rate = _option(10, "Politeness", "R", "Requests a second to each host; 0 for no limit.", ge=0)
    host_concurrency: int = _option(2, "Politeness", "N", "Requests at once to each host.", ge=1, le=1000)
    global_rate: Rate = _option(0, "Politeness", "R", "Requests a second in all; 0 for no limit.", ge=0)
    global_burst: Count = _option(1, "Politeness", "N", "Requests that the global rate lets through at once.")
    concurrency: int = _option(256, "Politeness", "N", "Requests at once in each fetch process.", ge=1, le=10000)
    robots: bool = _option(True, "Politeness", "", "Obey robots.txt and nofollow. Turn off for your own site only.")
    cooldown: Duration = _option(60, "Politeness", "TIME", "First rest for a failing host; it doubles up to 8 times.")
    give_up_after: Duration | None = _option(
        None, "Politeness", "TIME", "Give up a host that fails this long: 30m on one machine, 1d on a cluster."
    )

    timeout: Duration = _option(30, "Requests", "TIME", "Time for a whole request.")
    retries: int = _option(3, "Requests", "N", "Retries after a 5xx, a 429 or no answer.", ge=0, le=100)
    max_redirects: int = _option(10, "Requests", "N", "Most redirects in a chain.", ge=0, le=100)
    max_page_size: Size = _option(10**7, "Requests", "SIZE", "Largest page, after decompression too.")
    max_pdf_size: Size = _option(5 * 10**7, "Requests", "SIZE", "Largest PDF.")
    user_agent: Line = _option(f"{AGENT_TOKEN}/{__version__}", "Requests", "UA", "The User-Agent header.")
    proxy: Annotated[Line, AfterValidator(_proxy)] | None = _option(
        None, "Requests", "URL", "A proxy, in place of http_proxy and https_proxy."
    )
    verify_tls: bool = _option(True, "Requests", "", "Check HTTPS certificates.")
    ca_file: Line | None = _option(None, "Requests", "FILE", "Trust these certificates (PEM), not the public ones.")
    allow_private: bool = _option(False, "Requests", "", "Let sites lead to private and loopback addresses.")
    private_seeds: bool = _option(True, "Requests", "", "Let the seeds themselves be at such addresses.")

    header: Headers = _option((), "Signing in", "'NAME: VALUE'", "An extra header. The value may be env:NAME.")
    auth: Annotated[Line, AfterValidator(_auth)] | None = _option(
        None, "Signing in", "USER:PASSWORD", "Basic authentication, or env:NAME."
    )
    cookies: Line | None = _option(None, "Signing in", "FILE", "A cookies.txt, read when the crawl is submitted.")

    dedup: Literal["exact", "bloom"] = _option(
        "exact", "Storage", "exact|bloom", "A cluster's seen filter. bloom is smaller but may miss a URL."
    )
    keep_bodies: bool = _option(True, "Storage", "", "Keep responses once parsed. rebuild and reparse need them.")

    index: bool = _option(True, "Search", "", "Keep a search index. Turning it off removes the index.")
    public: bool | None = _option(
        None, "Search", "", "Let anyone search it on the server. It is on unless the crawl has used credentials."
    )


def is_switch(name: str) -> bool:
    return Options.model_fields[name].annotation in (bool, bool | None)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def unknown_option(name: str, known: Iterable[str]) -> str:
    plain = name.lower().replace("-", "_")
    if plain.startswith("no_") and plain[3:] in Options.model_fields:
        return f"There is no option {name!r}. Set {plain[3:]!r} to false."
    nearest = difflib.get_close_matches(plain, list(known), n=1, cutoff=0.5)
    hint = f"Did you mean {nearest[0]!r}?" if nearest else "`crawler crawl --help` lists them."
    return f"There is no option {name!r}. {hint}"


def check(given: Mapping[str, object]) -> dict[str, Any]:
    """The given options in their stored form. An error never quotes a value that may be a secret."""
    for name, value in given.items():
        if name not in Options.model_fields:
            raise UsageError(unknown_option(name, Options.model_fields))
        if isinstance(value, bool) and not is_switch(name):
            raise UsageError(f"Bad {flag(name)}: it takes a value, not true or false.")
    try:
        return Options.model_validate(given).model_dump(mode="json", exclude_unset=True)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise UsageError(f"Bad {flag(str(first['loc'][0]))}: {cause}.") from None
