"""An index in the store: pieces that never change, and numbered versions that say which bytes are which file.

A version is written last, and only if its number is free. So no reader sees half of one, and of two writers one loses.
"""

import os
import re
from collections.abc import Iterable
from typing import Annotated, Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from crawler.core.errors import CrawlerError, LeaseLostError, UsageError
from crawler.store.base import Store

FORMAT = 3  # In the first, `public` says nothing of private addresses, and the index has other fields and terms.

_VERSIONS_FOLDER = "indexes/versions"  # One folder for all crawls, so that one listing shows a server what is new.
_VERSION_NAME = re.compile(rf"{_VERSIONS_FOLDER}/(?P<uid>[0-9a-f]+)-(?P<number>\d+)\.json")
_NUMBER_DIGITS = 12  # In a name. With leading zeros, names sort as their numbers do.
_VERSIONS_KEPT = 2  # The one before the newest stays, so that a listing made during a publication cannot miss both.

IndexMeta = dict[str, Any]  # tantivy's meta.json, which is handed back to it as it came.


class DamagedError(CrawlerError):
    """Part of a version is missing or unreadable. That is normal if a newer version has replaced it."""


class FilePart(Struct, frozen=True, array_like=True):
    """A range of bytes in a piece, which is one object in the store."""

    piece: str  # Begins with the token of the turn or the part that wrote it.
    start: int
    length: int


class IndexFile(Struct, frozen=True, array_like=True):
    """Where in the store one file of an index is."""

    parts: Annotated[list[FilePart], msgspec.Meta(min_length=1)]
    checksum: int  # CRC-32.

    @property
    def id(self) -> str:
        """A name that no other file of this crawl's index has, in any version."""
        first = self.parts[0]
        return f"{first.piece}-{first.start}"


class IndexSnapshot(Struct, frozen=True):
    """The files that make up a whole index at one moment."""

    meta: IndexMeta | None = None  # None for an index with nothing in it yet.
    files: dict[str, IndexFile] = {}
    pages: int = 0  # Those that are shown.
    format: int = 1  # That of the version which made it. A later one may still serve it, but never adds to it.


class HandedOut(Struct, frozen=True):
    """The work that other workers were doing for an index when a version was published."""

    tokens: list[str] = []  # Of its parts, in order.
    position: int = 0  # The last event that they cover.
    checked_sites: list[int] = []  # Those whose pages they check against a new template.


class IndexVersion(Struct, frozen=True):
    """A published snapshot, with whose it is, who may search it, and how far into the event log it reaches."""

    format: int
    uid: str
    number: int
    name: str
    public: bool
    published_at: float
    generation: str  # Another one means that the index is built again from the start of the event log.
    position: int  # The last event that it holds.
    snapshot: IndexSnapshot
    # Searched instead, until a new generation has caught up.
    fallback: IndexSnapshot | None = field(default=None, name="stand_in")
    closings: int = 0  # The times that its crawl had turned from public to private.
    synonyms: list[str] = []  # Its crawl's --synonyms.
    handed_out: HandedOut = HandedOut()

    @property
    def served(self) -> IndexSnapshot:
        """The snapshot that searches use."""
        return self.fallback or self.snapshot

    @property
    def files(self) -> list[IndexFile]:
        """Every file that it needs. One may be listed twice."""
        return [*self.snapshot.files.values(), *self.served.files.values()]


class ListedVersion(Struct, frozen=True):
    """A version, as a listing of the store shows it."""

    uid: str
    number: int
    stamp: str  # An index that is withdrawn and made again has the old numbers, but other stamps.


def list_newest(store: Store) -> list[ListedVersion]:
    """Each crawl's latest version."""
    by_uid = {}
    for name, stamp in store.stamps(_VERSIONS_FOLDER).items():
        match = _VERSION_NAME.fullmatch(name)
        if match:
            by_uid[match["uid"]] = ListedVersion(match["uid"], int(match["number"]), stamp)
    return list(by_uid.values())


def newest(store: Store) -> dict[str, int]:
    """The number of each crawl's latest version, by the crawl's uid."""
    return {listed.uid: listed.number for listed in list_newest(store)}


def newest_of(store: Store, uid: str) -> int:
    """The number of one crawl's latest version, or 0 if it has none."""
    return max(_numbers_of(store, uid), default=0)


def read(store: Store, uid: str, number: int) -> IndexVersion:
    """Read one version. Raises DamagedError if it is missing or cannot be decoded."""
    name = _version_name(uid, number)
    try:
        data = store.get(name) or b""
        if msgspec.json.decode(data)["format"] > FORMAT:
            raise UsageError(f"{name} in {store} was written by a newer crawler-cluster. Upgrade this one.")
        version = msgspec.json.decode(data, type=IndexVersion)
    except (msgspec.DecodeError, KeyError, TypeError):
        raise DamagedError(f"{name} in {store} is missing or damaged") from None

    if version.format == 1 and not version.public:  # That format does not count closings.
        return replace(version, closings=1)
    return version


def publish(store: Store, version: IndexVersion) -> None:
    """Make a version the newest, then remove what no later one can need. Its pieces must be in the store already."""
    is_created = store.create(_version_name(version.uid, version.number), msgspec.json.encode(version))
    numbers = _numbers_of(store, version.uid)
    if not is_created or max(numbers, default=0) > version.number:
        raise LeaseLostError(f"Another worker has published the index of {version.name} meanwhile.")

    for number in numbers[:-_VERSIONS_KEPT]:
        store.remove(_version_name(version.uid, number))
    _remove_unused_pieces(store, version)


def withdraw(store: Store, uid: str) -> None:
    """Remove a crawl's index from the store."""
    for number in _numbers_of(store, uid):
        store.remove(_version_name(uid, number))
    store.delete(piece_folder(uid))


def piece_folder(uid: str) -> str:
    return f"indexes/pieces/{uid}"


def pieces_of(files: Iterable[IndexFile]) -> set[str]:
    return {part.piece for file in files for part in file.parts}


def new_token(number: int) -> str:
    """A name for the turn that writes this version, or for a part that it hands out. Rivals never choose the same."""
    return f"{number:0{_NUMBER_DIGITS}}-{os.urandom(6).hex()}"


def new_piece_name(token: str) -> str:
    """A name that no piece has had. After a restore, a part may be done twice."""
    return f"{token}-{os.urandom(4).hex()}"


def is_settled_by(piece: str, version: IndexVersion) -> bool:
    """Whether a piece may be removed if this version does not need it.

    A later version's may be about to be published, and so may that of a part which is out. A stray file is not ours.
    """
    prefix = piece.partition("-")[0]
    if len(prefix) != _NUMBER_DIGITS or not prefix.isdecimal():
        return False
    return int(prefix) <= version.number and not piece.startswith(tuple(version.handed_out.tokens))


def _remove_unused_pieces(store: Store, version: IndexVersion) -> None:
    needed = pieces_of(version.files)
    for name in list(store.names(piece_folder(version.uid))):
        piece = name.rpartition("/")[2]
        if piece not in needed and is_settled_by(piece, version):
            store.remove(name)


def _numbers_of(store: Store, uid: str) -> list[int]:
    """The numbers of one crawl's versions, oldest first."""
    matches = map(_VERSION_NAME.fullmatch, store.names(_VERSIONS_FOLDER, prefix=f"{uid}-"))
    return [int(match["number"]) for match in matches if match]


def _version_name(uid: str, number: int) -> str:
    return f"{_VERSIONS_FOLDER}/{uid}-{number:0{_NUMBER_DIGITS}}.json"
