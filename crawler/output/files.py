"""Files that appear under their names only when they are whole."""

import os
import re
import shutil
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from crawler.core.errors import CrawlerError, UsageError
from crawler.output.overwrite import refuse_to_replace

Output = str | os.PathLike[str] | BinaryIO
_FOREIGN = (".doc", ".docx", ".ods", ".odt", ".parquet", ".pdf", ".xls", ".xlsx")
_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(dev|proc/self)/fd/\d+")  # A shell may have opened a file as one.


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", None) or error
        raise CrawlerError(f"Cannot write {path}: {cause}. Name another with -o.") from None


def path_of(output: Output) -> Path | None:
    """None for a stream, such as an open file, /dev/stdout or a named pipe."""
    if not isinstance(output, str | os.PathLike):
        return None
    path = Path(os.path.expanduser(output))  # noqa: PTH111  Path's raises if there is no such user.
    with writing(path):
        with suppress(FileNotFoundError):
            path.stat()  # Finds a loop of links.
        is_special = path.exists() and not path.is_file() and not path.is_dir()
        return None if is_special or _DESCRIPTOR.fullmatch(str(path)) else path


@contextmanager
def partial_of(path: Path, shown: Path | None = None) -> Iterator[Path]:
    """A hidden name beside it, which is cleared away afterwards, along with any that a killed process left."""
    with writing(shown or path):
        refuse_to_replace(shown or path)
        target = path.resolve()
        stem = f".{os.fsencode(target.name)[:100].decode(errors='ignore')}."
        for old in (
            each for each in target.parent.iterdir() if each.name.startswith(stem) and each.suffix == ".partial"
        ):
            if (pid := old.stem[len(stem) :].partition("-")[0]).isdigit() and not _is_alive(int(pid)):
                _remove(old)
        partial = target.with_name(f"{stem}{os.getpid()}-{os.urandom(3).hex()}.partial")
        try:
            yield partial
        finally:
            _remove(partial)


@contextmanager
def whole_file(output: Output, final_name: Callable[[Path], Path] = lambda path: path) -> Iterator[BinaryIO]:
    """`final_name` is asked once all is written, and may choose another in the same folder."""
    if not isinstance(output, str | os.PathLike):
        yield output
    elif not (path := path_of(output)):
        with writing(Path(output)), Path(output).open("ab") as file:
            yield file
    else:
        if path.is_dir() or os.fspath(output).endswith(os.sep):
            raise CrawlerError(f"Cannot write {path}: Is a directory. Name a file with -o.")
        with partial_of(path) as partial:
            with partial.open("xb") as file:
                yield file
            publish(partial, final_name(path))


def publish(partial: Path, path: Path) -> None:
    """It is on the disk before it has the name, and no more readable than the file that it replaces."""
    refuse_to_replace(path)  # Again, because a long export leaves time for a database to be made there.
    with partial.open("rb") as file:
        os.fsync(file.fileno())
    with suppress(OSError):
        shutil.copymode(path, partial)
    partial.replace(path.resolve())


def _remove(path: Path) -> None:
    with suppress(OSError):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (PermissionError, OverflowError):
        return True
    except ProcessLookupError:
        return False
    return True


def refuse_foreign_suffix(output: Output, formats: Iterable[str]) -> None:
    """For an output whose format goes by its name, where a file of text would pass for something else."""
    if (path := path_of(output)) and (suffix := path.suffix.lower()) in _FOREIGN:
        raise UsageError(f"There is no format for {suffix} files. Choose from {', '.join(formats)}.")
