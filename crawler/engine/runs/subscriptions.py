"""Which consumers a crawl's options ask for. This is data, so that a start needs no consumer's code."""

from collections.abc import Collection
from typing import NamedTuple

from crawler.core.options import Options
from crawler.core.runs import Run
from crawler.models import consumers, events, runs
from crawler.models.consumers import ConsumerName
from crawler.models.session import Session
from crawler.rules.searchable import INDEX_FILTER_OPTIONS


class Subscription(NamedTuple):
    """Says when a crawl has a certain consumer, and how often that consumer gets a turn."""

    option: str  # The crawl has it while this is set.
    restarts_on: Collection[str]  # When one of these options changes, it reads the log from its beginning.
    interval: float  # Seconds between its turns while the crawl runs.

    def is_wanted(self, options: Options) -> bool:
        return bool(getattr(options, self.option))


SUBSCRIPTIONS: dict[str, Subscription] = {
    ConsumerName.INDEX: Subscription(option="index", restarts_on={*INDEX_FILTER_OPTIONS, "boost"}, interval=3.0),
    ConsumerName.SINK: Subscription(option="sink_hook", restarts_on={"sink_hook"}, interval=0.0),
}


def subscribe(db: Session, run: Run, options: Options, changed: Collection[str] = ()) -> None:
    """Bring a crawl's consumers into line with its options, of which some have just `changed`.

    One that is no longer wanted is left for its next turn, in which it clears up after itself.
    """
    runs.lock(db, run.id)
    for name, subscription in SUBSCRIPTIONS.items():
        if subscription.is_wanted(options):
            consumers.add(db, run.crawl_id, name, due=db.now + subscription.interval)
        if any(option in changed for option in subscription.restarts_on):
            consumers.start_again(db, run.crawl_id, name)
    wake_consumers(db, run)


def wake_consumers(db: Session, run: Run) -> None:
    """Give each consumer a turn though no page has changed, so that it sees how the crawl is now."""
    runs.lock(db, run.id)
    consumers.try_again(db, run.crawl_id)
    events.append(db, run, events=[])
