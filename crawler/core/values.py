"""The kinds of value that options take, each with its check."""

import re
from collections.abc import Mapping, Sequence
from datetime import time, timedelta
from pathlib import PurePath
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field

from crawler.core.extracts import KINDS
from crawler.core.quantities import AmbiguousDurationError, parse_duration, parse_size

_YEAR = 366 * 86400
_PERIODS = {"hourly": "1h", "daily": "1d", "weekly": "7d", "monthly": "30d"}


def _duration(value: object) -> object:
    if isinstance(value, timedelta):
        return value.total_seconds()
    return parse_duration(value) if isinstance(value, str) else value


def _short_duration(value: object) -> object:
    """Pydantic would give the limit in seconds."""
    seconds = _duration(value)
    if isinstance(seconds, int | float) and seconds > _YEAR:
        raise ValueError("it should be a year at most")
    return seconds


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


def _period(value: object) -> object:
    word = value.strip().lower() if isinstance(value, str) else None
    try:
        seconds = word if word == "auto" else _duration(_PERIODS.get(word or "", value))
    except AmbiguousDurationError:
        raise
    except ValueError as error:
        raise ValueError(f"{error}, nor one of {', '.join(_PERIODS)} and auto") from None
    if word != "auto" and not (isinstance(seconds, int | float) and 1 <= seconds <= _YEAR):
        raise ValueError("it should be from a second to a year")
    return seconds


def _time_of_day(value: object) -> str:
    found = re.fullmatch(r"(\d\d?):(\d\d)(?::00)?(?:\s+([\w/+-]+))?", str(value).strip(), re.ASCII)
    if not found or not isinstance(value, str | time) or int(found[1]) > 23 or int(found[2]) > 59:
        raise ValueError("write it as 02:00, which is UTC, or with a zone as '02:00 Europe/Berlin'")
    try:
        zone = ZoneInfo(found[3]).key if found[3] and found[3].upper() != "UTC" else ""
    except (LookupError, ValueError, OSError):
        raise ValueError(f"{found[3]!r} is not a time zone such as Europe/Berlin") from None
    return f"{int(found[1]):02}:{found[2]} {zone}".strip()


def _field(text: str) -> str:
    if not (found := re.fullmatch(r"\s*([\w-]{1,60})\s*=\s*(\S.*)", text)):
        raise ValueError("write it as NAME=SELECTOR, such as price=.price")
    return f"{found[1]}={found[2].strip()}"


def _webhook(text: str) -> str:
    if not re.fullmatch(r"env:\w+|https?://[^/\s]+(/\S*)?", text):
        raise ValueError("write it as https://HOST/PATH or env:NAME")
    return text


def _hook(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+(:[\w.]+)?", text):
        raise ValueError("write it as MODULE:FUNCTION, FILE.py:FUNCTION, or the name of an entry point")
    return text


def kinds_of(value: object, known: Sequence[str]) -> list[str]:
    """From a list, or from words with commas between them. Their order makes no difference."""
    words = [value] if isinstance(value, str) else value
    if not isinstance(words, list | tuple | set) or not all(isinstance(each, str) for each in words):
        raise ValueError(f"it should be one or more of {', '.join(known)}")
    given = " ".join(words).replace(",", " ").lower().split()
    for word in (word for word in given if word not in known):
        raise ValueError(f"there is no kind {word!r}. Choose from {', '.join(known)}")
    return [kind for kind in known if kind in given]


def _pairs(joiner: str) -> BeforeValidator:
    def joined(value: object) -> object:
        if not isinstance(value, Mapping):
            return value
        if not all(isinstance(each, str | int | float) for each in value.values()):
            raise ValueError("each of its values should be text")
        return [f"{name}{joiner}{each}" for name, each in value.items()]

    return BeforeValidator(joined)


_Many = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Line = Annotated[
    str, BeforeValidator(lambda value: str(value) if isinstance(value, PurePath) else value), AfterValidator(_line)
]
Lines = Annotated[tuple[Line, ...], _Many]
Patterns = Annotated[tuple[Annotated[Line, AfterValidator(_pattern)], ...], _Many]
Headers = Annotated[tuple[Annotated[Line, AfterValidator(_header)], ...], _Many, _pairs(": ")]
Duration = Annotated[float, Field(gt=0, le=_YEAR), BeforeValidator(_short_duration)]
Size = Annotated[
    int, Field(gt=0, lt=2**62), BeforeValidator(lambda value: parse_size(value) if isinstance(value, str) else value)
]
Rate = Annotated[float, AfterValidator(_rate)]
Count = Annotated[int, Field(gt=0, lt=2**31)]
Auth = Annotated[Line, AfterValidator(_auth)]
Proxy = Annotated[Line, AfterValidator(_proxy)]
Webhook = Annotated[Line, AfterValidator(_webhook)]
Hook = Annotated[Line, AfterValidator(_hook)]
Kinds = Annotated[tuple[str, ...], BeforeValidator(lambda value: kinds_of(value, KINDS))]
Fields = Annotated[tuple[Annotated[Line, AfterValidator(_field)], ...], _Many, _pairs("=")]
Period = Annotated[float | Literal["auto"], BeforeValidator(_period)]
TimeOfDay = Annotated[str, BeforeValidator(_time_of_day)]


def option(default: object, group: str, metavar: str, help: str, **limits: Any) -> Any:
    return Field(default, description=help, json_schema_extra={"group": group, "metavar": metavar}, **limits)
