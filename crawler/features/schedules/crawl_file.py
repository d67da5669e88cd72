"""Read the file of crawls that `crawler apply` is given."""

from collections.abc import Mapping
from typing import Any

from crawler.core.configfiles import read_tables
from crawler.core.errors import UsageError
from crawler.core.options import Options, check_together
from crawler.core.textfiles import file_error
from crawler.engine.runs.arguments import StrPath
from crawler.engine.runs.submission import Submission, resolve_paths, submit

_LIST_NAMES = ("crawls", "crawl", "sites", "site")
_KEYS_OF_ONE_START = ("config", "reset", "processes", "detach", "single", "force")


def read_declarations(path: StrPath) -> list[Submission]:
    """Check every crawl in a file. The values at its top are their defaults."""
    defaults, tables = read_tables(path, _LIST_NAMES)
    submissions: dict[str, Submission] = {}
    for number, table in enumerate(tables, start=1):
        try:
            submission = _check_declaration(resolve_paths(defaults | table, config_file=path))
            if submission.name in submissions:
                raise UsageError(f"Another is named {submission.name!r} too. Give each a name of its own.")
        except UsageError as error:
            raise file_error(path, f"crawl {number}: {error}") from None
        submissions[submission.name] = submission
    return list(submissions.values())


def _check_declaration(values: Mapping[str, Any]) -> Submission:
    for key in _KEYS_OF_ONE_START:
        if key in values:
            raise UsageError(f"{key} belongs to one start, and cannot be declared.")

    submission = submit(urls=None, arguments=values)
    check_together(Options.model_validate(submission.options))
    if not submission.first_seed:
        raise UsageError("It needs a url.")
    return submission
