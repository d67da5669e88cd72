"""What a store can do, and the names of the things in it."""

import os
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote

from crawler.core.errors import UsageError
from crawler.store.folder import ID_FILE as ID_FILE
from crawler.store.folder import FolderStore

CRAWLS = "crawls"
RENDERED = "-rendered"  # In the name of a segment that holds a DOM.


class Store(Protocol):
    def put(self, name: str, data: bytes) -> None:
        """When this returns, the whole file is durable. Before that, no reader can see any of it."""

    def create(self, name: str, data: bytes) -> bool:
        """Like `put`, unless the name is taken. Gives whether it was free."""

    def get(self, name: str, start: int = 0, length: int | None = None) -> bytes | None: ...

    def sizes(self, names: Collection[str]) -> dict[str, int]:
        """In bytes, and 0 for a file that is not there."""

    def names(self, folder: str) -> Iterator[str]:
        """Of all files below a folder, in order."""

    def folders(self, folder: str) -> list[str]: ...
    def remove(self, name: str) -> None: ...
    def delete(self, folder: str) -> None: ...


def open_store(location: str) -> Store:
    if location.startswith("s3://"):
        from crawler.store.s3 import S3Store

        return S3Store(location)
    if location.startswith("file://"):
        location = unquote(location[7:])
    elif "://" in location:
        raise UsageError(f"A store is a folder or s3://BUCKET/PREFIX, not {location.partition('://')[0]}://.")
    return FolderStore(Path(location).expanduser().absolute())


def crawl_folder(uid: str) -> str:
    return f"{CRAWLS}/{uid}"


def run_folder(uid: str, run: int) -> str:
    return f"{crawl_folder(uid)}/runs/{run:06}"


def run_numbers(store: Store, uid: str) -> list[int]:
    """A file server may add folders of its own, such as @eaDir."""
    return [int(name) for name in store.folders(f"{crawl_folder(uid)}/runs") if name.isdecimal()]


def segment_folder(uid: str, run: int) -> str:
    return f"{run_folder(uid, run)}/segments"


def segment_name(uid: str, run: int, at: float, *, is_rendered: bool = False) -> str:
    """Names sort by time, in a folder for each hour so that none grows without end."""
    when = time.strftime("%Y%m%d%H/%M%S", time.gmtime(at))
    return (
        f"{segment_folder(uid, run)}/{when}{int(at % 1 * 1e6):06}{RENDERED * is_rendered}-{os.urandom(6).hex()}.warc.gz"
    )
