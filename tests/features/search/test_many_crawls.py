"""More crawls than may be open at once, and a server that is left alone."""

import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import crawler
from crawler.features.search import service
from crawler.features.search.index import searchable, searcher, versions
from crawler.store.folder import FolderStore
from tests.features.search.indexes import Page, Writer, new_store
from tests.support.deployment import wait_until
from tests.web.support import client_of

NAMES = [f"site{number:02}" for number in range(20)]
ROOM = 4  # Indexes.


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """A data folder with an index of two segments for each name. No test may change its store."""
    data = tmp_path_factory.mktemp("many")
    store = new_store(data)
    for number, name in enumerate(NAMES):
        writer = Writer(store, data / "writer", name)
        writer.write({f"{name}/a": Page("walrus " * (number % 3 + 1) + f"tusk{number}", title="Walrus")})
        writer.write({f"{name}/b": f"walrus and seal number{number}"})
    return data


@pytest.fixture
def little_room(monkeypatch):
    monkeypatch.setattr(searchable, "_MOST_OPEN_SEGMENTS", ROOM * searchable._LEAST_SEGMENTS)


def search(client, query="walrus", **parameters):
    response = client.get("/api/search", params={"q": query, **parameters})
    assert response.status_code == 200, response.text
    return response.json()


def open_names(client):
    return {name for name, index in client.app.state.search_service.indexes.items() if index.is_open}


def let_pass(client, seconds):
    client.app.state.search_service._refreshed_at -= seconds


def test_the_command_searches_more_segments_than_it_may_open_files(many, laptop):
    command = f"ulimit -n {2 * len(NAMES)} && crawler search walrus --json --data '{many}'"
    assert json.loads(laptop.run("sh", "-c", command).stdout)["total"] == 2 * len(NAMES)


def test_results_do_not_depend_on_how_many_indexes_are_open(many, request):
    def answers(client):
        queries = ["walrus", "seal tusk19", "walrsu", "tusk19 numbr19", "tus*", "type:html"]
        return [search(client, query, limit=3, offset=offset) for query in queries for offset in (0, 3, 30)]

    with client_of(many) as client:
        with_all_open = answers(client)
        assert open_names(client) == set(NAMES)
        assert with_all_open[1]["results"] == search(client, limit=100)["results"][3:6]
    request.getfixturevalue("little_room")
    with client_of(many) as client:
        assert answers(client) == with_all_open
        assert len(open_names(client)) == ROOM


@pytest.mark.usefixtures("little_room")
def test_the_sites_last_searched_by_name_stay_open_through_a_search_of_all(many):
    with client_of(many) as client:
        for name in [*NAMES[:ROOM], NAMES[0], NAMES[9]]:
            assert search(client, name=name)["total"] == 2
        assert search(client)["total"] == 2 * len(NAMES)
        assert open_names(client) == {NAMES[0], NAMES[2], NAMES[3], NAMES[9]}


def test_one_site_is_searched_while_a_search_of_all_is_stuck_and_others_are_turned_away(many, monkeypatch):
    has_begun, may_end = threading.Event(), threading.Event()
    real_find = searcher.find

    def slow_for_all(indexes, *arguments, **options):
        if len(indexes) > 1:
            has_begun.set()
            assert may_end.wait(30)
        return real_find(indexes, *arguments, **options)

    monkeypatch.setattr(searcher, "find", slow_for_all)
    monkeypatch.setattr(service, "_LONGEST_QUEUE_WAIT", 0.05)
    with client_of(many) as client, ThreadPoolExecutor() as pool:
        stuck = pool.submit(search, client)
        assert has_begun.wait(30)
        assert search(client, name=NAMES[0])["total"] == 2
        assert client.get("/api/search?q=walrus").status_code == 429
        may_end.set()
        assert stuck.result()["total"] == search(client)["total"] == 2 * len(NAMES)


@pytest.mark.usefixtures("little_room")
def test_the_cache_may_be_deleted_under_a_server(many):
    with client_of(many) as client:
        for name in ("", NAMES[0]):
            before = search(client, name=name)
            shutil.rmtree(many / "cache")
            assert search(client, name=name) == before


@pytest.fixture
def writer(tmp_path):
    """It shares its cache with the searchers, as on one machine."""
    writer = Writer(new_store(tmp_path), tmp_path / "cache/indexes")
    writer.write({"old": "walrus old"})
    return writer


def test_a_search_whose_version_is_cleaned_away_under_it_takes_the_next(writer, tmp_path, monkeypatch):
    real_search = searcher.search

    def overtaken(*arguments, **options):
        if writer.number == 1:
            writer.write({"old": None, "new": "walrus new"})
        return real_search(*arguments, **options)

    monkeypatch.setattr(searcher, "search", overtaken)
    assert [result["snippet"] for result in crawler.search("walrus", data=tmp_path)["results"]] == ["walrus new"]


def test_an_idle_server_leaves_the_store_alone_and_yet_its_next_answer_is_current(writer, tmp_path, monkeypatch):
    requests = []

    def note(store, name, *_):
        requests.append(name)

    with client_of(tmp_path) as client:
        search_service = client.app.state.search_service
        with monkeypatch.context() as patch:
            patch.setattr(FolderStore, "get", note)
            patch.setattr(FolderStore, "_entries", note)
            let_pass(client, 10)
            search_service.poll()
            assert client.get("/healthz").json() == {"status": "ok"}
        assert requests == []

        writer.write({"new": "walrus new"})
        assert search(client)["total"] == 2

        writer.public = False
        writer.write({})
        let_pass(client, 2)
        assert client.get("/api/search?q=walrus&name=docs").status_code == 404

        versions.withdraw(writer.store, writer.uid)
        let_pass(client, 60)
        wait_until(lambda: not search_service.indexes, "the look that is made unasked")


def test_a_store_that_hangs_holds_up_only_the_first_search_after_a_quiet_spell(writer, tmp_path, monkeypatch):
    is_back = threading.Event()
    stamps = FolderStore.stamps

    def hanging(*arguments):
        assert is_back.wait(30)
        return stamps(*arguments)

    with client_of(tmp_path) as client:
        monkeypatch.setattr(FolderStore, "stamps", hanging)
        monkeypatch.setattr(service, "_LONGEST_REFRESH_WAIT", 0.05)
        let_pass(client, 10)
        assert search(client)["total"] == 1
        monkeypatch.setattr(service, "_LONGEST_REFRESH_WAIT", 60)
        assert search(client)["total"] == 1
        assert not client.app.state.search_service._refresh_task.done()
        is_back.set()
