"""The Python functions, called the careless ways that people call them."""

import sys

from tests.support.site import tree

SCRIPT = """
import sys, crawler
print("started")
status = crawler.crawl(sys.argv[1], rate=0, exclude="/p/3")
print(status["state"], crawler.status(status["name"])["counts"]["done"])
print(*sorted(page["title"] for page in crawler.pages() if page["state"] == "done"), sep=",")
try:
    crawler.crawl(sys.argv[1], max_page=3)
except crawler.UsageError as error:
    print(error)
print("celery" in sys.modules)
"""

NOTEBOOK = """
import asyncio, os, sys, threading, crawler

async def cell():
    for name in ("first", "second"):
        print(crawler.crawl(sys.argv[1], name=name, rate=0)["counts"]["done"])

thread = threading.Thread(target=lambda: asyncio.run(cell()))
thread.start()
thread.join()
try:
    os.wait()
except ChildProcessError:
    print("no children")
"""


def test_a_script_needs_no_main_guard(laptop, serve):
    (laptop.folder / "script.py").write_text(SCRIPT)

    result = laptop.run(sys.executable, "script.py", serve(tree(4)).url)

    assert result.stdout.splitlines() == [
        "started",
        "complete 3",
        "Page 0,Page 1,Page 2",
        "There is no option 'max_page'. Did you mean 'max_pages'?",
        "False",
    ]
    assert result.stderr == ""


def test_a_thread_with_a_running_event_loop_can_crawl_twice(laptop, serve):
    result = laptop.run(sys.executable, "-c", NOTEBOOK, serve(tree(4)).url)

    assert result.stdout.splitlines() == ["4", "4", "no children"]
