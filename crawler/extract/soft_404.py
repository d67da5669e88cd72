"""Tell a page that answers 200 but says that it was not found."""

import re

from turbohtml import Document

from crawler.rules.urls import without_query

# In characters.
_LONGEST_PAGE = 2000  # A longer page has something else to say.
_LONGEST_NOTICE = 200
_LONGEST_APOLOGY = 700
_SHORTEST_EXPLANATION = 200
_SHORTEST_TOPIC_PAGE = 100

_TOPIC_PATH = re.compile(
    r"(?i)(?:errors?|status(?:es|[-_]codes?)?|codes?|http|wiki|glossary)[/_-](?:\w+/)?(?:404|not.?found)"
)
_MISSING_PAGE = (
    r"(?:the |th(?:is|at) )?(?:requested )?(?:page|product|article)(?: you (?:requested|(?:are|were|re) looking for))?"
    r" (?:(?:was |is )?not found|(?:could not|couldn t|cannot|can t) be found|(?:does not|doesn t|no longer) exists?)"
    r"|we (?:could not|couldn t|cannot|can t) find (?:the|this|that) page"
    r"(?: you (?:requested|(?:are|were|re) looking for))?"
    r"|seite (?:wurde )?nicht gefunden|page (?:introuvable|non trouvée)|p[aá]gina (?:no|não) encontrada"
    r"|(?:diese|die) seite (?:existiert nicht|gibt es nicht)|cette page n existe pas"
    r"|pagina (?:non trovata|niet gevonden)|страница не найдена|сторінку не знайдено|stránka nenalezena"
    r"|strona nie (?:została znaleziona|istnieje)|nie znaleziono strony|sidan (?:hittades inte|kunde inte hittas)"
    r"|siden (?:blev|ble) ikke f[ui]n[dn]et|sivua ei löytynyt|sayfa bulunamadı|halaman tidak ditemukan"
    r"|ページが見つかりません|页面(?:不存在|未找到)|找不到(?:页面|頁面|網頁)|페이지를 찾을 수 없습니다"
)
_NOISE = r"(?:oops|whoops|sorry|http|error|erreur|fehler|404)"
_NOT_FOUND = re.compile(
    rf"(?:{_NOISE} )*(?:{_MISSING_PAGE}|404|(?:file )?not found|nothing found|nicht gefunden)(?: error| 404)*"
)
_PART_SEPARATOR = re.compile(r"\s(?:[–—·•»/-]|::)\s|[|｜]")


def says_not_found(title: str | None, text: str) -> bool:
    """Whether the title or the first line of a short page is a notice that there is no such page."""
    if len(text) >= _LONGEST_PAGE:
        return False
    first_line = text.partition("\n")[0]
    return _is_notice(title or "") or _is_notice(first_line)


def explains_something(document: Document, text: str) -> bool:
    """Whether a page that says "not found" is a manual's page about that error.

    Such a page has prose, and code or sections. A notice has an apology, and links.
    """
    link_text = sum(len(link.text) for link in document.select("a[href]"))
    prose = len(text) - link_text
    has_structure = document.select_one("pre, table, dl") is not None or len(document.select("h2, h3")) >= 2
    return prose >= _LONGEST_APOLOGY or (has_structure and prose >= _SHORTEST_EXPLANATION)


def is_about_not_found(url: str, text: str) -> bool:
    """Whether a page that says "not found" has some more text, and an address such as /errors/404."""
    if len(text) < _SHORTEST_TOPIC_PAGE:
        return False
    path = without_query(url).split("/", maxsplit=3)[-1]
    return bool(_TOPIC_PATH.search(path))


def _is_notice(line: str) -> bool:
    """Whether a whole part of the line says so, as in "Acme | Not found". A mention is not enough."""
    for part in _PART_SEPARATOR.split(line[:_LONGEST_NOTICE]):
        if _NOT_FOUND.fullmatch(_words(part)):
            return True
        # After a colon or full stop, a bare "404" or "not found" is more often a topic.
        clauses = re.split(r"[:.!]", part)
        if any(re.fullmatch(_MISSING_PAGE, _words(clause)) for clause in clauses):
            return True
    return False


def _words(text: str) -> str:
    """In lower case and without punctuation. "#404" and "$404" stay as they are, being no status."""
    return " ".join(re.findall(r"[\w#$€£]+", text.lower()))
