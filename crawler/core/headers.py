"""Read a response's header block."""

import re
from functools import lru_cache
from typing import NamedTuple

_FOLDED_LINE = re.compile(r"\r?\n[ \t]+")
_QUOTED_PARAMETER = re.compile(r'="[^"]*"')
_MEDIA_TYPE = re.compile(r"""(?:^|,)[\s"']*([\w.+-]{1,100}/[\w.+-]{1,100})""", re.ASCII)
_CHARSET = re.compile(r"""charset\s*=\s*["']?([\w:.-]+)""", re.ASCII | re.IGNORECASE)
_LONGEST_CONTENT_TYPE = 2000


class _ContentType(NamedTuple):
    media_type: str | None
    charset: str | None


class Headers:
    """A response's headers, by their lower-case names. Values are Latin-1, so that their bytes can be had back."""

    def __init__(self, head: bytes) -> None:
        text = head.decode("latin-1").replace("\0", " ")
        if "\n " in text or "\n\t" in text:
            text = _FOLDED_LINE.sub(" ", text)

        self._values: dict[str, list[str]] = {}
        for line in text.split("\n")[1:]:  # The first is the status line.
            name, _, value = line.partition(":")
            self._values.setdefault(name.strip().lower(), []).append(value.strip(" \t\r"))

    @property
    def names(self) -> list[str]:
        return [name for name in self._values if name]

    @property
    def codings(self) -> str:
        """The content codings, with commas between them."""
        return ",".join(self.all("content-encoding"))

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def first(self, name: str) -> str | None:
        values = self._values.get(name)
        return values[0] if values else None

    @property
    def media_type(self) -> str | None:
        return self._content_type().media_type

    @property
    def charset(self) -> str | None:
        return self._content_type().charset

    def _content_type(self) -> _ContentType:
        value = ",".join(self.all("content-type"))
        return _parse_content_type(value[:_LONGEST_CONTENT_TYPE])


@lru_cache(maxsize=500)
def _parse_content_type(value: str) -> _ContentType:
    """Of several media types the last counts, and of several charsets the first."""
    media_types = _MEDIA_TYPE.findall(_QUOTED_PARAMETER.sub("", value))  # A quoted parameter may hold a comma.
    charset = _CHARSET.search(value)
    return _ContentType(
        media_type=media_types[-1].lower() if media_types else None,
        charset=charset[1] if charset else None,
    )
