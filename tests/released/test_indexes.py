"""An index of 0.1.0 is replaced with nobody asking."""

import pytest

from crawler.features.search.index import versions
from crawler.store.base import open_store
from tests.released import world
from tests.released.test_formats import thaw as thaw
from tests.support.deployment import wait_until
from tests.web.support import client_of

pytestmark = pytest.mark.no_tables


def served_format(store, name):
    for uid, number in versions.newest(store).items():
        version = versions.read(store, uid, number)
        if version.name == name:
            return version.served.format
    return None


def test_starting_the_workers_or_the_server_replaces_it(thaw):
    old = thaw("0.1.0")
    store = open_store(str(old.store))
    assert served_format(store, "manual") == 1

    def wait_for_replacement():
        wait_until(lambda: served_format(store, "manual") == versions.FORMAT, "the index to be replaced")

    if old.is_cluster:
        old.start_workers()
        wait_for_replacement()
    else:
        with client_of(old.deployment.data):
            wait_for_replacement()

    assert world.search(old.deployment, "kettles") == old.expected["searches"]["kettles"]
    assert not [path for path in old.site.paths if path.startswith(world.MANUAL)]
