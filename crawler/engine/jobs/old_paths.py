"""Ask a site for the paths of the one that it replaces."""

from crawler.core.records import Candidate, Via
from crawler.core.states import Kind
from crawler.engine.jobs.context import JobContext
from crawler.engine.replacement import Counterparts, old_crawl_of, site_pages

# Like a page that an earlier run had, such a path is known although no link leads to it.
_RECHECK = Via(recheck=True)


def ask_for_old_paths(job: JobContext) -> None:
    """Do this once the run has nothing else left, so that what the site links to or lists is recorded as that."""
    database = job.context.db
    run_context = job.run_context
    old_crawl = database.read(old_crawl_of, run_context.crawl)
    if not old_crawl:
        return
    counterparts = database.read(Counterparts, run_context.crawl)
    if not counterparts.main_origin:
        return

    for old_pages in site_pages(database, old_crawl.id, with_content=False):
        candidates = job.new_candidates()
        candidates.checks_outside = False
        for row, _ in old_pages:
            url = counterparts.of(row.url)
            if run_context.admission.is_tried_file(url, depth=None):  # Such as a PDF, which only the old crawl read.
                candidates.add_checks([url], Candidate("", Kind.CHECK, via=_RECHECK))
            candidates.force(Candidate(url, via=_RECHECK))
        job.enqueue(candidates)
