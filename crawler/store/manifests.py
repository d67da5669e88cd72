"""What the store keeps about a crawl beside its segments, so that the database can be rebuilt from it."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from crawler.core.errors import UsageError
from crawler.store.base import Store, crawl_folder

FORMAT = 1


class Manifest(msgspec.Struct, frozen=True):
    """One start of a run. The last for each run counts."""

    format: int
    name: str
    run: int
    started_at: float
    options: dict[str, Any]  # With the run's budgets, and without secrets.
    ca_pem: str | None
    signed_in: bool = False
    horizon: float | None = None
    single: bool = False


def put_manifest(store: Store, uid: str, manifest: Manifest, at: float) -> None:
    name = f"{crawl_folder(uid)}/runs/{manifest.run:06}/manifests/{at:017.6f}.json"
    store.put(name, msgspec.json.encode(manifest))


def manifests(store: Store, uid: str) -> list[Manifest]:
    found = []
    for run in store.folders(f"{crawl_folder(uid)}/runs"):
        for name in list(store.names(f"{crawl_folder(uid)}/runs/{run}/manifests"))[-1:]:
            try:
                data = msgspec.json.decode(store.get(name) or b"", type=dict[str, Any])
                if data["format"] > FORMAT:
                    raise UsageError(f"{name} in {store} was written by a newer crawler-cluster. Upgrade this one.")
                found.append(msgspec.convert(data, Manifest))
            except (msgspec.DecodeError, KeyError, TypeError) as error:
                raise UsageError(f"{name} in {store} is damaged ({error}). Restore it from a backup.") from None
    return found


class Removal(msgspec.Struct, frozen=True, array_like=True):
    """No segment shows that a removal was confirmed, nor, after a prune, that a page was absent."""

    url: str
    reason: str
    at: float


def put_removals(store: Store, uid: str, run: int, removed: Sequence[Removal]) -> None:
    data = msgspec.json.encode(removed)
    store.put(f"{crawl_folder(uid)}/runs/{run:06}/removals/{hashlib.sha256(data).hexdigest()[:32]}.json", data)


def removals(store: Store, uid: str, run: int) -> Iterator[list[Removal]]:
    for name in store.names(f"{crawl_folder(uid)}/runs/{run:06}/removals"):
        try:
            yield msgspec.json.decode(store.get(name) or b"", type=list[Removal])
        except msgspec.DecodeError as error:
            raise UsageError(f"{name} in {store} is damaged ({error}). Restore it from a backup.") from None


def put_seeds(store: Store, uid: str, run: int, urls: Sequence[str]) -> None:
    """Named by their content, so that a start with the same seeds adds no file."""
    data = "\n".join(urls).encode()
    store.put(f"{crawl_folder(uid)}/runs/{run:06}/seeds/{hashlib.sha256(data).hexdigest()[:32]}.txt", data)


def seeds(store: Store, uid: str, run: int) -> Iterator[list[str]]:
    for name in store.names(f"{crawl_folder(uid)}/runs/{run:06}/seeds"):
        yield (store.get(name) or b"").decode().splitlines()
