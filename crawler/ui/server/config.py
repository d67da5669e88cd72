"""The server's own settings. Each is a flag, or a variable such as CRAWLER_SERVER_NAME with commas between values."""

import os
import re
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from crawler.core.errors import UsageError
from crawler.core.options import flag
from crawler.core.settings import Settings
from crawler.ui.server.keys import check_key, new_secret

_LISTS = {
    "server_name": (r"[\w.-]+", "search.example.org, with no scheme or port"),
    "allow_origin": (r"\*|https?://[^/\s]+", "https://example.org, with no path"),
    "crawl_host": (r"[\w.*:\[\]-]+", "example.org or *.example.org"),
}
_SWITCHES = ("allow_private", "allow_files", "allow_env", "allow_hooks")


class Config(Struct, frozen=True):
    """What a server was started with. There is always a key: if none is given, it is one that nobody knows."""

    data: str
    host: str = "127.0.0.1"
    key: str = field(default_factory=new_secret)
    server_name: tuple[str, ...] = ()
    allow_origin: tuple[str, ...] = ()
    crawl_host: tuple[str, ...] = ()
    allow_private: bool = False
    allow_files: bool = False
    allow_env: bool = False
    allow_hooks: bool = False
    flower_url: str | None = None
    has_given_key: bool = False
    link_token: str = field(default_factory=new_secret)  # Signs in until this server stops, and does nothing else.

    @classmethod
    def load(cls, data: Path | None, host: str, **given: Any) -> "Config":
        def variable(name: str) -> str:
            return os.environ.get(f"CRAWLER_{name.upper()}", "").strip()

        values: dict[str, Any] = {}
        for name, (pattern, example) in _LISTS.items():
            values[name] = tuple(" ".join(given.get(name) or [variable(name)]).lower().replace(",", " ").split())
            for value in values[name]:
                if not re.fullmatch(pattern, value, re.ASCII):
                    raise UsageError(f"Bad {flag(name)} {value!r}: write it like {example}.")
        for name in _SWITCHES:
            if (word := variable(name).lower()) not in ("", "0", "1", "true", "false"):
                raise UsageError(f"CRAWLER_{name.upper()} should be true or false.")
            values[name] = word in ("1", "true") if given.get(name) is None else given[name]
        settings = Settings.load(data)
        flower = given.get("flower_url") or variable("flower_url") or (settings.redis_url and "http://127.0.0.1:5555")
        if flower and not flower.startswith(("http://", "https://")):
            raise UsageError("Bad --flower-url: it should start with http:// or https://.")
        if variable("api_key"):
            values["key"] = check_key(variable("api_key"), "CRAWLER_API_KEY")
            values["has_given_key"] = True
        return cls(str(settings.data), host.strip("[]"), flower_url=flower or None, **values)

    @property
    def settings(self) -> Settings:
        return Settings.load(self.data)


def is_loopback(name: str) -> bool:
    with suppress(ValueError):
        return ip_address(name.strip("[]")).is_loopback
    return name.rstrip(".").rpartition(".")[2] == "localhost"
