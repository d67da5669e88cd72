"""0.1.0 passed over `::text`, and applied a final `::attr()` to a whole comma list."""

import json
from contextlib import closing

import pytest

from crawler.core.options import Options
from crawler.engine.pages.extraction_config import ExtractionConfig
from crawler.models.schema import open_database
from tests.features.watches.rig import Watcher
from tests.released.downgrade import downgrade

RESPELLED = {
    "a=.price::text": "a=.price",
    "b=img, source::attr(src)": "b=:is(img, source)::attr(src)",
    "c=a::attr(href)": "c=a::attr(href)",
    "d=//svg/child::text": "d=//svg/child::text",
}


def test_stored_selectors_keep_their_meaning(settings):
    with closing(Watcher(settings)) as watcher:
        watcher.add("http://127.0.0.1/", selector=".price::text")
        options = json.dumps({"field": list(RESPELLED)})
        watcher.db.write(lambda db: db.execute("UPDATE crawls SET options = :options", options=options))
    downgrade(settings)

    with closing(open_database(settings)) as database:
        options = database.read(lambda db: db.value("SELECT options FROM crawls"))
        target = database.read(lambda db: db.value("SELECT target FROM watches"))
    assert json.loads(options)["field"] == list(RESPELLED.values())
    assert json.loads(target)["selector"] == ".price"


@pytest.mark.parametrize(("field", "released_mark"), [("a=p::text", "f923191d"), ("a=p, a::attr(id)", "8dea2ad6")])
def test_pages_are_read_again_if_the_old_spelling_is_given_again(field, released_mark):
    assert ExtractionConfig(Options(field=[field])).mark != released_mark
