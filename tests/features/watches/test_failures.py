"""A failure is no change, and a watch always has a next poll."""

import base64

from crawler.core.notes import Cause, Note
from crawler.core.states import Stage
from crawler.engine.downloader.scheduler import Scheduler
from crawler.engine.downloader.segment_writer import SegmentWriter
from crawler.extensions import EXTENSIONS
from crawler.models import hosts
from tests.features.watches.rig import as_json
from tests.support.site import Reply, plain, redirect, refusing_port

GOOD = as_json({"price": 10})
BAD = {
    "gone": (Reply(status=404), "HTTP 404"),
    "error": (Reply("<p>Oops", 500), "HTTP 500"),
    "soft": ("<title>Page not found</title><p>Sorry", "the page says that it was not found"),
    "down": ("<p>Back soon", "its answer is a page, and used to be JSON"),
    "cut": (as_json('{"price": '), "its answer is not JSON"),
    "packed": (Reply(b"\x1f\x8b\x08junk" * 9, headers={"Content-Encoding": "gzip"}), "its body is truncated"),
    "loop": (redirect("/loop#again"), "it redirects in a loop, too often, or off the web"),
    "mail": (redirect("mailto:a@a.test"), "it redirects in a loop, too often, or off the web"),
    "long": (redirect("/" + "x" * 9000), "it redirects to a URL that is not followed (too_long)"),
    "forbidden": (redirect("/private"), "robots.txt forbids it"),
}


def test_a_bad_answer_is_a_failure_and_the_watch_recovers(anywhere, serve):
    site = serve({"/robots.txt": plain("User-agent: *\nDisallow: /private"), "*": GOOD})
    for name in BAD:
        anywhere.add(f"{site.origin}/{name}", name)
    anywhere.work()

    site.routes |= {f"/{name}": reply for name, (reply, _) in BAD.items()}
    anywhere.let_pass(61)
    assert anywhere.work() == []
    assert {name: anywhere[name].note for name in BAD} == {name: note for name, (_, note) in BAD.items()}
    assert {(anywhere[name].failures, anywhere[name].seconds) for name in BAD} == {(1, 60)}
    assert "/private" not in site.paths

    site.routes |= {f"/{name}": GOOD for name in BAD}
    anywhere.let_pass(61)
    assert anywhere.work() == []
    assert {(anywhere[name].polls, anywhere[name].failures, anywhere[name].note) for name in BAD} == {(3, 0, None)}
    assert anywhere.is_idle


def test_a_dead_host_fails_each_poll_until_it_is_back(anywhere, serve):
    site = serve({"/robots.txt": b"", "/": b""})
    anywhere.add(site.url)
    assert anywhere.poll() + anywhere.poll() == []
    assert anywhere["it"].failures == 2
    assert anywhere["it"].note.startswith("it could not be reached")
    site.routes = {"/": GOOD}
    assert [each["kind"] for each in anywhere.poll()] == ["added"]


def test_a_redirect_to_a_dead_host_fails_and_recovers(watcher, serve):
    with refusing_port() as port:
        dead = redirect(f"http://127.0.0.1:{port}/")
        site = serve({"/robots.txt": dead, "/": dead})
        watcher.add(site.url)
        watcher.poll()
        assert watcher["it"].note == "its robots.txt redirects to a site that was given up"
        del site.routes["/robots.txt"]
        watcher.poll()
        assert watcher["it"].note.startswith("it could not be reached")
    site.routes["/"] = GOOD
    assert [each["kind"] for each in watcher.poll()] == ["added"]


def test_a_site_given_up_for_its_crawl_delay_is_asked_again(watcher, serve):
    site = serve({"/robots.txt": plain("User-agent: *\nCrawl-delay: 700"), "/": GOOD})
    watcher.add(site.url)
    watcher.poll()
    assert "Crawl-delay" in watcher["it"].note
    del site.routes["/robots.txt"]
    assert [each["kind"] for each in watcher.poll()] == ["added"]


def test_a_fetcher_that_keeps_a_host_learns_that_its_site_is_tried_again(watcher, serve):
    watcher.add(serve({}).url)
    scheduler = Scheduler(watcher.worker(), lease := watcher.lease(Stage.FETCH), EXTENSIONS.handlers)
    scheduler.claim(1)
    watcher.db.read(scheduler.sync_queues)
    (queue,) = scheduler.queues
    queue.health.blocked = Note(Cause.UNREACHABLE, "timeout")
    (writer := SegmentWriter(queue.run_context, lease, 0)).queues.add(queue)
    writer.commit(watcher.worker(), [])
    watcher.work()
    watcher.db.read(scheduler.sync_queues)
    assert watcher["it"].failures == 1
    assert [queue.health.blocked for queue in scheduler.queues] == [None]


def test_a_poll_whose_fetcher_dies_is_made_by_another(anywhere, serve):
    anywhere.add(serve({"/": GOOD}).url)
    anywhere.poll()
    anywhere.let_pass(61)
    lease = anywhere.lease()
    lease.write(lambda db: hosts.claim(db, lease.id, [anywhere.crawl_id], 1, ()))
    assert len(anywhere.take(lease)) == 1
    anywhere.let_pass(31)
    anywhere.work()
    assert (anywhere["it"].polls, anywhere["it"].failures, anywhere.is_idle) == (2, 0, True)


def test_an_answer_on_its_way_is_dropped_when_its_watch_is_replaced_or_removed(anywhere, serve):
    site = serve({"*": lambda hit: f"<p>{hit.path} {hit.nth}"})
    anywhere.add(f"{site.origin}/old")
    anywhere.poll()
    anywhere.let_pass(61)
    anywhere.fetch()
    anywhere.add(f"{site.origin}/new")
    assert [(each["kind"], each["url"]) for each in anywhere.work()] == [("added", f"{site.origin}/new")]
    anywhere.let_pass(61)
    anywhere.fetch()
    anywhere.remove()
    anywhere.let_pass(3600)
    assert anywhere.work() == []
    assert site.paths == ["/old", "/old", "/new", "/new"]
    assert anywhere.is_idle


def test_a_new_interval_keeps_the_history_and_holds_at_once(anywhere, serve):
    site = serve({"/": GOOD})
    anywhere.add(site.url, interval="1h")
    anywhere.poll()
    anywhere.add(site.url, interval=5)
    anywhere.let_pass(6)
    assert (anywhere.work(), anywhere["it"].polls, anywhere["it"].seconds) == ([], 2, 8)


def test_a_missing_variable_fails_its_own_watch_alone(watcher, serve, monkeypatch):
    site = serve({"/": GOOD})
    watcher.add(site.url, header="X-Key: env:SHOP_KEY")
    watcher.add(site.url, "open")
    assert [each["watch"] for each in watcher.work()] == ["open"]
    assert watcher["it"].note == "the variable SHOP_KEY is not set where the worker runs"
    monkeypatch.setenv("SHOP_KEY", "sesame")
    assert [each["watch"] for each in watcher.poll()] == ["it"]
    assert [hit.headers.get("x-key") for hit in site.hits].count("sesame") == 1


def test_credentials_and_the_session_that_they_open_stay_with_their_watch(anywhere, serve, caplog):
    other = serve({"/": GOOD})
    session = redirect("/inside", Set_Cookie="session=ann")
    site = serve({"/door": session, "/inside": redirect(other.url), "/open": GOOD})
    anywhere.add(f"{site.origin}/door", auth="ann:hunter2", header="X-Key: sesame")
    anywhere.poll()
    anywhere.add(f"{site.origin}/open", "open")
    anywhere.work()

    def secrets(hit):
        return [hit.headers[name] for name in ("authorization", "x-key", "cookie") if name in hit.headers]

    given = ["Basic " + base64.b64encode(b"ann:hunter2").decode(), "sesame"]
    expected = {"/robots.txt": [], "/door": given, "/inside": [*given, "session=ann"], "/open": []}
    assert {hit.path: secrets(hit) for hit in site.hits} == expected
    assert [secrets(hit) for hit in other.hits] == [[], []]
    assert "hunter2" not in caplog.text
    anywhere.remove()
    assert anywhere.value("SELECT count(*) FROM cookies") == 0
