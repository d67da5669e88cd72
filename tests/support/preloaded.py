"""What the fork server loads. No module here may start a thread or read a CRAWLER_ variable as it is imported."""

import gc
import sys
from importlib import import_module

from crawler.rules.urls import domain_of

_COMMANDS = """
    crawler.__main__ crawler.cli.main crawler.local.supervisor crawler.ui.terminal.progress
    crawler.api.control crawler.api.crawl crawler.api.follow crawler.api.queries
    crawler.features.audit.api crawler.features.exports.api crawler.features.recovery.api crawler.features.search.api
    encodings.ascii encodings.idna multiprocessing.popen_forkserver pkgutil
"""
_POSTGRES = "crawler.models.postgres_driver crawler.models.upgrade psycopg2.extras sqlalchemy.dialects.postgresql"
_CELERY = """
    celery.app.amqp celery.app.control celery.app.log celery.apps.worker celery.backends.redis celery.bin.celery
    celery.concurrency.prefork celery.events.dispatcher celery.result celery.worker.autoscale celery.worker.strategy
    billiard.sharedctypes billiard.synchronize cffi.cparser kombu.transport.redis prometheus_client
    crawler.bus.broker crawler.bus.celery_isolation crawler.bus.worker_consumer
"""
_SERVER = "crawler.web.application crawler.web.server"

for group in (_COMMANDS, _POSTGRES, _CELERY, _SERVER):
    for name in group.split():
        import_module(name)
domain_of("https://example.org/")  # It reads the list of public suffixes.

assert "crawler.bus.celery_app" not in sys.modules, "It has read CRAWLER_REDIS_URL."
gc.freeze()  # A collection in a fork would copy every page that it looks at.
