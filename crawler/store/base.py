"""What a store can do, and the names of the things in it."""

import os
import time
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote

from crawler.core.errors import UsageError
from crawler.store.folder import FolderStore

ID_FILE = "store-id"


class Store(Protocol):
    def put(self, name: str, data: bytes) -> None: ...
    def get(self, name: str) -> bytes | None: ...
    def delete(self, folder: str) -> None: ...


def open_store(location: str) -> Store:
    if location.startswith("file://"):
        location = unquote(location[7:])
    elif "://" in location:
        raise UsageError(f"CRAWLER_STORE_URL must be a folder, not {location.partition('://')[0]}://.")
    return FolderStore(Path(location).expanduser().absolute())


def crawl_folder(uid: str) -> str:
    return f"crawls/{uid}"


def segment_name(uid: str, at: float) -> str:
    """Names sort by time, in a folder for each hour so that none grows without end."""
    when = time.strftime("%Y%m%d%H/%M%S", time.gmtime(at))
    return f"{crawl_folder(uid)}/segments/{when}-{os.urandom(8).hex()}.warc.gz"
