import json
import re
import signal

from tests.features.scrape.support import front
from tests.support.deployment import one_line
from tests.support.site import Gate, page, plain


def test_a_site_cannot_drive_the_terminal(serve, laptop):
    site = serve({"/": plain("a\x1b[2Jb\x9b2Jc\x07"), "/shop": "<b>\x1b[2J</b><b>two</b>"})
    arguments = ("scrape", site.url, site.url + "shop", "--extract", "text", "--field", "b=b", "--format")
    lines, text = (laptop.cli(*arguments, format).stdout for format in ("json", "text"))
    assert not re.search("[\x1b\x9b\x07]", lines + text)
    assert [json.loads(line)["url"] for line in lines.splitlines()] == [site.url, site.url + "shop"]
    assert f"==> {site.url}shop <==" in text
    assert "\nb: two\n" in text


def test_text_says_how_to_go_on_and_a_refusal_is_one_line(serve, laptop):
    site = serve({"/": front(12)})
    assert "no kind 'pictures'" in one_line(laptop.cli("scrape", site.url, "--extract", "pictures", status=2))
    result = laptop.cli("scrape", site.url, "--limit", 2, "--format", "text")
    assert (result.stdout.count(site.origin), "--cursor 2." in result.stderr) == (2, True)


def test_ctrl_c_does_not_wait_for_requests(serve, laptop):
    site = serve(routes := {f"/{n}": page() for n in range(5)})
    gate = Gate(routes, *routes)
    process = laptop.spawn("crawler", "scrape", *(site.origin + path for path in routes), "--timeout", 600)
    gate.wait()
    process.signal_all(signal.SIGINT)
    assert (process.wait(60), process.output.strip()) == (130, "")
    gate.open()
