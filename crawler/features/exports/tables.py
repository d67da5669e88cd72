"""Records as JSON lines, CSV, or a SQLite database."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

from crawler.api.selection import Columns
from crawler.output import lines
from crawler.output.files import Output, partial_of, path_of, publish, whole_file, writing
from crawler.output.overwrite import refuse_to_replace

Records = Iterable[Mapping[str, Any]]
_NUMBERS = {"status", "depth", "size", "run", "version", "until_run"}
_NUMBERS |= {"live", "noindex", "nofollow", "soft_404", "partial", "rendered"}
_LINKS = """
    CREATE TABLE links (
        page_id INTEGER NOT NULL REFERENCES pages, source TEXT NOT NULL, url TEXT NOT NULL, kind TEXT NOT NULL,
        text TEXT, fragment TEXT, nofollow INTEGER NOT NULL)"""


def write_jsonl(records: Records, output: Output, columns: Columns) -> int:
    with whole_file(output) as file:
        return lines.write_jsonl(
            (columns.pick(each, columns.chosen) for each in records) if columns.chosen else records, file
        )


def write_csv(records: Records, output: Output, columns: Columns) -> int:
    def rows() -> Iterator[dict[str, Any]]:
        for row in (columns.pick(record, columns.flat) for record in records):
            yield row | {"links": " ".join(link["url"].replace(" ", "%20") for link in row.get("links") or ())}

    with whole_file(output) as file:
        return lines.write_csv(rows(), file, columns.flat)


def write_sqlite(records: Records, output: Output, columns: Columns) -> int:
    if (path := path_of(output)) and not path.is_dir() and not str(output).endswith(os.sep):
        with partial_of(path) as partial:
            count = _fill(records, partial, columns)
            refuse_to_replace(path)
            for suffix in ("-wal", "-shm", "-journal"):  # Those of the file that it replaces would corrupt it.
                Path(f"{path.resolve()}{suffix}").unlink(missing_ok=True)
            publish(partial, path)
        return count
    with whole_file(output) as file, tempfile.TemporaryDirectory() as folder:
        with writing(made := Path(folder, "export")):
            count = _fill(records, made, columns)
        with made.open("rb") as source:
            shutil.copyfileobj(source, file)
    return count


def _value(name: str, value: object) -> object:
    """A hook's `data` may be anything, so it is always JSON."""
    is_json = isinstance(value, dict | list) or (name == "data" and value is not None)
    return lines.json_of(value).decode() if is_json else value


def _link_rows(page_id: int, record: Mapping[str, Any]) -> Iterator[tuple[object, ...]]:
    for link in record.get("links") or ():
        yield page_id, record["url"], link["url"], link["kind"], link["text"], link.get("fragment"), "nofollow" in link


def _fill(records: Records, path: Path, columns: Columns) -> int:
    names = list(dict.fromkeys(["url", *(name for name in columns.flat if name != "links")]))
    declared = ", ".join(f'"{name}" {"INTEGER" if name in _NUMBERS else "TEXT"}' for name in names)
    count, insert = 0, f"INSERT INTO pages VALUES (?{', ?' * len(names)})"
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(
            f"PRAGMA journal_mode = OFF; CREATE TABLE pages (id INTEGER PRIMARY KEY, {declared}); {_LINKS}"
        )
        db.executescript("PRAGMA cache_size = -40000; BEGIN")
        for count, record in enumerate(records, 1):
            db.execute(insert, [count, *(_value(*each) for each in columns.pick(record, names).items())])
            if "links" in columns.flat:
                db.executemany("INSERT INTO links VALUES (?, ?, ?, ?, ?, ?, ?)", _link_rows(count, record))
        for table, column in (("pages", "url"), ("links", "url"), ("links", "page_id")):
            db.execute(f"CREATE INDEX {table}_{column} ON {table} ({column})")
        db.execute("COMMIT")
    return count
