"""What a report could not test, so that having no findings is never taken for having no faults."""

from collections.abc import Callable, Iterator

from crawler.core.states import RunState, State
from crawler.features.audit.kinds.base import Gap, ReportKind
from crawler.features.audit.kinds.hreflang import HREFLANG
from crawler.features.audit.schema import IS_GOOD_PAGE, OUR_OWN_REASONS
from crawler.features.audit.survey.survey import Survey
from crawler.features.audit.target_gaps import ALTERNATE, CANONICAL, count_unread_pages, untested_targets
from crawler.rules.links import tests_links

_IS_SKIPPED = f"state = '{State.SKIPPED.word}' AND reason != 'file'"
_IS_UNREACHED = "id IN (SELECT id FROM unreached)"
_SEE_SKIPPED = "`crawler report skipped` lists them."
# One cause has one sentence, whichever kinds it affects, so that a report says it once.
_NO_OUTSIDE_LINKS = "Outside links were not tested. Crawl with --check-external for that."
_TARGETS_WAIT = "Some canonical or hreflang targets were not tested. The run has not got that far."


_Rule = Callable[[Survey], Iterator[Gap]]


def gaps_of(kind: ReportKind, survey: Survey) -> list[Gap]:
    if kind.needs_old_crawl:
        assert survey.migration
        return list(survey.migration.gaps())
    rules = _RULES.get(kind.name, _UNSEEN_PAGES)
    gaps = [gap for rule in rules for gap in rule(survey)]
    if not kind.is_fault:  # An inventory has no problems to name, and lists whatever there is.
        return [Gap(gap.sentence, is_total=gap.is_total and not gap.problems) for gap in gaps]
    return gaps


def _unfinished_run(survey: Survey) -> Iterator[Gap]:
    if survey.state != RunState.COMPLETE:
        yield Gap(f"The run is {survey.state}, so this covers only a part of the site.")


def _unfollowed_links(survey: Survey) -> Iterator[Gap]:
    if survey.has_only_single_pages:
        yield Gap("Links to the site's other pages were not followed. Crawl without --single for that.")
    elif not survey.options.follow:
        yield Gap("Links to the site's other pages were not followed. Crawl with --follow for that.")

    dead_ends = survey.count(f"{IS_GOOD_PAGE} AND is_dead_end")
    if dead_ends:
        yield Gap(f"Pages marked nofollow, whose links were not followed: {dead_ends:,}. See --no-robots.")
    if survey.links_to_production:
        has_only_seeds = not survey.count(f"{IS_GOOD_PAGE} AND NOT is_seed")
        yield Gap(_preview_of(survey.production), is_total=has_only_seeds)


def _unread_pages(survey: Survey) -> Iterator[Gap]:
    skipped = _tally(survey, _IS_SKIPPED)
    if skipped:
        yield Gap(f"URLs that were skipped, and so not tested: {skipped}. {_SEE_SKIPPED}")
    unreadable = _tally(survey, f"state = '{State.FAILED.word}' AND reason IN {OUR_OWN_REASONS}")
    if unreadable:
        yield Gap(f"URLs that the crawler could not read: {unreadable}. {_SEE_SKIPPED}")
    shells = survey.count("needs_scripts")
    if shells:
        yield Gap(f"Pages that seem to need their scripts, and were not rendered: {shells:,}. See --render.")


def _no_pages(survey: Survey) -> Iterator[Gap]:
    if not survey.good_pages:
        yield Gap("The crawl has no page to judge. `crawler report seeds` says why.", is_total=True)


def _waiting_checks(survey: Survey) -> Iterator[Gap]:
    """A budget can end a run before their turn, though it has every page."""
    waiting = survey.count(f"NOT is_page AND state = '{State.QUEUED.word}' AND error IS NULL")
    if waiting:
        yield Gap(f"Links and files not yet tested: {waiting:,}.")


def _unchecked_files(survey: Survey) -> Iterator[Gap]:
    if not survey.options.check_files and not survey.options.assets:
        yield Gap("Files and images were not tested. Crawl with --check-files for that.")


def _unchecked_outside_links(survey: Survey) -> Iterator[Gap]:
    if not survey.options.check_external:
        yield Gap(_NO_OUTSIDE_LINKS)


def _unchecked_fragments(survey: Survey) -> Iterator[Gap]:
    if not survey.options.keep_bodies:
        yield Gap(_no_bodies("Fragments"), problems=("fragment",), is_total=True)
        return
    yield from _absent_bodies(survey, "fragment")
    thin = survey.count("is_thin AND NOT needs_scripts AND url IN (SELECT url FROM fragments WHERE is_missing IS NULL)")
    if thin:
        sentence = f"Short pages whose scripts may add the fragments that links name: {thin:,}. See --render."
        yield Gap(sentence, problems=("fragment",))


def _no_https(survey: Survey) -> Iterator[Gap]:
    if survey.good_pages and not survey.count(f"{IS_GOOD_PAGE} AND url GLOB 'https:*'"):
        sentence = "Insecure links were not tested, because no page came over https. Crawl the https site for that."
        yield Gap(sentence, is_total=True)


def _unchecked_headings(survey: Survey) -> Iterator[Gap]:
    return _unchecked_markup(survey, "no_h1")


def _unchecked_alt_text(survey: Survey) -> Iterator[Gap]:
    return _unchecked_markup(survey, "no_alt")


def _unchecked_markup(survey: Survey, problem: str) -> Iterator[Gap]:
    if not survey.options.keep_bodies:
        yield Gap(_no_bodies("Headings and alt text"), problems=(problem,), is_total=True)
    else:
        yield from _absent_bodies(survey, problem)


def _absent_bodies(survey: Survey, problem: str) -> Iterator[Gap]:
    absent = survey.count("id IN (SELECT id FROM absent_bodies)")
    if absent:
        sentence = f"Pages with no stored body, whose markup was not tested: {absent:,}. Crawl with --force for that."
        yield Gap(sentence, problems=(problem,))


def _unchecked_own_targets(survey: Survey) -> Iterator[Gap]:
    """With no option for files, the sentence about those has the same remedy."""
    has_files = survey.options.check_files or survey.options.assets
    if has_files and untested_targets(survey.db, "TRUE", survey.production).own:
        yield Gap(_no_own_targets(survey), problems=("missing", "error", "soft_404"))


def _unchecked_canonicals(survey: Survey) -> Iterator[Gap]:
    if survey.production:  # If it is no preview after all, each of those links is a fault.
        yield Gap(_preview_of(survey.production), problems=("bad_canonical", "canonical"))
    yield from _unchecked_targets(survey, CANONICAL, problems=("bad_canonical",))


def _unchecked_alternates(survey: Survey) -> Iterator[Gap]:
    problems = ("no_return_link", "alternate_redirects", "alternate_not_indexed", "no_self_reference")
    yield from _unchecked_targets(survey, ALTERNATE, problems)
    unread = count_unread_pages(survey.db)
    if unread:
        remedy = "" if survey.options.keep_bodies else " Crawl with --keep-bodies for that."
        yield Gap(f"Pages whose hreflang could not be read: {unread:,}.{remedy}", HREFLANG.problems)


def _unchecked_targets(survey: Survey, where: str, problems: tuple[str, ...]) -> Iterator[Gap]:
    untested = untested_targets(survey.db, where, survey.production)
    if untested.own:
        yield Gap(_no_own_targets(survey), problems)
    if untested.in_production:
        yield Gap(_preview_of(survey.production), problems)
    if untested.outside:
        yield Gap(_TARGETS_WAIT if survey.options.check_external else _NO_OUTSIDE_LINKS, problems)


def _no_own_targets(survey: Survey) -> str:
    if tests_links(survey.options):
        return _TARGETS_WAIT
    return "Canonical and hreflang targets that nothing links to were not tested. Crawl with --check-files for that."


def _unseen_orphans(survey: Survey) -> Iterator[Gap]:
    cause = _why_no_search_for_orphans(survey)
    if cause:
        yield Gap(f"Orphans were not tested, because {cause}", is_total=True)
        return

    yield from _sitemap_gaps(survey)
    skipped = _tally(survey, f"in_sitemap AND {_IS_SKIPPED}")
    if skipped:
        yield Gap(f"Pages in a sitemap that were skipped, and may be orphans: {skipped}. {_SEE_SKIPPED}")
    unreached = survey.count(_IS_UNREACHED)
    if unreached and survey.unread_page:
        yield Gap(
            f"Possible orphans, which `crawler report unlinked` lists: {unreached:,}. "
            f"A page that was not read, such as {survey.unread_page}, may link to them. `crawler why` has the remedy."
        )


def _why_no_search_for_orphans(survey: Survey) -> str | None:
    """The end of a sentence, and a remedy."""
    if survey.has_only_single_pages:
        return "--single reads no sitemap. Crawl without it for that."
    if not survey.options.follow:
        return "--no-follow turns sitemaps off. Crawl with --follow for that."
    if survey.options.max_depth is not None:
        return "--max-depth turns sitemaps off. Crawl with --reset max-depth for that."
    if survey.state != RunState.COMPLETE:
        return f"the run is {survey.state}, and a page that it has not read may link to any other. Let a run complete."
    if not survey.sitemaps.covered_hosts and not survey.sitemaps.unstored:
        return _why_no_sitemap(survey)
    if survey.links_to_production and survey.count(_IS_UNREACHED):
        return f"links lead to {survey.production} in place of this site. {_alias_advice(survey.production)}"
    return None


def _why_no_sitemap(survey: Survey) -> str:
    sitemaps = survey.sitemaps
    if not survey.options.sitemaps:
        return "--no-sitemaps was given. Crawl with --sitemaps for that."
    if sitemaps.outside_origin:
        origin = sitemaps.outside_origin
        return f"the sitemap or robots.txt names {origin} in place of this site. {_alias_advice(origin)}"
    if sitemaps.failures:
        return f"a sitemap could not be read: {sitemaps.failures[0]}. Mend it, and crawl again."
    return "no sitemap lists the site's pages. Publish one as /sitemap.xml, or give its URL as a seed."


def _sitemap_gaps(survey: Survey) -> Iterator[Gap]:
    sitemaps = survey.sitemaps
    if sitemaps.failures:
        count = len(sitemaps.failures)
        yield Gap(f"Sitemaps that could not be read, and may list orphans: {count:,}, such as {sitemaps.failures[0]}.")
    if sitemaps.outside_origin:
        sentence = f"Sitemap entries on {sitemaps.outside_origin}, which is outside the crawl, were not tested."
        yield Gap(f"{sentence} {_alias_advice(sitemaps.outside_origin)}")
    if sitemaps.bare_hosts and sitemaps.unstored:
        sentence = "Orphans may not have been tested: the sitemaps are not stored, and may list no page of this site."
        yield Gap(f"{sentence} Crawl with --keep-bodies to be sure.")
    elif sitemaps.bare_hosts:
        yield Gap(f"Hosts with no sitemap, whose orphans were not tested: {sitemaps.bare_hosts:,}.")


def _tally(survey: Survey, condition: str) -> str:
    """Such as "robots 3, trap 1"."""
    return ", ".join(f"{reason} {count:,}" for reason, count in survey.count_by_reason(condition).items())


def _no_bodies(subject: str) -> str:
    return f"{subject} were not tested, because no bodies were kept. Crawl with --keep-bodies for that."


def _preview_of(origin: str | None) -> str:
    return f"Most canonical links name {origin}, and links to it were taken for outside links. {_alias_advice(origin)}"


def _alias_advice(origin: str | None) -> str:
    return f"If this is a preview of that site, crawl with --alias {origin}."


# These hold for any kind that is not named below.
_UNSEEN_PAGES = (_unfinished_run, _no_pages, _unread_pages, _unfollowed_links)
_UNSEEN_TARGETS = (*_UNSEEN_PAGES, _waiting_checks, _unchecked_files, _unchecked_outside_links)
_RULES: dict[str, tuple[_Rule, ...]] = {
    "broken": (*_UNSEEN_TARGETS, _unchecked_own_targets, _unchecked_fragments),
    "hreflang": (*_UNSEEN_PAGES, _unchecked_alternates),
    "hosts": (*_UNSEEN_TARGETS, _unchecked_fragments),
    "redirects": _UNSEEN_TARGETS,
    "insecure": (*_UNSEEN_PAGES, _unchecked_files, _no_https),
    "orphans": (_unseen_orphans,),
    "unlinked": (_unseen_orphans,),
    "metadata": (*_UNSEEN_PAGES, _unchecked_canonicals, _unchecked_headings),
    "images": (*_UNSEEN_PAGES, _unchecked_alt_text),
    "files": (*_UNSEEN_PAGES, _waiting_checks, _unchecked_files),
    "skipped": (_unfinished_run,),
    "seeds": (_unfinished_run,),
}
