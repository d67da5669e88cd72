"""Which function does each job of the parse queue, other than parsing a segment."""

import logging

from crawler.core import logs
from crawler.core.errors import HookError
from crawler.core.options import Options
from crawler.core.states import Job
from crawler.engine.extensions import Extensions
from crawler.engine.jobs import rechecks, reparse, rescope, seeds
from crawler.engine.jobs.context import JobContext
from crawler.engine.jobs.sign_in import sign_in_again
from crawler.engine.jobs.sweep import sweep
from crawler.models import batches
from crawler.models.batches import Batch

_CALL_URL_HOOK = (Job.REJUDGE, Job.RESCOPE, Job.RELINK, Job.WIDEN)
_CALL_LOGIN_HOOK = (Job.SEED, Job.SINGLE, Job.SIGN_IN)


def do_job(job: JobContext, batch: Batch, extensions: Extensions) -> None:
    of_feature = extensions.jobs.get(Job(batch.job))
    if of_feature:
        of_feature(job, batch)
        return
    match Job(batch.job):
        case Job.SEED:
            for handler in extensions.handlers.values():
                handler.queue_at_start(job)
        case Job.SINGLE:
            seeds.load_singles(job, batch.singles())
        case Job.REFRESH:
            seeds.refresh(job)
        case Job.RECHECK:
            rechecks.recheck_unreached(job)
        case Job.SWEEP:
            sweep(job)
        case Job.SIGN_IN:
            sign_in_again(job, batch.sites())
        case Job.WIDEN:
            rescope.widen(job)
        case Job.RELINK:
            rescope.relink(job, batch.url_ids())
        case Job.REJUDGE:
            rescope.rejudge(job, with_links=False)
        case Job.RESCOPE:
            rescope.rejudge(job, with_links=True)
        case Job.REPARSE | Job.REREAD if batch.losses >= batches.LOSSES:
            logs.about(
                job.run_context.crawl.name, logging.WARNING, "some pages kill their parser, and stay as they were"
            )
        case Job.REREAD:
            reparse.reread(job)
        case Job.REPARSE:
            reparse.reparse(job, batch.url_ids())
        case other:
            raise LookupError(f"This worker was given no function for the job {other}.")
    job.commit(lambda transaction: batches.finish(transaction, [batch]))


def blame_hooks(options: Options, batch: Batch) -> None:
    """A job cannot be split as a segment can, so a hook that kills its worker would be called for ever."""
    if batch.losses < batches.LOSSES - 1:
        return
    if options.login_hook and batch.job in _CALL_LOGIN_HOOK:
        raise HookError("The login hook keeps killing its worker, or hangs.")
    if options.url_hook and batch.job in _CALL_URL_HOOK:
        raise HookError("The URL hook keeps killing its worker, or hangs.")
