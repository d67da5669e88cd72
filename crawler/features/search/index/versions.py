"""An index in the store: pieces that never change, and numbered versions that say which bytes are which file.

A version is written last, and only if its number is free. So no reader sees half of one, and of two writers one loses.
"""

import re
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from crawler.core.errors import CrawlerError, LeaseLostError, UsageError
from crawler.store.base import Store

FORMAT = 2  # In the first, `public` says nothing of private addresses.
_VERSIONS = "indexes/versions"  # One folder for all crawls, so that one listing shows a server what is new.
_NAME = re.compile(rf"{_VERSIONS}/([0-9a-f]+)-(\d+)\.json")


class DamagedError(CrawlerError):
    """Part of a version is missing or unreadable. That is normal if a newer version has replaced it."""


class IndexPart(Struct, frozen=True, array_like=True):
    piece: str  # Begins with the number of the version that wrote it.
    start: int
    length: int


class File(Struct, frozen=True, array_like=True):
    parts: Annotated[list[IndexPart], msgspec.Meta(min_length=1)]
    checksum: int

    @property
    def id(self) -> str:
        return f"{self.parts[0].piece}-{self.parts[0].start}"


class IndexSnapshot(Struct, frozen=True):
    meta: dict[str, Any] | None = None  # tantivy's meta.json. None for an index with nothing in it yet.
    files: dict[str, File] = {}
    pages: int = 0


class IndexVersion(Struct, frozen=True):
    format: int
    uid: str
    number: int
    name: str
    public: bool
    published_at: float
    generation: str  # Another one means that the index is built again from the start of the event log.
    position: int  # The last event that it holds.
    snapshot: IndexSnapshot
    stand_in: IndexSnapshot | None = None  # Searched instead, until a new generation has caught up.
    closings: int = 0  # The times that its crawl had turned from public to private.

    @property
    def served(self) -> IndexSnapshot:
        return self.stand_in or self.snapshot

    @property
    def files(self) -> list[File]:
        return [*self.snapshot.files.values(), *self.served.files.values()]


def piece_folder(uid: str) -> str:
    return f"indexes/pieces/{uid}"


def is_written_by(piece: str, number: int) -> bool:
    """By that version or an earlier one. A later piece may be about to be published, and a stray file is not ours."""
    start = piece.partition("-")[0]
    return len(start) == 12 and start.isdecimal() and int(start) <= number


def newest(store: Store) -> dict[str, int]:
    """The number of each crawl's latest version."""
    return dict(_listed(store))


def read(store: Store, uid: str, number: int) -> IndexVersion:
    try:
        data = store.get(_name(uid, number)) or b""
        if msgspec.json.decode(data)["format"] > FORMAT:
            raise UsageError(
                f"{_name(uid, number)} in {store} was written by a newer crawler-cluster. Upgrade this one."
            )
        version = msgspec.json.decode(data, type=IndexVersion)
    except (msgspec.DecodeError, KeyError, TypeError):
        raise DamagedError(f"{_name(uid, number)} in {store} is missing or damaged") from None
    if version.format == 1 and not version.public:
        return replace(version, closings=1)
    return version


def publish(store: Store, version: IndexVersion) -> None:
    """Then remove what no later version can need."""
    is_created = store.create(_name(version.uid, version.number), msgspec.json.encode(version))
    numbers = [number for uid, number in _listed(store) if uid == version.uid]
    if not is_created or max(numbers, default=0) > version.number:
        raise LeaseLostError(f"Another worker has published the index of {version.name} meanwhile.")
    for number in numbers[:-2]:  # The one before stays, so that a listing made just now cannot miss both.
        store.remove(_name(version.uid, number))
    needed = {part.piece for file in version.files for part in file.parts}
    for name in list(store.names(piece_folder(version.uid))):
        if (piece := name.rpartition("/")[2]) not in needed and is_written_by(piece, version.number):
            store.remove(name)


def withdraw(store: Store, uid: str) -> None:
    for number in [number for each, number in _listed(store) if each == uid]:
        store.remove(_name(uid, number))
    store.delete(piece_folder(uid))


def _listed(store: Store) -> Iterator[tuple[str, int]]:
    return ((found[1], int(found[2])) for name in store.names(_VERSIONS) if (found := _NAME.fullmatch(name)))


def _name(uid: str, number: int) -> str:
    return f"{_VERSIONS}/{uid}-{number:012}.json"
