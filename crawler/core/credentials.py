"""Which options are secrets, how they are shown, and how `env:NAME` is read."""

import os
import re
from collections.abc import Mapping
from typing import Any

from crawler.core.errors import UsageError
from crawler.core.options import Options
from crawler.core.settings import without_password

# Any other header may carry a secret.
_HARMLESS = re.compile(r"(?i)(accept(-\w+)?|cache-control|dnt|from|pragma|referer|user-agent):")


def is_secret_header(line: str) -> bool:
    return not _HARMLESS.match(line)


def signed_in(options: Options) -> bool:
    return bool(options.auth or options.cookies or options.login_hook or any(map(is_secret_header, options.header)))


def masked(options: Mapping[str, Any]) -> dict[str, Any]:
    """Stored options as they may be shown or logged."""

    def hide(value: str) -> str:
        return value if re.fullmatch(r"env:\w+", value) else "***"

    def hide_header(line: str) -> str:
        name, _, value = line.partition(": ")
        return f"{name}: {hide(value)}" if is_secret_header(line) else line

    shown = dict(options)
    for name in ("auth", "webhook_secret"):
        if shown.get(name):
            shown[name] = hide(shown[name])
    if shown.get("webhook"):  # Many services keep the secret in the path.
        shown["webhook"] = re.sub(r"(://)(?:[^/]*@)?([^/?#]+).*", r"\1\2/***", shown["webhook"])
    if shown.get("proxy"):  # A user with no password is often a token.
        shown["proxy"] = re.sub(r"^((?>[\w+.-]+://)?+)[^/:]+@", r"\1***@", without_password(shown["proxy"]))
    if shown.get("header"):
        shown["header"] = [hide_header(line) for line in shown["header"]]
    return shown


def without_secrets(options: Mapping[str, Any]) -> dict[str, Any]:
    """Each secret becomes an `env:` value, so that a rebuilt crawl asks for it rather than going on signed out."""
    kept = masked(options)
    for name in ("auth", "proxy", "webhook", "webhook_secret"):
        if kept.get(name) != options.get(name):
            kept[name] = f"env:CRAWLER_{name.upper()}"
    for at, line in enumerate(kept.get("header", ())):
        name, _, value = line.partition(": ")
        if value == "***":
            kept["header"][at] = f"{name}: env:CRAWLER_HEADER_" + re.sub(r"\W", "_", name.upper())
    return kept


def reveal(value: str) -> str:
    """The value itself, or for `env:NAME` that variable of this process."""
    if not (match := re.fullmatch(r"env:(\w+)", value)):
        return value
    if not (found := os.environ.get(match[1], "").strip()):
        raise UsageError(f"the variable {match[1]} is not set where the worker runs")
    if re.search(r"[\r\n]", found):
        raise UsageError(f"the variable {match[1]} holds a line break")
    return found
