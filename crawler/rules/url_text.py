"""Find a piece of text in URLs, however either of them is spelled."""

import re
import unicodedata
from binascii import a2b_qp
from functools import lru_cache

_LONE_PERCENT = re.compile(r"%(?![0-9a-fA-F]{2})")
_PUNYCODE_LABEL = re.compile(r"\bxn--([a-z0-9-]+)")


class UrlText:
    """Text to look for. "café" is in /CAF%C3%89, in /cafe%CC%81 and in the host xn--caf-dma.example."""

    def __init__(self, typed: str) -> None:
        self._typed = typed.lower()
        self.folded = _folded(_LONE_PERCENT.sub("%25", typed))

    def is_in(self, url: str) -> bool:
        """What was typed counts as it is too, because half an escape or half a label cannot be decoded."""
        return self._typed in url.lower() or self.folded in _folded(url)


def _folded(text: str) -> str:
    """The text with no escapes, in one case and one Unicode form."""
    if "%" in text:
        text = _unescaped(text)
    text = unicodedata.normalize("NFKC", text).casefold()
    if "xn--" in text:
        text = _PUNYCODE_LABEL.sub(lambda label: _from_punycode(label[1]), text).casefold()
    return unicodedata.normalize("NFKC", text)  # Folding the case takes some letters apart again.


def _unescaped(text: str) -> str:
    # This may run for a million URLs. Quoted-printable has the same escapes with = for %, and its decoder is in C.
    raw = a2b_qp(text.replace("=", "=3D").replace("%", "=").encode())
    try:
        return raw.decode()
    except UnicodeDecodeError:  # An older site escapes its own encoding, which is most often this.
        return raw.decode("latin-1")


@lru_cache(maxsize=1000)
def _from_punycode(label: str) -> str:
    try:
        return label.encode().decode("punycode")
    except UnicodeError:
        return f"xn--{label}"
