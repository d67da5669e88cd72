"""Old versions: exporting them, and dropping them without harm to the rest."""

import csv
import json

import pytest

import crawler
from crawler.core.states import Job
from crawler.models import batches, pages
from crawler.store.folder import FolderStore
from tests.engine.freshness.recrawling import article, on_both, on_sqlite, star, stored_records, tagged  # noqa: F401


def edition(price):
    return article("/0", more=f"<b>{price}</b>")


def four_runs(crawl):
    """/0 changes each time, /1 never does, and /2 and /3 are found gone."""
    site = crawl.first(star(4) | {"/0": edition(1), "/1": tagged(article("/1"))}, field=["price=b"])
    site.routes |= {"/": article("home", "/0", "/1", "/2"), "/2": None, "/3": None}
    for price in (2, 3, 4):
        site.routes["/0"] = edition(price)
        crawl.again()


def history(crawl, path):
    return [(each["version"], each["run"]) for each in crawler.history(data=crawl.data) if crawl.path(each) == path]


def essence(export):
    return {path: (each["live"], each["fetched_at"], each["text"], each["fields"]) for path, each in export.items()}


def test_history_is_exported_as_jsonl_and_csv(crawl, tmp_path):
    four_runs(crawl)
    for name in ("all.jsonl", "all.csv"):
        assert crawler.export(output=tmp_path / name, history=True, data=crawl.data) == 11
    lines = [json.loads(line) for line in (tmp_path / "all.jsonl").read_text().splitlines()]
    rows = list(csv.DictReader((tmp_path / "all.csv").read_text().splitlines(keepends=True)))

    def of(path, *names):
        return [tuple(each[name] for name in names) for each in lines if crawl.path(each) == path]

    assert of("/0", "run", "until_run", "fields") == [
        (run, run + 1 if run < 4 else None, {"price": str(run)}) for run in (1, 2, 3, 4)
    ]
    assert of("/2", "status", "until_run") == [(200, 2), (404, None)]
    assert [(row["text"], row["price"]) for row in rows] == [
        (e["text"] or "", e["fields"].get("price") or "") for e in lines
    ]


def test_prune_keeps_what_revisits_point_to_and_what_reparse_and_rebuild_need(both):
    four_runs(both)
    export, feed = both.export, list(crawler.changes(data=both.data))
    size = sum(each.stat().st_size for each in both.segments)
    assert crawler.prune(older_than="30d", data=both.data)["versions"] == 0
    assert crawler.prune(keep_versions=3, data=both.data)["versions"] == 1
    assert history(both, "/0") == [(2, 2), (3, 3), (4, 4)]
    assert crawler.prune(data=both.data)["versions"] == 5
    assert crawler.prune(data=both.data) == {"versions": 0, "bytes": 0}

    assert sum(each.stat().st_size for each in both.segments) < size / 2
    assert (both.export, list(crawler.changes(data=both.data))) == (export, feed)
    responses = stored_records(both, "response")
    assert {path: each["WARC-Refers-To-Date"] for path, each in stored_records(both, "revisit").items()} == {
        path: responses[path]["WARC-Date"] for path in ("/", "/1")
    }
    assert essence(both.rebuilt()) == essence(export)

    both.db.write(lambda db: db.rows("UPDATE pages SET title = 'spoilt', content = NULL"))
    both.write(lambda transaction: batches.add(transaction, Job.REPARSE, [row.url_id for row in both.rows.values()]))
    both.do_jobs()
    assert both.export == export


@pytest.mark.parametrize(("owner", "step"), [(pages, "move"), (FolderStore, "remove")])
def test_an_interrupted_prune_loses_nothing_and_can_be_run_again(crawl, monkeypatch, owner, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    four_runs(crawl)
    export, real = crawl.export, getattr(owner, step)
    # Only once a copy has been made.
    before = set(crawl.segments)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(owner, step, lambda *given: (interrupt if set(crawl.segments) - before else real)(*given))
        crawler.prune(data=crawl.data)
    assert essence(crawl.rebuilt()) == essence(export)
    crawler.prune(data=crawl.data)
    assert essence(crawl.rebuilt()) == essence(export)
    assert crawl.again(field=["head=title"]) == {}
    assert crawl.export["/1"]["fields"] == {"head": "/1"}
    assert crawl.site.paths.count("/1") == 1


def test_a_folder_that_a_file_server_added_is_passed_over(crawl):
    four_runs(crawl)
    (next(crawl.data.glob("store/crawls/*/runs")) / "@eaDir").mkdir()
    before = crawl.segments
    crawler.prune(data=crawl.data)
    assert crawl.segments != before
    assert crawler.export(output=crawl.data / "all.warc.gz", data=crawl.data)
