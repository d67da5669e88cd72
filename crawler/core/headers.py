"""Read a response's header block."""

import re
from functools import lru_cache


class Headers:
    """Values are Latin-1, so that their bytes can be had back."""

    def __init__(self, head: bytes) -> None:
        self._values: dict[str, list[str]] = {}
        text = head.decode("latin-1").replace("\0", " ")
        if "\n " in text or "\n\t" in text:
            text = re.sub(r"\r?\n[ \t]+", " ", text)
        for line in text.split("\n")[1:]:
            name, _, value = line.partition(":")
            self._values.setdefault(name.strip().lower(), []).append(value.strip(" \t\r"))

    @property
    def names(self) -> list[str]:
        return [name for name in self._values if name]

    @property
    def codings(self) -> str:
        return ",".join(self.all("content-encoding"))

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def first(self, name: str) -> str | None:
        return values[0] if (values := self._values.get(name)) else None

    @property
    def media_type(self) -> str | None:
        return _content_type(",".join(self.all("content-type"))[:2000])[0]

    @property
    def charset(self) -> str | None:
        return _content_type(",".join(self.all("content-type"))[:2000])[1]


@lru_cache(500)
def _content_type(value: str) -> tuple[str | None, str | None]:
    bare = re.sub(r'="[^"]*"', "", value)  # A quoted parameter may hold a comma.
    types = re.findall(r"""(?:^|,)[\s"']*([\w.+-]{1,100}/[\w.+-]{1,100})""", bare, re.ASCII)
    charset = re.search(r"""(?i)charset\s*=\s*["']?([\w:.-]+)""", value, re.ASCII)
    return types[-1].lower() if types else None, charset[1] if charset else None
