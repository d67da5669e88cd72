"""Tell a page that answers 200 but says that it was not found."""

import re

from turbohtml import Document

_LONGEST = 2000  # Characters. A longer page has something else to say.
_LONGEST_APOLOGY = 700
_LEAST_EXPLANATION = 200
_TOPIC = re.compile(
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


def says_not_found(title: str | None, text: str) -> bool:
    return len(text) < _LONGEST and any(_is_notice(line[:200]) for line in (title or "", text.partition("\n")[0]))


def explains_something(document: Document, text: str) -> bool:
    """A manual's page about the error has prose, and code or sections. A notice has an apology, and links."""
    linked = sum(len(link.text) for link in document.select("a[href]"))
    prose = len(text) - linked
    has_structure = document.select_one("pre, table, dl") is not None or len(document.select("h2, h3")) >= 2
    return prose >= _LONGEST_APOLOGY or (has_structure and prose >= _LEAST_EXPLANATION)


def is_about_not_found(url: str, text: str) -> bool:
    """Whether the address of a page that says so, and more, names that as its topic."""
    return len(text) >= _LEAST_EXPLANATION // 2 and bool(_TOPIC.search(url.partition("?")[0].split("/", 3)[-1]))


def _is_notice(line: str) -> bool:
    """Whether a whole part of the line says so, as in "Acme | Not found". A mention is not enough."""
    parts = re.split(r"\s(?:[–—·•»/-]|::)\s|[|｜]", line)
    if any(_NOT_FOUND.fullmatch(_words(part)) for part in parts):
        return True
    # After a colon or full stop, a bare "404" or "not found" is more often a topic.
    return any(re.fullmatch(_MISSING_PAGE, _words(clause)) for part in parts for clause in re.split(r"[:.!]", part))


def _words(text: str) -> str:
    return " ".join(re.findall(r"[\w#$€£]+", text.lower()))
