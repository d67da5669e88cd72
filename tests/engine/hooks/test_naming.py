import functools
import json

import pytest

from crawler.core import hooks
from crawler.core.errors import UsageError
from crawler.engine.runs.submission import submit
from crawler.features.schedules.crawl_file import read_declarations
from tests.engine.hooks.support import Code
from tests.web.support import BEARER, KEY, client_of

URL = "http://127.0.0.1:1/"  # Never asked for.


def plain(page):
    return "plain"


async def waiting(page):
    pass


def called(submission, option="page_hook"):
    return hooks.load(submission.options[option], submission.options.get("hook_path", ()))(None)


def test_the_ways_to_name_a_hook(code, monkeypatch):
    name = code("def hook(page): return 'mine'")
    assert called(submit(URL, {"page_hook": plain})) == "plain"
    assert called(submit(URL, {"page_hook": name})) == "mine"
    assert called(submit(URL, {"page_hook": "mine:hook", "hook_path": code.folder})) == "mine"
    (about := code.folder / "plugin-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: plugin\nVersion: 1\n")
    (about / "entry_points.txt").write_text(f"[crawler.hooks]\nshop = {__name__}:plain\n")
    assert called(submit(URL, {"page_hook": "shop"})) == "plain"
    monkeypatch.chdir(code.folder)
    assert submit(URL, {"page_hook": "mine:hook"}).options["hook_path"] == [str(code.folder)]


def test_files_of_one_name_are_not_taken_for_each_other(code):
    near, far = code("def hook(page): return 'near'\ndef save(_): return 'saved'"), Code(code.folder / "far")
    far_name = far("def hook(page): return 'far'")
    assert called(submit(URL, {"page_hook": far_name, "hook_path": code.folder})) == "far"
    two = submit(URL, {"page_hook": far_name, "sink_hook": near.replace(":hook", ":save")})
    assert called(two, "sink_hook") == "saved"
    with pytest.raises(UsageError, match="there is no file"):
        submit(URL, {"page_hook": "missing/mine.py:hook", "hook_path": code.folder})


@pytest.mark.parametrize("line", ['page_hook = "mine:hook"', 'page-hook = "mine.py:hook"'])
def test_a_file_of_options_finds_its_hooks_beside_it(code, line):
    code("def hook(page): return 'mine'")
    (config := code.folder / "crawl.toml").write_text(line)
    assert called(submit(URL, {"config": config})) == "mine"
    config.write_text(f'{line}\n[[crawls]]\nurl = "{URL}"')
    assert called(read_declarations(config)[0]) == "mine"


@pytest.mark.parametrize(
    ("option", "hook", "said"),
    [
        ("page_hook", lambda page: None, "top of a file"),
        ("page_hook", functools.partial(plain), "top of a file"),
        ("page_hook", functools.wraps(plain)(lambda page: "another"), "top of a file"),
        ("page_hook", waiting, "async"),
        ("page_hook", 7, "--page-hook"),
        ("page_hook", "no_such_module:hook", "No module named"),
        ("page_hook", "no-such-entry", "MODULE:FUNCTION"),
        ("page_hook", "def other(page): pass", r"mine\.py has no hook"),
        ("page_hook", "def hook(page) pass", "SyntaxError"),
        ("page_hook", "def hook(): pass", "one argument, a page"),
        ("login_hook", "def hook(user, password): pass", "one argument"),
        ("sink_hook", "def hook(records): yield", "not yield"),
        ("url_hook", "def hook(url): pass\nimport crawler\ncrawler.crawl()", "__main__"),
    ],
)
def test_a_hook_that_cannot_work_is_refused_at_once(code, option, hook, said):
    with pytest.raises(UsageError, match=said):
        submit(URL, {option: code(hook) if str(hook).startswith("def ") else hook})


def test_seeds_may_be_any_iterable():
    urls = [f"{URL}a", f"{URL}b"]
    for seeds in (iter(urls), tuple(urls), dict.fromkeys(urls).keys(), map(str, urls)):
        assert list(submit(seeds, {}).seeds) == urls
    with pytest.raises(UsageError):
        submit([(URL,)], {})


@pytest.mark.parametrize("option", [*hooks.HOOKS, "hook_path"])
def test_the_server_runs_no_code_without_allow_hooks(tmp_path, code, option):
    request = {"url": URL, option: code("note('imported')\ndef hook(page): pass")}
    with client_of(tmp_path / "data", BEARER, key=KEY, allow_private=True) as client:
        answer = client.post("/api/crawls", json=request)
    assert (answer.status_code, code.take_notes()) == (403, [])
    assert "--allow-hooks" in json.dumps(answer.json())
