"""Which of a page's links are to be checked, and which of its assets stored."""

from collections.abc import Iterator

from crawler.core.options import Options
from crawler.core.records import Content, Link
from crawler.core.states import Kind
from crawler.rules.links import followed
from crawler.rules.urls import extension_of


def checks_and_assets(
    options: Options, content: Content, *, is_single: bool = False
) -> Iterator[tuple[Kind, list[str]]]:
    """The link checks and assets that a page calls for, in groups of one kind.

    Its links to other sites are among them only if the run `is_single`, and so follows no link. Otherwise those
    become checks where the scope is applied.
    """
    if is_single and options.check_external:
        yield Kind.CHECK, followed(link for link in content.links if "external" in link.kind)

    if content.embeds:
        yield embeds_to_request(options, content)

    if options.check_files:
        yield Kind.CHECK, followed(_files_to_check(options, content))


def embeds_to_request(options: Options, content: Content) -> tuple[Kind, list[str]]:
    """Those of a page's or a style sheet's embeds that the options call for, and what they are requested as."""
    if options.assets:
        return Kind.ASSET, [embed.url for embed in content.embeds]
    if options.check_files:
        return Kind.CHECK, followed(_embeds_to_check(options, content))
    return Kind.CHECK, []


def _embeds_to_check(options: Options, content: Content) -> list[Link]:
    if options.check_external:
        return content.embeds
    return [embed for embed in content.embeds if "internal" in embed.kind]


def _files_to_check(options: Options, content: Content) -> list[Link]:
    files = [link for link in content.links if link.kind == "internal_file"]
    if options.pdf:  # Then PDFs are fetched as pages.
        return [link for link in files if extension_of(link.url) != "pdf"]
    return files
