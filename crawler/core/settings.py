"""Where the database, the broker and the store are."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from crawler.core.errors import UsageError

LOCAL_REDIS = "redis://localhost:6379/0"


@dataclass(frozen=True)
class Settings:
    data: Path
    database_url: str | None = None  # None means SQLite in the data folder.
    redis_url: str | None = None  # None means that a crawl runs on this machine.
    seen_url: str | None = None
    store_url: str | None = None

    @classmethod
    def load(cls, data: str | os.PathLike[str] | None = None) -> "Settings":
        def read(name: str) -> str | None:
            return os.environ.get(f"CRAWLER_{name}", "").strip() or None

        settings = cls(
            Path(data or read("DATA") or "crawl-data").expanduser().absolute(),
            read("DATABASE_URL"),
            read("REDIS_URL"),
            read("SEEN_URL"),
            read("STORE_URL"),
        )
        if settings.database_url and not re.match(r"postgres(ql)?(\+\w+)?://", settings.database_url):
            raise UsageError("CRAWLER_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE.")
        for name, url in (("REDIS_URL", settings.redis_url), ("SEEN_URL", settings.seen_url)):
            if url and not url.startswith(("redis://", "rediss://")):
                raise UsageError(f"CRAWLER_{name} must look like {LOCAL_REDIS}.")
        return settings

    @property
    def sqlite_path(self) -> Path:
        return self.data / "crawler.db"

    @property
    def cache(self) -> Path:
        """For this machine's copies of search indexes."""
        return self.data / "cache" / "indexes"


def without_password(url: str) -> str:
    """A server's URL as it may be shown."""
    url = re.sub(r"(?i)([?&]\w*password=)[^&]*", r"\1***", url)
    return re.sub(r"(?s)^((?>[\w+.-]+://)?+[^/:]*):.*@", r"\1:***@", url)
