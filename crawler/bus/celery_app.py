"""The Celery app. Its messages are only wake-ups: the work itself is in the database."""

import os

from kombu import Exchange, Queue
from kombu.exceptions import KombuError

from crawler.bus.broker import RedisBus
from crawler.bus.celery_isolation import IsolatedCelery, command_line_options
from crawler.core.errors import UnavailableError, UsageError
from crawler.core.settings import LOCAL_REDIS, Settings
from crawler.core.states import Stage
from crawler.models import cluster
from crawler.models.database import Database

# Flower has no sign-in and shows every crawl, so it stays on this machine unless given --address.
os.environ.setdefault("FLOWER_ADDRESS", "127.0.0.1")
# A crawl's counts are in the result column, which Flower hides by default.
os.environ.setdefault("FLOWER_TASKS_COLUMNS", "name,state,args,kwargs,result,received,runtime,worker")

REDIS_URL = os.environ.get("CRAWLER_REDIS_URL", "").strip() or LOCAL_REDIS


def _make_app() -> IsolatedCelery:
    typed = command_line_options("crawler")
    for option in ("broker", "result_backend"):
        # Callers and the other workers know only the variable, so their starts would never reach this Redis.
        if typed.get(option, REDIS_URL) != REDIS_URL:
            flag = "--" + option.replace("_", "-")
            raise SystemExit(f"crawler: {flag} cannot choose the crawler's Redis. Set CRAWLER_REDIS_URL instead.")
    return IsolatedCelery(
        "crawler",
        import_path=f"{__name__}:app",
        broker=REDIS_URL,
        backend=REDIS_URL,
        include=["crawler.tasks.work", "crawler.tasks.maintenance"],
        config_source=typed.get("config"),
        loader=typed.get("loader"),
    )


app = _make_app()
app.conf.update(
    task_queues=[Queue(stage.value, Exchange(stage.value), routing_key=stage.value) for stage in Stage],
    task_default_queue=Stage.FETCH.value,
    task_routes={f"crawler.{stage}": {"queue": stage.value} for stage in Stage},
    task_ignore_result=True,
    result_expires=86400,
    # A busy process must not sit on a message that an idle one could take. Autoscaling needs both as well.
    worker_prefetch_multiplier=1,
    task_acks_late=True,
    worker_send_task_events=True,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    broker_connection_retry_on_startup=True,
    broker_connection_max_retries=None,
    broker_transport_options={
        "socket_timeout": 5,
        "socket_connect_timeout": 5,
        "visibility_timeout": 300,
        "max_retries": 1,
    },
    redis_socket_timeout=5,
    redis_socket_connect_timeout=5,
)


def redis_bus(settings: Settings) -> RedisBus:
    def send_task(stage: Stage) -> None:
        try:
            app.send_task(f"crawler.{stage}", ignore_result=True, retry=False)
        except (KombuError, OSError) as error:
            raise UnavailableError(str(error)) from error

    return RedisBus(settings.redis_url or LOCAL_REDIS, settings.seen_url, send_task)


def check_peers(bus: RedisBus, database: Database, *, is_worker: bool) -> None:
    """Workers that share a broker but not a database would take each other's wake-ups and crawl nothing."""
    identity = database.read(cluster.fact, "id") or database.write(cluster.identity)
    theirs, _, name = (bus.peers_database(f"{identity} {database.name}" if is_worker else None) or identity).partition(
        " "
    )
    if theirs != identity:
        raise UsageError(
            f"The workers on this Redis use {name}, which is not the database used here ({database.name}). "
            "Set the same CRAWLER_DATABASE_URL or CRAWLER_DATA as they have."
        )
