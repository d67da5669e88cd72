"""What each manual's authors say is found where. Each function gives pairs of some words and their place."""

import html
import re
import tomllib
import zlib
from collections.abc import Iterator
from pathlib import Path

from benchmarks.relevance.manuals import MANUALS, one_line, page_paths, parse_page, read_page
from benchmarks.relevance.places import text_place

Answers = Iterator[tuple[str, str]]

INVENTORY_LINE = re.compile(r"(?P<name>.+?) (?P<role>\w+:\S+) -?\d+ (?P<place>\S*) .*")
NAME_ROLES = ("py:", "std:setting", "std:envvar")
SETTING_SUFFIX = " configuration parameter"


def sphinx_names(manual: str) -> Answers:
    """Such as `os.path.join`. Nobody types Django's long module paths, so there it is `QuerySet.select_related`."""
    for name, place in _inventory(manual, NAME_ROLES):
        if manual == "django":
            name = re.sub(r"^([a-z0-9_]+\.)+(?=[A-Z])", "", name)
        if re.fullmatch(r"[\w.]+", name):
            yield name, place


def sphinx_short_names(manual: str) -> Answers:
    """The last part of a dotted name, such as `select_related`."""
    for name, place in _inventory(manual, NAME_ROLES):
        last_part = name.rpartition(".")[2]
        if re.fullmatch(r"\w{4,}", last_part):
            yield last_part, place


def sphinx_glossary(manual: str) -> Answers:
    return _inventory(manual, ("std:term",))


def _inventory(manual: str, roles: tuple[str, ...]) -> Answers:
    *_header, packed = (MANUALS[manual].folder / "objects.inv").read_bytes().split(b"\n", 4)
    for entry in INVENTORY_LINE.finditer(zlib.decompress(packed).decode()):
        if entry["role"].startswith(roles):
            yield entry["name"], entry["place"].replace("$", entry["name"])


def postgres_settings(manual: str) -> Answers:
    for path in page_paths(manual):
        if path.startswith("runtime-config-"):
            for term in parse_page(manual, path).xpath("//dt[starts-with(@id, 'GUC-')]"):
                yield term.findtext(".//code"), f"{path}#{term.get('id')}"


def postgres_index(manual: str) -> Answers:
    """The book index's main entries, but for the settings."""
    for link in parse_page(manual, "bookindex.html").xpath("//div[@class='indexdiv']/dl/dt/a[@class='indexterm']"):
        term = one_line(link.getparent().text).removesuffix(",")
        if not term.endswith(SETTING_SUFFIX):
            yield term, link.get("href")


def sqlite_keywords(manual: str) -> Answers:
    for link in parse_page(manual, "keyword_index.html").xpath("//ul[@class='lessindent']/li/a"):
        yield one_line(link.text_content()), link.get("href")


def git_commands(manual: str) -> Answers:
    """Those that git's own page lists."""
    for path in parse_page(manual, "git.html").xpath("//dt/a[starts-with(@href, 'git-')]/@href"):
        if path in page_paths(manual):
            yield path.removesuffix(".html").replace("-", " ", 1), str(path)


def git_flags(manual: str) -> Answers:
    """Such as `git commit -m`. Options have no anchors, so a place is the option and the words after it."""
    for command, path in git_commands(manual):
        for term in parse_page(manual, path).xpath("//h2[@id='_options']/following-sibling::div//dt"):
            text = one_line(term.text_content())
            flag = re.match(r"--?[A-Za-z][\w-]*", text)
            if flag:
                next_words = term.getnext().text_content().split()[:3]
                yield f"{command} {flag[0]}", text_place(path, text, " ".join(next_words))


def titles(manual: str) -> Answers:
    """Without a chapter's number, or the manual's name at the end."""
    for path in page_paths(manual):
        match = re.search(r"<title>(.*?)</title>", read_page(manual, path), re.DOTALL)
        if match and not path.startswith("_modules/"):  # Source listings bear the names of the modules' own pages.
            title = one_line(html.unescape(match[1]))
            title = re.sub(r" — (Django|Python) [\d.]+ documentation$", "", title)
            yield re.sub(r"^(Chapter |Appendix |Part )?[\dA-Z][\d.IVX]*\. ", "", title), path


def questions(manual: str) -> Answers:
    """Written and labelled by a model, unlike the rest."""
    with Path(__file__).with_name("questions.toml").open("rb") as file:
        for question, paths in tomllib.load(file)[manual].items():
            for path in paths:
                yield question, path
