"""Which function does each job of the parse queue, other than parsing a segment."""

import logging
from collections.abc import Callable
from functools import partial

from crawler.core import logs
from crawler.core.errors import HookError
from crawler.core.options import Options
from crawler.core.states import Job
from crawler.engine.extensions import Extensions
from crawler.engine.jobs import callbacks, rechecks, rejudge, relink, reparse, rerender, seeds
from crawler.engine.jobs.announce import announce
from crawler.engine.jobs.context import JobContext
from crawler.engine.jobs.link_targets import check_targets
from crawler.engine.jobs.reparse_requests import reparse_with_requests
from crawler.engine.jobs.settle import settle
from crawler.engine.jobs.sign_in import sign_in_again
from crawler.engine.jobs.sweep import sweep
from crawler.models import batches
from crawler.models.batches import Batch

# These need nothing but their run.
_RUN_JOBS: dict[Job, Callable[[JobContext], None]] = {
    Job.REFRESH: seeds.refresh,
    Job.RECHECK: rechecks.recheck_unreached,
    Job.TARGETS: check_targets,
    Job.SETTLE: settle,
    Job.SWEEP: sweep,
    Job.ANNOUNCE: announce,
    Job.WIDEN: relink.widen,
    Job.REJUDGE: partial(rejudge.rejudge, with_links=False),
    Job.RESCOPE: partial(rejudge.rejudge, with_links=True),
    Job.REREAD: reparse.reread,
    Job.RERENDER: rerender.rerender,
}
_PARSE_PAGES = (Job.REPARSE, Job.REREAD)
_CALL_URL_HOOK = (Job.REJUDGE, Job.RESCOPE, Job.RELINK, Job.WIDEN, Job.SETTLE)
_CALL_LOGIN_HOOK = (Job.SEED, Job.SINGLE, Job.SIGN_IN)


def do_job(job: JobContext, batch: Batch, extensions: Extensions) -> None:
    """Do the job that a batch names, and take the batch off the queue."""
    feature_job = extensions.jobs.get(Job(batch.job))
    if feature_job:
        feature_job(job, batch)
        return

    if batch.job in _PARSE_PAGES and batch.losses >= batches.MOST_LOSSES:
        logs.about(job.run_context.crawl.name, logging.WARNING, "some pages kill their parser, and stay as they were")
    else:
        _do_engine_job(job, batch, extensions)
    job.commit(lambda transaction: batches.finish(transaction, [batch]))


def _do_engine_job(job: JobContext, batch: Batch, extensions: Extensions) -> None:
    match Job(batch.job):
        case Job.SEED:
            for handler in extensions.handlers.values():
                handler.queue_at_start(job)
        case Job.SINGLE:
            seeds.load_singles(job, batch.singles())
        case Job.SIGN_IN:
            sign_in_again(job, batch.sites())
        case Job.RELINK:
            relink.relink(job, batch.url_ids())
        case Job.REPARSE:
            reparse_with_requests(job, batch.url_ids())
        case Job.CALLBACK:
            callbacks.run_callbacks(job, batch.url_ids(), keeps_killing=batch.losses > 1)
        case name if name in _RUN_JOBS:
            _RUN_JOBS[name](job)
        case name:
            raise LookupError(f"This worker was given no function for the job {name}.")


def blame_hooks(options: Options, batch: Batch) -> None:
    """Raise HookError for a job that calls a hook and keeps losing its worker.

    A job cannot be split as a segment can, so a hook that kills its worker would otherwise be called for ever.
    """
    if batch.losses < batches.MOST_LOSSES - 1:
        return
    if options.login_hook and batch.job in _CALL_LOGIN_HOOK:
        raise HookError("The login hook keeps killing its worker, or hangs.")
    if options.url_hook and batch.job in _CALL_URL_HOOK:
        raise HookError("The URL hook keeps killing its worker, or hangs.")
