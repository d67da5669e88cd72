"""Which options are secrets, how they are shown, and how `env:NAME` is read."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from crawler.core.errors import UsageError
from crawler.core.options import Options
from crawler.core.settings import without_password

MASK = "***"
_ENV_REFERENCE = re.compile(r"env:(\w+)")
# Any other header may carry a secret.
_HARMLESS_HEADER = re.compile(r"(?i)(accept(-\w+)?|cache-control|dnt|from|pragma|referer|user-agent):")
_DESCRIBING_HEADER = re.compile(r"(?i)(content-(encoding|language|type)|origin|x-requested-with):")


def is_secret_header(line: str) -> bool:
    return not _HARMLESS_HEADER.match(line)


def is_secret_in_request(line: str) -> bool:
    """Likewise for the header of a hook's request, which may also describe its body or a script."""
    return is_secret_header(line) and not _DESCRIBING_HEADER.match(line)


def signed_in(options: Options) -> bool:
    """Whether a crawl with these options sends credentials of any kind."""
    if options.auth or options.cookies or options.login_hook:
        return True
    return any(is_secret_header(line) for line in options.header)


def masked(options: Mapping[str, Any]) -> dict[str, Any]:
    """Stored options as they may be shown or logged."""
    shown = dict(options)
    for name in ("auth", "webhook_secret"):
        if shown.get(name):
            shown[name] = _mask(shown[name])
    if shown.get("webhook"):
        shown["webhook"] = _mask_webhook(shown["webhook"])
    if shown.get("proxy"):
        shown["proxy"] = _mask_proxy(shown["proxy"])
    if shown.get("header"):
        shown["header"] = [_mask_header(line) for line in shown["header"]]
    return shown


def is_masked(header: str) -> bool:
    """Whether a header's line is one that `masked` gives in place of a secret."""
    return header.endswith(f": {MASK}")


def with_kept_headers(lines: Iterable[str], stored: Iterable[str]) -> list[str]:
    """Put back the stored headers for which some of these lines stand in their masked form."""
    unused = list(stored)
    restored = []
    for line in lines:
        original = next((header for header in unused if _mask_header(header) == line), None)
        if original:
            unused.remove(original)
        restored.append(original or line)
    return restored


def without_secrets(options: Mapping[str, Any]) -> dict[str, Any]:
    """Turn each secret into an `env:` value, so that a rebuilt crawl asks for it rather than going on signed out."""
    safe = masked(options)
    for name in ("auth", "proxy", "webhook", "webhook_secret"):
        if safe.get(name) != options.get(name):
            safe[name] = f"env:CRAWLER_{name.upper()}"
    if safe.get("header"):
        safe["header"] = [_header_from_env(line) for line in safe["header"]]
    return safe


def reveal(value: str) -> str:
    """The value itself, or for `env:NAME` that variable of this process."""
    reference = _ENV_REFERENCE.fullmatch(value)
    if not reference:
        return value

    variable = reference[1]
    secret = os.environ.get(variable, "").strip()
    if not secret:
        raise UsageError(f"the variable {variable} is not set where the worker runs")
    if "\r" in secret or "\n" in secret:
        raise UsageError(f"the variable {variable} holds a line break")
    return secret


def _mask(value: str) -> str:
    return value if _ENV_REFERENCE.fullmatch(value) else MASK


def _mask_header(line: str) -> str:
    if not is_secret_header(line):
        return line
    name, _, value = line.partition(": ")
    return f"{name}: {_mask(value)}"


def _mask_webhook(url: str) -> str:
    """Keep only the scheme and host, because many services put the secret in the path."""
    return re.sub(r"(://)(?:[^/]*@)?([^/?#]+).*", rf"\1\2/{MASK}", url)


def _mask_proxy(url: str) -> str:
    """Hide the password, or a user with no password, which is often a token."""
    return re.sub(r"^((?>[\w+.-]+://)?+)[^/:]+@", rf"\1{MASK}@", without_password(url))


def _header_from_env(masked_line: str) -> str:
    name, _, value = masked_line.partition(": ")
    if value != MASK:
        return masked_line
    suffix = re.sub(r"\W", "_", name.upper())
    return f"{name}: env:CRAWLER_HEADER_{suffix}"
