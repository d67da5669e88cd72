import crawler
from tests.engine.freshness.recrawling import article, star
from tests.support.site import Reply

SAVE = "def hook(records): note(*[['/' + each['url'].rpartition('/')[2], each['live']] for each in records])"


def test_a_sink_gets_new_changed_and_removed_pages_and_nothing_else(both, code):
    site = both.first(star(12) | {"/11": None}, sink_hook=code(SAVE))
    assert dict(code.take_notes()) == dict.fromkeys(star(11), True)
    site.routes |= {"/1": article("news"), "/2": Reply("Gone", 410)}
    both.again()
    assert dict(code.take_notes()) == {"/1": True, "/2": False}


def test_one_that_is_added_later_gets_all_the_kept_pages(crawl, code):
    crawl.first(star(12), keep=r"/1\d?$")
    crawl.again(sink_hook=code(SAVE))
    assert dict(code.take_notes()) == dict.fromkeys(["/1", "/10", "/11"], True)


def test_one_that_fails_holds_up_no_page_and_catches_up_once_its_file_is_mended(both, code):
    both.first(star(3), sink_hook=code("def hook(records): raise OSError('the database is away')"))
    status, worker = crawler.status(data=both.data), both.worker()
    assert (status["state"], status["sink"]["up_to_date"]) == ("complete", False)
    assert "the database is away" in status["sink"]["fault"]
    both.worker = lambda: worker
    for source in ("def hook(records): sys.exit()", SAVE):
        code(source)
        both.let_pass(20)
        both.do_jobs()
    assert dict(code.take_notes()) == dict.fromkeys(star(3), True)
    assert crawler.status(data=both.data)["sink"] == {"up_to_date": True, "fault": None}
