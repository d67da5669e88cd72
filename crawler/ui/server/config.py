"""The server's own settings. Each is a flag, or a variable such as CRAWLER_SERVER_NAME with commas between values."""

import os
import re
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

from msgspec import Struct, field

from crawler.core.errors import UsageError
from crawler.core.options import flag
from crawler.core.settings import Settings
from crawler.ui.server.keys import check_key, new_secret

_HOST_NAME = re.compile(r"[\w.-]+", re.ASCII)
_ORIGIN = re.compile(r"\*|https?://[^/\s]+", re.ASCII)
_HOST_PATTERN = re.compile(r"[\w.*:\[\]-]+", re.ASCII)
_USUAL_FLOWER_URL = "http://127.0.0.1:5555"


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
    def load(
        cls,
        data: Path | None,
        host: str,
        *,
        server_name: list[str] | None = None,
        allow_origin: list[str] | None = None,
        crawl_host: list[str] | None = None,
        allow_private: bool | None = None,
        allow_files: bool | None = None,
        allow_env: bool | None = None,
        allow_hooks: bool | None = None,
        flower_url: str | None = None,
    ) -> "Config":
        """Check the flags. One that was not given is read from its variable."""
        settings = Settings.load(data)
        given_key = _variable("api_key")
        return cls(
            data=str(settings.data),
            host=host.strip("[]"),
            server_name=_words("server_name", server_name, _HOST_NAME, "search.example.org, with no scheme or port"),
            allow_origin=_words("allow_origin", allow_origin, _ORIGIN, "https://example.org, with no path"),
            crawl_host=_words("crawl_host", crawl_host, _HOST_PATTERN, "example.org or *.example.org"),
            allow_private=_switch("allow_private", allow_private),
            allow_files=_switch("allow_files", allow_files),
            allow_env=_switch("allow_env", allow_env),
            allow_hooks=_switch("allow_hooks", allow_hooks),
            flower_url=_flower_url(flower_url, settings),
            key=check_key(given_key, "CRAWLER_API_KEY") if given_key else new_secret(),
            has_given_key=bool(given_key),
        )

    @property
    def settings(self) -> Settings:
        return Settings.load(self.data)


def is_loopback(name: str) -> bool:
    """Whether a host's name or address plainly means this machine."""
    with suppress(ValueError):
        return ip_address(name.strip("[]")).is_loopback
    last_label = name.rstrip(".").split(".")[-1]
    return last_label == "localhost"


def _variable(setting: str) -> str:
    return os.environ.get(f"CRAWLER_{setting.upper()}", "").strip()


def _words(setting: str, flags: list[str] | None, pattern: re.Pattern[str], example: str) -> tuple[str, ...]:
    """The values of a setting that takes several, each of which must match `pattern`."""
    text = " ".join(flags) if flags else _variable(setting)
    words = text.lower().replace(",", " ").split()
    for word in words:
        if not pattern.fullmatch(word):
            raise UsageError(f"Bad {flag(setting)} {word!r}: write it like {example}.")
    return tuple(words)


def _switch(setting: str, from_flag: bool | None) -> bool:
    word = _variable(setting).lower()
    if word not in ("", "0", "1", "true", "false"):
        raise UsageError(f"CRAWLER_{setting.upper()} should be true or false.")
    if from_flag is not None:
        return from_flag
    return word in ("1", "true")


def _flower_url(from_flag: str | None, settings: Settings) -> str | None:
    url = from_flag or _variable("flower_url")
    if not url:
        return _USUAL_FLOWER_URL if settings.redis_url else None
    if not url.startswith(("http://", "https://")):
        raise UsageError("Bad --flower-url: it should start with http:// or https://.")
    return url
