"""A file of the user's own, and a site that wants a sign-in."""

import json
import sys
import threading
from pathlib import Path
from textwrap import dedent

import pytest

from tests.support.site import Reply

EXAMPLES = Path(__file__).parents[3] / "examples"
_PRELUDE = """
import json, os, sys, time

def note(*values):
    with open(os.path.join(os.path.dirname(__file__), "notes"), "a") as file:
        file.write("".join(json.dumps(value) + "\\n" for value in values))
"""


class Code:
    """Its functions may call `note`, which works from any process."""

    def __init__(self, folder):
        self.folder, self.file = folder, folder / "mine.py"
        self._taken = 0
        folder.mkdir(parents=True, exist_ok=True)

    def __call__(self, source):
        """Write the file, and give the name of its function `hook`."""
        self.file.write_text(_PRELUDE + dedent(source))
        return f"{self.file}:hook"

    def take_notes(self):
        """Those since the last call. The file stays, because a hook may have it open."""
        notes = self.folder / "notes"
        lines = notes.read_text().split("\n")[self._taken : -1] if notes.exists() else []
        self._taken += len(lines)
        return [json.loads(line) for line in lines]


class Members:
    """Guards routes. Each new cookie that begins with `good` opens `lasts` pages."""

    def __init__(self, routes, *, lasts=10**6, refusal=None, forbidden=(), public=()):
        self._used, self._lock, self._lasts = {}, threading.Lock(), lasts
        self._refusal = refusal or Reply("Who are you?", 401)
        self.routes = {path: body if path in public else self._guarded(body) for path, body in routes.items()}
        self.routes |= dict.fromkeys(forbidden, self._refusal)

    def _guarded(self, body):
        def route(hit):
            cookie = hit.headers.get("cookie", "")
            with self._lock:
                self._used[cookie] = used = self._used.get(cookie, 0) + 1
            return body if cookie.startswith("session=good") and used <= self._lasts else self._refusal

        return route


@pytest.fixture(name="code")
def users_code(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    return Code(tmp_path / "code")
