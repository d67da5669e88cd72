"""The life cycles of a URL and of a run. The numbers are stored, so they never change.

    new ──▶ QUEUED ──lease──▶ FETCHING ──segment stored──▶ FETCHED ──parse──▶ DONE, FAILED or SKIPPED
     │        │ ▲                │                            │
     │        │ └────────────────┴────────────────────────────┘  a retry, a lost lease or a hand-over
     └────────┴──▶ SKIPPED       a rule refused it
A page that is not due goes from new straight to FETCHED, where its stored copy stands in for an answer.
A new run, a changed option, `retry` or `release` queues a URL again from DONE, FAILED or SKIPPED.
"""

from enum import IntEnum, StrEnum


class State(IntEnum):
    """Where a URL is in its life cycle."""

    QUEUED = 0
    FETCHING = 1
    FETCHED = 2
    DONE = 3
    FAILED = 4
    SKIPPED = 5

    @property
    def word(self) -> str:
        return self.name.lower()


class Kind(IntEnum):
    """What a URL is fetched for. All kinds share a host's slots, but only pages count towards a run's figures."""

    PAGE = 0
    ROBOTS = 1
    SITEMAP = 2
    WATCH = 3
    ASSET = 4  # Something that a page needs, of any type.
    CHECK = 5  # A link that is only tested.
    TWIN = 6  # A seed's page under the name that differs by www, to compare the two.


class RunState(StrEnum):
    """Where a run is in its life cycle. All but the first three are endings."""

    SCHEDULED = "scheduled"  # Declared, and not yet begun.
    RUNNING = "running"
    PAUSED = "paused"
    COMPLETE = "complete"
    LIMITED = "limited"
    BLOCKED = "blocked"
    FAILED = "failed"  # The site answered, but the user's code or ours made nothing of it.
    CANCELLED = "cancelled"


class Stage(StrEnum):
    """A step of the pipeline. The values are also the names of the Celery queues."""

    FETCH = "fetch"
    PARSE = "parse"
    RENDER = "render"


class Job(StrEnum):
    """What a batch on the parse or render queue asks for."""

    SEGMENT = "segment"  # Parse stored responses. With no segment, its URLs were not asked for.
    RELINK = "relink"  # Enqueue the stored links of some pages again.
    SEED = "seed"  # Queue the seeds.
    REJUDGE = "rejudge"  # Options have changed: judge the URLs that are not finished again.
    RESCOPE = "rescope"  # The same, and the links of finished pages too.
    WIDEN = "widen"  # Enqueue again the links of pages that were parsed before the scope last grew.
    RESTORE = "restore"  # Put the URLs of a stored segment back in the table.
    REPARSE = "reparse"  # Extract some pages again.
    SINGLE = "single"  # Queue the URLs that were named with --single.
    REFRESH = "refresh"  # Queue the seeds, feeds and sitemaps once more.
    RECHECK = "recheck"  # Queue the known pages that the run has not reached.
    TARGETS = "targets"  # Test the canonical and hreflang targets that are no pages of the run.
    SWEEP = "sweep"  # Judge the pages that are in doubt, and remove those that are gone.
    ANNOUNCE = "announce"  # Weigh the edits that wait, and log the changes that they make.
    REREAD = "reread"  # Extract again the pages of this run that were read with other options.
    CALLBACK = "callback"  # Some finished pages have other requests or seed columns: run their hooks again.
    SETTLE = "settle"  # Withdraw the requests that their pages no longer make.
    RERENDER = "rerender"  # Fetch again the pages of this run that had other steps in the browser.
    SIGN_IN = "sign_in"  # Call the login hook for some sites.
    RENDER = "render"  # Run one page's scripts. This alone is not for the parsers.


class Seeded(IntEnum):
    """Whether a site is one of the crawl's seeds, and how it became one."""

    NO = 0
    MOVED = 1  # A seed redirected here.
    UPGRADED = 2  # A given origin redirected here, to its own https form.
    GIVEN = 3  # The operator named it.


NOT_DUE = "not_due"  # The reason of a page whose stored copy stands in for an answer.
SOFT_404 = "soft_404"  # The reason of a seed that answered 200, but with no page.
GIVEN_UP = "given_up"  # The reason of a seed whose site was given up with no failed request.
SEED_DROPPED = "seed_dropped"  # The reason of a URL that only a dropped seed has reached.
HELD_BACK = "held_back"  # The reason of a sitemap whose entries wait for the comparison of a twin.
UNREQUESTED = "unrequested"  # The reason of a URL that only a hook led to, and that none asks for any more.
INTERNAL_ERROR = "internal_error"  # The reason of a URL that was passed over for a fault in the crawler itself.

LIVE = (RunState.RUNNING, RunState.PAUSED)  # The states of a run that has begun and not ended.

URGENT = 1  # A URL with a due time of this or less goes ahead of its site's others, whatever their priorities.

# A due time of HELD + n is a sentinel: the URL waits until the run has reached depth n and nothing else of its site
# and priority is due. That puts depth levels and sitemap entries in the same index as retries. A fraction more puts a
# URL last.
HELD = 1e12
