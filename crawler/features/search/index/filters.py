"""The queries for a search's filters. They add nothing to a page's score."""

from collections.abc import Sequence
from urllib.parse import unquote

from tantivy import Occur, Query

from crawler.features.search.index.query_pieces import any_of, starts_with, tag
from crawler.features.search.index.schema import SHOWN
from crawler.features.search.index.syntax import Filter
from crawler.rules.urls import host_of, is_web, origin_of, resolve

_TYPE_ALIASES = {"htm": "html", "txt": "text"}


def filter_queries(crawl: str, filters: Sequence[Filter], excluded: Sequence[Filter]) -> list[Query]:
    """What the pages of one crawl must all match. Its name may be given as a site."""
    whole_crawl = Filter("site", crawl)
    if whole_crawl in excluded:
        return [Query.empty_query()]
    queries = [_filter_query(filter) for filter in filters if filter != whole_crawl]
    return queries + [_all_except(_filter_query(filter)) for filter in excluded]


def _filter_query(filter: Filter) -> Query:
    """The pages that pass a filter."""
    value = filter.value.strip()
    if filter.name == "site":
        return _site_filter(value)
    if filter.name == "path":
        if value.startswith("/"):
            return _path_filter(value)
        return any_of([_path_filter(f"/{value}"), _site_filter(value)])  # It may be a pasted address.
    value = value.lower()
    return tag(f"{filter.name}:{_TYPE_ALIASES.get(value, value)}")


def _all_except(query: Query) -> Query:
    """The shown pages that do not match a query."""
    return Query.boolean_query([(Occur.Must, tag(SHOWN)), (Occur.MustNot, query)])


def _path_filter(prefix: str) -> Query:
    return starts_with("path", unquote(prefix, errors="replace"), score=0)


def _site_filter(site: str) -> Query:
    """The site is a host, a domain with or without `*.`, or a URL. Any of them may have a path."""
    if "://" not in site:
        site = "http://" + site.lstrip("*.")
    url = resolve(None, site.partition("#")[0])
    if not url or not is_web(url):
        return Query.empty_query()

    origin = origin_of(url)
    on_host = tag(f"site:{host_of(origin)}")
    path = url[len(origin) :]
    if path == "/":
        return on_host
    return Query.boolean_query([(Occur.Must, on_host), (Occur.Must, _path_filter(path))])
