"""What the dashboard calls the options, and the engine's messages in those words."""

import re

from crawler.core.options import Options, flag

# An option that is not here is called by its name.
_LABELS = {
    "url": "URLs to start from",
    "scope": "Follow links within",
    "include": "Only URLs that match",
    "exclude": "Skip URLs that match",
    "max_depth": "Most clicks deep",
    "max_host_pages": "Most pages from each host",
    "follow": "Follow links",
    "sitemaps": "Read sitemaps",
    "pdf": "Read PDFs too",
    "ignore_param": "Parameters to ignore",
    "keep_param": "Parameters to keep",
    "traps": "Park traps",
    "allow_trap": "Released traps",
    "allow_action": "Actions to follow",
    "crawl_host": "Only these hosts",
    "max_pages": "Most pages",
    "max_time": "Most time",
    "max_bytes": "Most bytes",
    "rate": "Requests a second",
    "robots": "Obey robots.txt",
    "max_redirects": "Most redirects",
    "max_page_size": "Largest page",
    "max_pdf_size": "Largest PDF",
    "verify_tls": "Check certificates",
    "ca_file": "Certificates to trust",
    "header": "Headers",
    "auth": "User and password",
    "dedup": "Seen filter",
    "field": "Fields",
    "keep": "Extract only URLs that match",
    "max_loads": "Most loads",
    "check_external": "Check outside links",
    "check_files": "Check files",
    "url_hook": "URL hook",
    "every": "Crawl again every",
    "at": "Time of day",
    "index": "Keep a search index",
    "public": "Public search",
}
# `crawler serve` has flags of the same names as some options.
_FLAG = re.compile(r"(?<!started with )(?<![\w'-])--([a-z][a-z-]*)")
_SENTENCE_GAP = re.compile(r"(?<=[.?]) ")
_NEEDLESS_ADVICE = re.compile(r"`crawler (crawl|delete|list|report|unschedule)\b|--reset")  # The pages have buttons.


def label(name: str) -> str:
    """What an option, or another field of a form, is called."""
    return _LABELS.get(name) or name.replace("_", " ").capitalize()


def options_in(message: str) -> list[str]:
    """The options whose flags a message has, in its order."""
    names = [word.replace("-", "_") for word in _FLAG.findall(message)]
    return [name for name in names if name in Options.model_fields]


def for_dashboard(message: str) -> str:
    """A message with labels in place of flags, and without the advice that is for a terminal."""
    first, *others = _SENTENCE_GAP.split(message)
    sentences = [first, *(sentence for sentence in others if not _NEEDLESS_ADVICE.search(sentence))]
    return _FLAG.sub(_quoted_label, " ".join(sentences))


def about_field(name: str, message: str) -> str:
    """A fault as it is shown beside its field: the label, and then the cause."""
    cause = re.sub(r"^Bad [\w-]+[:.] ", "", message)
    cause = re.sub(rf"^({name}|{flag(name)}) ", "it ", cause)
    cause = re.sub(r"a valid integer[^.]*", "a whole number", cause)  # These are pydantic's words.
    cause = re.sub(r"a valid number[^.]*", "a number", cause)
    cause = re.sub(r"such as --[\w-]+ ", "such as ", cause)
    return f"{label(name)}: {for_dashboard(cause)}"


def _quoted_label(match: re.Match[str]) -> str:
    name = match[1].replace("-", "_")
    if name in Options.model_fields or name == "name":
        return f"“{label(name)}”"
    return match[0]
