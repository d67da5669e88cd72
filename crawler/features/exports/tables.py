"""Records as JSON lines, CSV, or a SQLite database. Each writer returns the number of records."""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from crawler.features.exports.columns import Columns
from crawler.output import lines
from crawler.output.files import Output, partial_path, path_of, publish, whole_file, writing
from crawler.output.overwrite import refuse_to_replace

Row = Mapping[str, Any]  # A page's record or one of its versions. The user chooses which keys are written.

_NUMBER_COLUMNS = {"status", "depth", "size", "run", "version", "until_run"}
_BOOLEAN_COLUMNS = {"live", "noindex", "nofollow", "soft_404", "partial", "rendered"}
_SIDECAR_SUFFIXES = ("-wal", "-shm", "-journal")
_CACHE_KIB = 40_000
_CREATE_LINKS = """
    CREATE TABLE links (
        page_id INTEGER NOT NULL REFERENCES pages, source TEXT NOT NULL, url TEXT NOT NULL, kind TEXT NOT NULL,
        text TEXT, fragment TEXT, nofollow INTEGER NOT NULL)"""


class _LinkRow(NamedTuple):
    page_id: int
    source: str
    url: str
    kind: str
    text: str
    fragment: str | None
    nofollow: bool


def write_jsonl(records: Iterable[Row], output: Output, columns: Columns) -> int:
    if columns.chosen:
        records = (columns.pick(record, columns.chosen) for record in records)
    with whole_file(output) as file:
        return lines.write_jsonl(records, file)


def write_csv(records: Iterable[Row], output: Output, columns: Columns) -> int:
    rows = (_csv_row(record, columns) for record in records)
    with whole_file(output) as file:
        return lines.write_csv(rows, file, columns.flat)


def write_sqlite(records: Iterable[Row], output: Output, columns: Columns) -> int:
    path = path_of(output)
    if not path or path.is_dir() or str(output).endswith(os.sep):  # A folder is refused there, as for any format.
        return _stream_sqlite(records, output, columns)

    with partial_path(path) as draft:
        count = _build_database(records, draft, columns)
        refuse_to_replace(path)
        for suffix in _SIDECAR_SUFFIXES:  # Those of the file that it replaces would corrupt it.
            Path(f"{path.resolve()}{suffix}").unlink(missing_ok=True)
        publish(draft, path)
    return count


def _csv_row(record: Row, columns: Columns) -> Row:
    """The record's cells. Its links become their URLs, with spaces between them."""
    row = columns.pick(record, columns.flat)
    urls = [link["url"].replace(" ", "%20") for link in row.get("links") or ()]
    row["links"] = " ".join(urls)
    return row


def _stream_sqlite(records: Iterable[Row], output: Output, columns: Columns) -> int:
    """SQLite cannot write to a stream, so the database is built in a temporary file and copied."""
    with whole_file(output) as file, tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "export")
        with writing(draft):
            count = _build_database(records, draft, columns)
        with draft.open("rb") as database:
            shutil.copyfileobj(database, file)
    return count


def _build_database(records: Iterable[Row], path: Path, columns: Columns) -> int:
    # The URL always comes first, and links have a table of their own.
    names = ["url", *(name for name in columns.flat if name not in ("url", "links"))]
    declarations = ", ".join(f'"{name}" {_column_type(name)}' for name in names)
    placeholders = ", ".join("?" for _ in names)
    has_links = "links" in columns.flat

    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = OFF")
        db.execute(f"CREATE TABLE pages (id INTEGER PRIMARY KEY, {declarations})")
        db.execute(_CREATE_LINKS)
        db.execute(f"PRAGMA cache_size = -{_CACHE_KIB}")

        db.execute("BEGIN")
        page_id = 0
        for record in records:
            page_id += 1
            values = [_sql_value(name, value) for name, value in columns.pick(record, names).items()]
            db.execute(f"INSERT INTO pages VALUES (?, {placeholders})", [page_id, *values])
            if has_links:
                db.executemany("INSERT INTO links VALUES (?, ?, ?, ?, ?, ?, ?)", _link_rows(page_id, record))
        db.execute("CREATE INDEX pages_url ON pages (url)")
        db.execute("CREATE INDEX links_url ON links (url)")
        db.execute("CREATE INDEX links_page_id ON links (page_id)")
        db.execute("COMMIT")
    return page_id


def _column_type(name: str) -> str:
    return "INTEGER" if name in _NUMBER_COLUMNS or name in _BOOLEAN_COLUMNS else "TEXT"


def _sql_value(name: str, value: object) -> object:
    """The value as it is stored. Lists and objects become JSON, and so does a hook's `data`, which may be anything."""
    is_hook_data = name == "data" and value is not None
    if is_hook_data or isinstance(value, dict | list):
        return lines.json_of(value).decode()
    return value


def _link_rows(page_id: int, record: Row) -> Iterator[_LinkRow]:
    for link in record.get("links") or ():
        yield _LinkRow(
            page_id=page_id,
            source=record["url"],
            url=link["url"],
            kind=link["kind"],
            text=link["text"],
            fragment=link.get("fragment"),
            nofollow="nofollow" in link,
        )
