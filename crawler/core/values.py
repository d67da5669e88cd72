"""The kinds of value that options take, each with its check."""

import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import time, timedelta
from pathlib import PurePath
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field

from crawler.core.extracts import KINDS
from crawler.core.priorities import parse_priority
from crawler.core.quantities import AmbiguousDurationError, parse_duration, parse_size
from crawler.core.tuning import COMMA, MOST_SYNONYM_GROUPS, parse_boost, parse_synonyms

_YEAR = 366 * 86400
_LOWEST_RATE = 0.000001
_NAMED_PERIODS = {"hourly": "1h", "daily": "1d", "weekly": "7d", "monthly": "30d"}
_TIME_OF_DAY = re.compile(r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::00)?(?:\s+(?P<zone>[\w/+-]+))?", re.ASCII)


def option(default: object, group: str, metavar: str, help: str, **limits: Any) -> Any:
    """Define an option. `group` is its heading in the help, and `limits` are pydantic's, such as `ge`."""
    return Field(default, description=help, json_schema_extra={"group": group, "metavar": metavar}, **limits)


def kinds_of(value: object, known: Sequence[str]) -> list[str]:
    """Read kinds from a list, or from words with commas between them. They come back in the order of `known`."""
    items = _to_list(value)
    if not isinstance(items, list | tuple | set) or not all(isinstance(item, str) for item in items):
        raise ValueError(f"it should be one or more of {', '.join(known)}")

    words = " ".join(items).replace(",", " ").lower().split()
    unknown = [word for word in words if word not in known]
    if unknown:
        raise ValueError(f"there is no kind {unknown[0]!r}. Choose from {', '.join(known)}")
    return [kind for kind in known if kind in words]


# Conversions, which run before pydantic checks a value's type.


def _to_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _path_to_text(value: object) -> object:
    return str(value) if isinstance(value, PurePath) else value


def _to_size(value: object) -> object:
    return parse_size(value) if isinstance(value, str) else value


def _to_seconds(value: object) -> object:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, str):
        return parse_duration(value)
    return value


def _to_duration(value: object) -> object:
    seconds = _to_seconds(value)
    if isinstance(seconds, int | float) and seconds > _YEAR:  # Pydantic's message would give the limit in seconds.
        raise ValueError("it should be a year at most")
    return seconds


def _to_period(value: object) -> object:
    if isinstance(value, str):
        word = value.strip().lower()
        if word == "auto":
            return word
        value = _NAMED_PERIODS.get(word, value)

    try:
        seconds = _to_seconds(value)
    except AmbiguousDurationError:
        raise
    except ValueError as error:
        raise ValueError(f"{error}, nor one of {', '.join(_NAMED_PERIODS)} and auto") from None
    if not isinstance(seconds, int | float) or not 1 <= seconds <= _YEAR:
        raise ValueError("it should be from a second to a year")
    return seconds


def _to_time_of_day(value: object) -> str:
    match = _TIME_OF_DAY.fullmatch(str(value).strip()) if isinstance(value, str | time) else None
    if not match or int(match["hour"]) > 23 or int(match["minute"]) > 59:
        raise ValueError("write it as 02:00, which is UTC, or with a zone as '02:00 Europe/Berlin'")

    clock = f"{int(match['hour']):02}:{match['minute']}"
    zone = match["zone"]
    if not zone or zone.upper() == "UTC":
        return clock
    try:
        return f"{clock} {ZoneInfo(zone).key}"
    except (LookupError, ValueError, OSError):
        raise ValueError(f"{zone!r} is not a time zone such as Europe/Berlin") from None


def _to_extract_kinds(value: object) -> list[str]:
    return kinds_of(value, KINDS)


def _to_numbered_patterns(value: object) -> object:
    if not isinstance(value, Mapping):
        return _to_list(value)
    if not all(isinstance(pattern, str) for pattern in value):
        raise ValueError("each of its keys should be a regular expression as text")
    return [f"{pattern}={number}" for pattern, number in value.items()]


def _to_synonym_group(value: object) -> object:
    if isinstance(value, str):
        return value
    if not isinstance(value, list | tuple) or not all(type(term) in (str, int) for term in value):
        raise ValueError("a group should be text such as 'k8s, kubernetes', or a list of words")
    for term in map(str, value):
        if COMMA.search(term):
            raise ValueError(f"{term!r} is one term of a list, so it should hold no comma")
    return ", ".join(map(str, value))


def _to_synonym_groups(value: object) -> object:
    if isinstance(value, Mapping) or not isinstance(value, Iterable):
        raise ValueError("it should be a list of groups, such as ['k8s, kubernetes', 'db, database']")
    groups = [value] if isinstance(value, str) else list(value)
    if len(groups) > MOST_SYNONYM_GROUPS:
        raise ValueError(f"there may be {MOST_SYNONYM_GROUPS:,} groups at most")
    return groups


def _mapping_to_lines(separator: str) -> BeforeValidator:
    """Let a mapping stand for a list of names and values with `separator` between them."""

    def convert(value: object) -> object:
        if not isinstance(value, Mapping):
            return value
        if not all(isinstance(item, str | int | float) for item in value.values()):
            raise ValueError("each of its values should be text")
        return [f"{name}{separator}{item}" for name, item in value.items()]

    return BeforeValidator(convert)


# Checks, which run once a value has the right type. Each gives the form that is stored.


def _check_line(text: str) -> str:
    if re.search(r"[\x00-\x08\x0a-\x1f\x7f\ud800-\udfff]", text):
        raise ValueError("it holds a line break or another control character")
    return text


def _check_pattern(text: str) -> str:
    try:
        re.compile(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"{text!r} is not a regular expression ({error})") from None
    return text


def _check_priority(text: str) -> str:
    pattern, number = parse_priority(text)
    return f"{_check_pattern(pattern)}={number}"


def _check_boost(text: str) -> str:
    pattern, factor = parse_boost(text)
    return f"{_check_pattern(pattern)}={factor:g}"


def _check_synonyms(text: str) -> str:
    return ", ".join(parse_synonyms(text))


def _check_header(text: str) -> str:
    match = re.match(r"\s*([\w!#$%&'*+.^`|~-]+)\s*:(.*)", text, re.ASCII)
    if not match:
        raise ValueError("a header is written as 'Name: value'")
    name, value = match.groups()
    return f"{name}: {value.strip()}"


def _check_field(text: str) -> str:
    match = re.fullmatch(r"\s*([\w-]{1,60}(?:\[\])?)\s*=\s*(\S.*)", text)
    if not match:
        raise ValueError("write it as NAME=SELECTOR, such as price=.price, or sizes[]=.size for a list")
    name, selector = match.groups()
    return f"{name}={selector.strip()}"


def _check_auth(text: str) -> str:
    if ":" not in text:
        raise ValueError("write it as USER:PASSWORD or env:NAME")
    return text


def _check_rate(rate: float) -> float:
    if 0 < rate < _LOWEST_RATE:
        raise ValueError(f"it should be 0 for no limit, or at least {_LOWEST_RATE:f}")
    return rate


def _check_proxy(text: str) -> str:
    if not re.fullmatch(r"env:\w+|((https?|socks[45]|socks4a|socks5h)://)?[^/\s]+/?", text):
        raise ValueError("write it as http://HOST:PORT, socks5://HOST:PORT or env:NAME")
    return text


def _check_webhook(text: str) -> str:
    if not re.fullmatch(r"env:\w+|https?://[^/\s]+(/\S*)?", text):
        raise ValueError("write it as https://HOST/PATH or env:NAME")
    return text


def _check_hook(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+(:[\w.]+)?", text):
        raise ValueError("write it as MODULE:FUNCTION, FILE.py:FUNCTION, or the name of an entry point")
    return text


# Numbers and times.
Count = Annotated[int, Field(gt=0, lt=2**31)]
Size = Annotated[int, Field(gt=0, lt=2**62), BeforeValidator(_to_size)]
Rate = Annotated[float, AfterValidator(_check_rate)]
Duration = Annotated[float, Field(gt=0, le=_YEAR), BeforeValidator(_to_duration)]
Period = Annotated[float | Literal["auto"], BeforeValidator(_to_period)]
TimeOfDay = Annotated[str, BeforeValidator(_to_time_of_day)]

# Single lines of text.
Line = Annotated[str, BeforeValidator(_path_to_text), AfterValidator(_check_line)]
Auth = Annotated[Line, AfterValidator(_check_auth)]
Proxy = Annotated[Line, AfterValidator(_check_proxy)]
Webhook = Annotated[Line, AfterValidator(_check_webhook)]
Hook = Annotated[Line, AfterValidator(_check_hook)]
_Pattern = Annotated[Line, AfterValidator(_check_pattern)]
_Priority = Annotated[Line, AfterValidator(_check_priority)]
_Boost = Annotated[Line, AfterValidator(_check_boost)]
_SynonymGroup = Annotated[Line, BeforeValidator(_to_synonym_group), AfterValidator(_check_synonyms)]
_Header = Annotated[Line, AfterValidator(_check_header)]
_Field = Annotated[Line, AfterValidator(_check_field)]

# Lists, for which a single value may stand.
Lines = Annotated[tuple[Line, ...], BeforeValidator(_to_list)]
Patterns = Annotated[tuple[_Pattern, ...], BeforeValidator(_to_list)]
Priorities = Annotated[tuple[_Priority, ...], BeforeValidator(_to_numbered_patterns)]
Factors = Annotated[tuple[_Boost, ...], BeforeValidator(_to_numbered_patterns)]
Synonyms = Annotated[tuple[_SynonymGroup, ...], BeforeValidator(_to_synonym_groups)]
Headers = Annotated[tuple[_Header, ...], BeforeValidator(_to_list), _mapping_to_lines(": ")]
Fields = Annotated[tuple[_Field, ...], BeforeValidator(_to_list), _mapping_to_lines("=")]
Kinds = Annotated[tuple[str, ...], BeforeValidator(_to_extract_kinds)]
