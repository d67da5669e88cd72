"""Logs as text, or as JSON lines if CRAWLER_LOG_FORMAT is json."""

import json
import logging
import os
from datetime import UTC, datetime

from crawler.core.ci_logs import without_commands


class JsonFormatter(logging.Formatter):
    """Writes each record as one line of JSON."""

    def format(self, record: logging.LogRecord) -> str:
        crawl = getattr(record, "crawl", None)
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "crawl": crawl,
            "message": record.getMessage().removeprefix(f"{crawl}: "),
        }
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return json.dumps(fields)


def use_chosen_format(logger: logging.Logger) -> None:
    """Switch the logger's handlers to JSON if the environment asks for it."""
    if os.environ.get("CRAWLER_LOG_FORMAT", "").strip().lower() == "json":
        for handler in logger.handlers:
            handler.setFormatter(JsonFormatter())


def about(crawl: str, level: int, message: str, *, with_traceback: bool = False) -> None:
    """Log something about one crawl. The message may quote a site, so it is kept to one plain line."""
    logger = logging.getLogger("crawler")
    line = without_commands(one_line(message))
    logger.log(level, "%s: %s", crawl, line, extra={"crawl": crawl}, exc_info=with_traceback)


def one_line(text: str) -> str:
    """Replace line breaks and other unprintable characters with spaces."""
    return "".join(character if character.isprintable() else " " for character in text)
