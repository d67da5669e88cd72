"""What a kind of report is made of, and the parts that several queries share."""

from collections.abc import Iterable
from typing import NamedTuple

from crawler.features.audit.schema import Topic


class ReportKind(NamedTuple):
    """A kind of report. Most need only the first four fields, and only the table `urls`."""

    name: str  # As in `crawler report NAME`.
    title: str
    about: str  # A sentence for the HTML page.
    # Returns a row for each finding, with the worst first. Its columns are the report's. It may use the parameters
    # :slower_than, :url and :knows_all_links. If it has a column `problem`, the findings are also counted by that.
    sql: str

    # Columns for programs, which are only in JSON and CSV.
    data_columns: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()  # Every sort of finding that it can give, with the worst first.
    is_fault: bool = True  # Rather than an inventory, which `--fail-on all` leaves out.
    needs_url: bool = False  # It is about the one URL that `--url` names, so `all` leaves it out.

    # The links of this topic are collected, and each finding lists those that lead to it under `linked_from`.
    # The query must give the columns `url` and `links`, which is their number.
    link_topic: Topic | None = None
    needs_links_to: str | None = None  # A condition on `urls`. Links to those are collected under Topic.INLINK.
    needs_fragments: bool = False  # Collect the links of Topic.FRAGMENT, which takes parsing pages again.
    needs_targets: bool = False  # Fill the table `targets`.
    needs_outside_hosts: bool = False  # Fill the table `outside_hosts`.
    needs_broken_links: bool = False  # Fill the table `broken_links`, with all that the kind `broken` needs.
    needs_markup: bool = False  # Fill `without_h1` and the links of Topic.NO_ALT, which takes parsing every page again.
    needs_similar: bool = False  # Fill the table `similar`.
    needs_unreached: bool = False  # Fill the table `unreached`, and read the sitemaps again.
    needs_seeds: bool = False  # Fill the table `seeds`.
    needs_old_crawl: bool = False  # Fill the table `migration`. It applies only to a crawl made with --replaces.
    drops_stale_problems: bool = False  # Clear `urls.problem` where nothing on the site leads to the URL any more.


class Gap(NamedTuple):
    """Something that one kind of report has not tested."""

    sentence: str  # With its remedy.
    problems: tuple[str, ...] = ()  # Those of the kind's problems that it may hide. If none is named, it is any.
    is_total: bool = False  # Those were not tested at all, rather than for a part of the site.


def worst_first(column: str, values: Iterable[str]) -> str:
    """The terms of an ORDER BY that puts a column's values in this order."""
    return ", ".join(f"{column} != '{value}'" for value in values)


def linked_urls(topic: Topic) -> str:
    """A subquery that gives each URL with links of this topic, their `kind`, and the number of pages that have one."""
    return f"""(
        SELECT url, count(DISTINCT source) AS links, min(kind) AS kind
        FROM links WHERE topic = '{topic}' GROUP BY url)"""


# Parts of queries, each about the current row of `urls`.
REDIRECTS = "url IN (SELECT url FROM redirects)"
FAILS_OR_REDIRECTS = f"problem IS NOT NULL OR {REDIRECTS}"
IS_REDIRECT_TARGET = "EXISTS (SELECT 1 FROM urls other WHERE other.redirect_to = urls.url AND other.is_page)"
ITSELF_AND_REDIRECTS_TO_IT = "(SELECT urls.url UNION SELECT url FROM redirects WHERE final = urls.url)"
LISTING_SITEMAP = f"""(
    SELECT min(found_on) FROM urls listed
    WHERE in_sitemap AND listed.url IN {ITSELF_AND_REDIRECTS_TO_IT})"""
