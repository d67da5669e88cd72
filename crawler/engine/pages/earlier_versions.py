"""Give a version that was read otherwise the text that it would have today, so that it can be compared."""

from msgspec import msgpack
from msgspec.structs import replace

from crawler.core.readings import ReadingMark
from crawler.core.records import Content
from crawler.engine.pages.bodies import StoredBody
from crawler.engine.pages.parse import ParsedPage, fingerprint
from crawler.extract.earlier_text import earlier_text
from crawler.models import pages
from crawler.models.pages import PageVersion


def is_read_otherwise(version: PageVersion, reading: ReadingMark) -> bool:
    """Whether its text would differ by its reading alone. There is only one way to read a PDF or a text file."""
    meta = version.read_meta()
    return meta.reading != reading and meta.type == "html" and version.fingerprint is not None


def beside_answer(version: PageVersion, answer: ParsedPage, body: StoredBody) -> PageVersion:
    """A version whose own body is gone, with the text that its URL's new answer shows it to have had.

    It keeps its `config_mark`, because nothing else has been extracted from it again.
    """
    meta = version.read_meta()
    new = answer.content
    if meta.digest is not None and meta.digest == answer.meta.digest:
        return with_text(version, answer.meta.reading, new.text, new.page_text)

    old = _content_of(version)
    text = page_text = earlier_text(old.text, meta.reading, *body, text=new.text)
    if old.default_text is not None or new.default_text is not None:
        page_text = earlier_text(old.page_text, replace(meta.reading, content="auto"), *body, text=new.page_text)
    return with_text(version, answer.meta.reading, text, page_text)


def beside_accepted(version: PageVersion, answer: PageVersion) -> PageVersion:
    """Likewise, for an answer that was in doubt. It has carried that text until its verdict."""
    text = _content_of(answer).earlier_text
    if text is None:
        return version
    return with_text(version, answer.read_meta().reading, text, _content_of(version).page_text)


def with_text(version: PageVersion, reading: ReadingMark, text: str, page_text: str | None = None) -> PageVersion:
    """The version with the text of another reading. `page_text` is what `--content auto` would give."""
    default_text = None if page_text == text else page_text
    default_fingerprint = None if default_text is None else fingerprint(default_text)
    content = replace(_content_of(version), text=text, default_text=default_text, spans=[])
    meta = replace(version.read_meta(), reading=reading, default_fingerprint=default_fingerprint, structure_mark=0)
    return version._replace(fingerprint=fingerprint(text), meta=msgpack.encode(meta), content=pages.pack(content))


def _content_of(version: PageVersion) -> Content:
    return version.read_content() or Content(text="", links=[])
