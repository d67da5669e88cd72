"""Read a response's header block."""

import re


class Headers:
    """Values are Latin-1, so that their bytes can be had back."""

    def __init__(self, head: bytes) -> None:
        self._values: dict[str, list[str]] = {}
        for line in re.sub(r"\r?\n[ \t]+", " ", head.decode("latin-1").replace("\0", " ")).split("\n")[1:]:
            name, _, value = line.partition(":")
            self._values.setdefault(name.strip().lower(), []).append(value.strip(" \t\r"))

    @property
    def names(self) -> list[str]:
        return [name for name in self._values if name]

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def first(self, name: str) -> str | None:
        return next(iter(self.all(name)), None)

    @property
    def media_type(self) -> str | None:
        value = re.sub(r'="[^"]*"', "", ",".join(self.all("content-type")))  # A quoted parameter may hold a comma.
        found = re.findall(r"""(?:^|,)[\s"']*([\w.+-]{1,100}/[\w.+-]{1,100})""", value, re.ASCII)
        return found[-1].lower() if found else None

    @property
    def charset(self) -> str | None:
        found = re.search(r"""(?i)charset\s*=\s*["']?([\w:.-]+)""", ";".join(self.all("content-type")), re.ASCII)
        return found[1] if found else None
