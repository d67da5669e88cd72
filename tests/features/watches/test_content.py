"""`--content` chooses the text that a watch compares."""

import pytest

from crawler.core.errors import UsageError
from crawler.features.watches.watch_config import checked_target, read_targets
from tests.engine.freshness.recrawling import tagged
from tests.released.earlier_reading import edit_in

URL = "http://127.0.0.1/"


def offer(price, teaser):
    return tagged(f"<h1>Kettle</h1><p id=offer>It costs {price}</p><p>See our {teaser} too</p>")


def test_a_new_content_is_no_change_and_loses_no_edit(watcher, serve):
    site = serve({"/": offer(20, "toaster")})
    watcher.add(site.url)
    watcher.work()

    site.routes["/"] = offer(20, "blender")
    watcher.add(site.url, content="//p[@id='offer']")
    assert watcher.poll() == []
    site.routes["/"] = offer(20, "grinder")
    assert watcher.poll() == []

    watcher.add(site.url, content="page")  # The site would answer 304.
    assert watcher.poll() == []

    site.routes["/"] = offer(21, "steamer")
    watcher.add(site.url, content="#offer")
    (change,) = watcher.poll()
    assert edit_in(change) == ["-It costs 20", "+It costs 21"]
    assert (watcher["it"].polls, watcher["it"].changes) == (5, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"content": "p["}, "Bad --content"),
        ({"content": "main", "selector": "p"}, "give only one"),
        ({"content": "main", "json_path": "$.a"}, "only with a page's text"),
        ({"content": "main", "compare": "links"}, "only with a page's text"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(UsageError, match=message):
        checked_target({"url": URL, **options})


def test_content_atop_a_file_is_for_the_targets_that_compare_text(tmp_path):
    file = tmp_path / "targets.yaml"
    file.write_text(
        f"content: main\ntargets:\n- {URL}\n- {{url: '{URL}', selector: p}}\n- {{url: '{URL}', json-path: $.a}}"
    )
    assert [target.get("content") for target in read_targets(file).targets] == ["main", None, None]
