"""Decode and repair XML as sites write it, so that lxml's recovering parser loses nothing of it.

The parser must never see "&": once it has met any error, it silently drops even "&amp;". So `repair` puts stand-ins
for "&" and for the edges of CDATA sections, and `unescape` reads them back. No entity can be expanded either.
"""

import codecs
import html
import re
from collections.abc import Container, Iterator
from functools import partial
from html.entities import html5

_CHUNK_SIZE = 64 * 1024
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ufdd0\ufffe\uffff]+")  # With the two stand-ins.

_AMPERSAND = "\x7f"
_CDATA_EDGE = "\ufdd0"
_REFERENCE = re.compile(_AMPERSAND + r"(#?\w{1,32};)")
_UNCLOSED_HTML = re.compile(r"</?(?:br|hr|img|li|p)(?:\s[^<>\ufdd0]*+)?/?(?<!--)>", re.I)  # It would upset nesting.
_MAX_TEXT_LENGTH = 16_384

_DECLARED_ENCODING = re.compile(rb"<\?xml\s[^<>]{0,80}encoding\s*=\s*[\"']([\w-]{1,40})", re.I)
_SUPERSETS = {"iso8859-1": "cp1252", "gb2312": "gb18030", "shift_jis": "cp932"}  # What sites mean by these names.
_ASCII_PROBE = r"<+\u0041>"  # UTF-7, UTF-16, EBCDIC and Python's escape codecs all read this as something else.
_MAX_CUT_CHARACTER = 3  # Bytes of a UTF-8 character that may be left at the end of a chunk.


def decode_in_chunks(body: bytes) -> Iterator[str]:
    """The body's text, in pieces that end after a tag where they can, so that `repair` sees tags whole."""
    decoder = codecs.getincrementaldecoder(_encoding_of(body[:_CHUNK_SIZE]))("replace")
    remainder = ""
    for start in range(0, len(body), _CHUNK_SIZE):
        text = remainder + decoder.decode(body[start : start + _CHUNK_SIZE])
        cut = text.rfind(">") + 1 or len(text)
        yield text[:cut]
        remainder = text[cut:]
    yield remainder


def repair(chunk: str) -> bytes:
    """Make a piece of text fit for the parser."""
    chunk = CONTROL_CHARACTERS.sub("", chunk)
    chunk = chunk.replace("&", _AMPERSAND)
    chunk = chunk.replace("<![CDATA[", f"<![CDATA[{_CDATA_EDGE}")
    chunk = chunk.replace("]]>", f"{_CDATA_EDGE}]]>")
    return _UNCLOSED_HTML.sub("", chunk).encode()


def declared_entities(prolog: str) -> set[str]:
    """The entities that a DTD declares and HTML does not have, each with its ";"."""
    names = re.findall(r"<!ENTITY\s+(\w+)", prolog)
    return {f"{name};" for name in names} - html5.keys()


def unescape(text: str, entities: Container[str]) -> str:
    """Read a text that has been through `repair` and the parser. One that is absurdly long gives "".

    Unlike in HTML a reference needs its ";", so "?a=1&copy=2" is left alone. One of `entities` becomes U+FFFD.
    """
    text = text.strip()
    if len(text) > _MAX_TEXT_LENGTH:
        return ""
    parts = text.split(_CDATA_EDGE)
    if _AMPERSAND in text:
        expand = partial(_expand_reference, entities)
        for outside_cdata in range(0, len(parts), 2):
            parts[outside_cdata] = _REFERENCE.sub(expand, parts[outside_cdata])
    return "".join(parts).replace(_AMPERSAND, "&").strip()


def _expand_reference(entities: Container[str], reference: re.Match[str]) -> str:
    name = reference[1]
    if name in entities:
        return "\ufffd"
    if name.startswith("#") or name in html5:
        return html.unescape(f"&{name}")
    return reference[0]


def _encoding_of(start: bytes) -> str:
    """By the rules of XML 1.0 appendix F, except that a declaration which the bytes belie is ignored."""
    if start.startswith(codecs.BOM_UTF8):
        return "utf-8"

    # Without a BOM, UTF-16 shows in the zero halves of its first two characters.
    even_bytes_are_zero = start[0:4:2] == b"\0\0"
    odd_bytes_are_zero = start[1:4:2] == b"\0\0"
    if start.startswith(codecs.BOM_UTF16_LE) or (odd_bytes_are_zero and not even_bytes_are_zero):
        return "utf-16-le"
    if start.startswith(codecs.BOM_UTF16_BE) or (even_bytes_are_zero and not odd_bytes_are_zero):
        return "utf-16-be"

    declared = _declared_legacy_encoding(start)
    if declared:
        return declared
    has_high_bytes = not start[:-_MAX_CUT_CHARACTER].isascii()
    has_utf8_characters = not start.decode(errors="ignore").isascii()
    return "cp1252" if has_high_bytes and not has_utf8_characters else "utf-8"


def _declared_legacy_encoding(start: bytes) -> str | None:
    """None for ASCII and UTF-8, which many documents claim falsely."""
    declaration = _DECLARED_ENCODING.search(start)
    if not declaration:
        return None
    try:
        name = codecs.lookup(declaration[1].decode()).name
        # The declaration has just been read as ASCII, so an encoding that reads ASCII otherwise is a false claim.
        extends_ascii = _ASCII_PROBE.encode().decode(name, "replace") == _ASCII_PROBE
    except (LookupError, ValueError):
        return None
    if name in ("ascii", "utf-8") or not extends_ascii:
        return None
    return _SUPERSETS.get(name, name)
