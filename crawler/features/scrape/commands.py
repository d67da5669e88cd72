"""Commands for one page at a time, and for agents."""

import json as jsonlib
from typing import TYPE_CHECKING, Annotated, Any

import typer

import crawler
from crawler.core.errors import UsageError
from crawler.ui.terminal.flags import Data, OptionSet, given_of, with_options
from crawler.ui.terminal.output import say, show, show_json

if TYPE_CHECKING:
    from crawler.features.scrape.results import Scrape

commands = typer.Typer()
_KINDS = "auto (article or headlines), text, links, markdown, article, structured, tables or headlines."


def _scrape_options() -> OptionSet:
    from crawler.core.options import Options
    from crawler.features.scrape.results import SCRAPE_DEFAULTS, SCRAPING

    return OptionSet(Options, SCRAPING, SCRAPE_DEFAULTS)


@commands.command()
@with_options(_scrape_options)
def scrape(
    urls: Annotated[list[str], typer.Argument(metavar="URL")],
    *,
    extract: Annotated[list[str] | None, typer.Option(metavar="KIND", help=_KINDS)] = None,
    force_refresh: Annotated[bool, typer.Option("--force-refresh/--no-force-refresh", help="Skip the cache.")] = False,
    max_age: Annotated[str | None, typer.Option(metavar="TIME", help="How long a copy is fresh. Default: 2m.")] = None,
    limit: Annotated[int | None, typer.Option(metavar="N", help="Most items of each list.")] = None,
    cursor: Annotated[str | None, typer.Option("--cursor", metavar="CURSOR", help="From the last answer.")] = None,
    data: Data = None,
    format: Annotated[str, typer.Option(metavar="json|text", help="Several URLs give JSON lines.")] = "json",
    json: Annotated[bool, typer.Option("--json", help="Short for --format json.")] = False,
    **options: Any,
) -> None:
    """Fetch pages now and extract from them, with no crawl."""
    if format not in ("json", "text"):
        raise UsageError(f"There is no format {format!r}. Choose from json, text.")
    cache = {"force_refresh": force_refresh, "max_age": max_age, "limit": limit, "cursor": cursor, "data": data}
    answers = crawler.scrape(urls, extract, **cache, **given_of(options))
    if format == "text" and not json:
        parts = [[f"==> {each['url']} <=="] * (len(answers) > 1) + _parts(each) for each in answers if each["source"]]
        if text := "\n\n".join(part for each in parts for part in each):
            show(text)
        if cursor := answers[0]["cursor"] if len(answers) == 1 else None:
            say(f"There is more: add --cursor {cursor}")
    elif len(answers) == 1:
        show_json(answers[0])
    else:
        show(*map(jsonlib.dumps, answers))
    for answer in (answer for answer in answers if answer["error"]):
        say(f"{answer['url']}: {'an old copy is given, because ' * answer['stale']}{answer['error']}.")
    raise typer.Exit(int(any(answer["source"] is None for answer in answers)))


def _parts(answer: "Scrape") -> list[str]:
    article, structured = answer.get("article"), answer.get("structured")
    links = [(each["text"], each["url"]) for each in answer.get("links") or ()]
    links += [(each["title"], each["url"]) for each in answer.get("headlines") or ()]
    parts = [answer.get("text"), answer.get("markdown"), *((article["title"], article["text"]) if article else ())]
    parts += ["\n".join(" | ".join(row) for row in table["rows"]) for table in answer.get("tables") or ()]
    parts += [
        "\n".join(f"{text}\n  {url}" for text, url in links),
        jsonlib.dumps(structured, indent=2, ensure_ascii=False) if structured else None,
    ]
    fields = {
        name: value if isinstance(value, list) else [value or ""] for name, value in answer.get("fields", {}).items()
    }
    parts += ["\n".join(f"{name}: {value}" for name, values in fields.items() for value in values)]
    return [part.replace("\t", "    ") for part in parts if part]
