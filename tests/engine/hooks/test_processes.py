"""With real commands and workers."""

import json
import sys

import httpx
import pytest

from tests.engine.freshness.recrawling import star
from tests.engine.hooks.support import Members
from tests.support.deployment import wait_until
from tests.web.support import BEARER, KEY, launch

SAVE = "def save(records): note(*[each['title'] for each in records])\n"


def test_hooks_that_print_and_kill_and_then_an_edit_and_a_reparse(laptop, serve, code):
    site = serve(star(3))
    hook = code(
        f"{SAVE}print('loaded')\ndef hook(page): print(page.url); return os._exit(1) if page.title == '/1' else {{}}"
    )
    status = laptop.crawl(site.url, "--page-hook", hook, "--sink-hook", hook.replace(":hook", ":save"), "--no-index")
    assert (status["state"], laptop.records(site)["/1"]["reason"]) == ("complete", "crashed")
    assert set(code.take_notes()) == {"home", "/0", "/2"}
    site.hits.clear()
    code(f"{SAVE}def hook(page): return {{'title': page.title}}")
    laptop.cli("reparse")
    assert (laptop.records(site)["/2"]["data"], site.hits) == ({"title": "/2"}, [])
    assert set(code.take_notes()) == {"home", "/0", "/2"}


def test_a_login_hook_that_kills_its_worker_pauses_the_run(laptop, serve, code):
    site = serve(Members(star(1)).routes)
    status = laptop.crawl(site.url, "--login-hook", code("def hook(): note(1); os._exit(1)"), "--no-index", status=1)
    assert (status["state"], len(code.take_notes())) == ("paused", 3)
    assert "login hook" in status["note"]
    code("def hook(): return {'session': 'good-and-secret'}")
    assert "good-and-secret" not in laptop.cli("resume").stderr
    assert laptop.records(site)["/0"]["status"] == 200


def test_a_sink_gets_every_page_after_kill_9_in_the_middle_of_a_call(laptop, serve, code):
    site = serve(star(30))
    hook = code("def hook(records): open('called', 'w').close(); time.sleep(100)")
    process = laptop.spawn("crawler", "crawl", site.url, "--rate", 0, "--no-index", "--sink-hook", hook)
    wait_until((laptop.folder / "called").exists, "the sink")
    process.kill_all()
    wait_until(lambda: not process.family(), "its workers to end")
    code(f"{SAVE}hook = save")
    assert laptop.crawl(site.url)["sink"] == {"up_to_date": True, "fault": None}
    assert len(set(code.take_notes())) == 31


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("def hook(page): pass\nstart(hook)", "Put that under"),
        ("if __name__ == '__main__':\n    def hook(page): pass\n    start(hook)", "define it above"),
    ],
)
def test_a_script_that_workers_could_not_import_is_refused_and_runs_once(laptop, serve, code, source, said):
    code(f"""import crawler
note("ran")
def start(hook):
    try:
        crawler.crawl(sys.argv[1], page_hook=hook)
    except crawler.UsageError as error:
        print(error)
{source}""")
    assert said in laptop.run(sys.executable, code.file, serve({}).url).stdout
    assert code.take_notes() == ["ran"]


def test_on_a_cluster_by_task_server_and_schedule(cluster, serve, code):
    site = serve(Members(star(4), lasts=4).routes)
    worker = cluster.worker("fetch,parse", "-c", 2, wait=False)
    server, url = launch(cluster, "--allow-hooks", "--allow-private", CRAWLER_API_KEY=KEY)
    source = f"""{SAVE}
def hook(page): return {{"title": page.title}}
def login(): return {{"session": "good" + os.urandom(8).hex()}}
if __name__ == "__main__":
    import crawler
    seeds, hooks = iter(sys.argv[1:]), dict(page_hook=hook, login_hook=login, sink_hook=save)
    crawler.start.delay(seeds, name="task", rate=0, index=False, **hooks).get(60)
"""
    code(
        f"if __name__ != '__main__': import only_on_the_laptop\n{source}".replace(
            "if __name__ != '__main__'", "if 'celery' in sys.argv[0]"
        )
    )
    cluster.wait_for(worker)
    cluster.run(sys.executable, code.file, site.url)
    note = wait_until(lambda: cluster.status("task")["note"], "the pause")
    assert "No module named 'only_on_the_laptop'" in note
    code(source)
    cluster.cli("resume", "task")
    assert {each["data"]["title"] for each in cluster.records(site, "task").values()} == {
        "home",
        "/0",
        "/1",
        "/2",
        "/3",
    }
    assert len(set(code.take_notes())) == 5

    public = serve(star(1))
    request = {"url": public.url, "name": "posted", "rate": 0, "index": False, "sink_hook": f"{code.file}:save"}
    assert httpx.post(f"{url}/api/crawls", json=request, headers=BEARER).is_success
    wait_until(lambda: "/0" in code.take_notes(), "the posted crawl's sink")

    declared = {"url": serve(star(2)).url, "every": "1d", "rate": 0, "index": False, "sink_hook": "mine:save"}
    (config := code.folder / "crawls.yaml").write_text(json.dumps({"crawls": [declared]}))
    cluster.cli("apply", config)
    wait_until(lambda: "/1" in code.take_notes(), "the scheduled run's sink")
    assert not any("session=" in each.output or "Traceback" in each.output for each in (worker, server))
