import asyncio
import json
import signal
import subprocess

import pytest
from mcp import Client, StdioServerParameters

from crawler.ui.server.config import Config
from crawler.web.agents import create_server
from tests.features.scrape.support import PRODUCT
from tests.support.deployment import BIN, one_line, wait_until
from tests.support.site import Gate, page, redirect, tree


def test_an_agent_uses_all_four_tools_over_stdio(serve, laptop):
    site = serve({"/": page("/kettle", text="Shop"), "/kettle": PRODUCT})
    where = {"env": laptop.environment, "cwd": laptop.folder}

    async def talk():
        server = StdioServerParameters(command=str(BIN / "crawler"), args=["mcp", "--allow-private"], **where)
        async with Client(server) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                assert not result.is_error, result.content
                return result.structured_content

            assert {tool.name for tool in (await client.list_tools()).tools} == {"scrape", "crawl", "status", "search"}
            found = await call("scrape", url=site.url + "kettle", extract=["structured"], field={"price": ".price"})
            assert found["fields"] == {"price": "£20"}
            assert len((await call("scrape", url=[site.url] * 2, extract="text"))["results"]) == 2
            assert (await call("crawl", url=site.url, name="shop", wait=100))["counts"]["done"] == 3
            assert (await call("status"))["name"] == "shop"
            assert [each["title"] for each in (await call("search", query="boils"))["results"]] == ["Kettle"]
            corrected = await call("search", query="kettel -toaster")
            assert (corrected["is_corrected"], corrected["excluded"]) == (True, ["toaster"])
            assert corrected["results"][0]["section_url"].startswith(site.url)
            assert (await call("search", query="kettel", exact=True))["total"] == 0

    asyncio.run(talk())


def test_refusals_are_readable(serve, laptop):
    other = serve({}, address="127.0.0.2")
    site = serve({"/": redirect(other.url)})

    async def said(tool, arguments, **settings):
        async with Client(create_server(Config(str(laptop.data), **settings))) as client:
            result = await client.call_tool(tool, arguments)
        return result.is_error, result.content[0].text

    confined = {"allow_private": True, "crawl_host": ("127.0.0.1",)}
    for tool, arguments, settings, words in [
        ("scrape", {"url": site.url}, {}, "--allow-private"),
        ("crawl", {"url": site.url}, {}, "--allow-private"),
        ("scrape", {"url": other.url}, confined, "only 127.0.0.1"),
        ("crawl", {"url": other.url}, confined, "only 127.0.0.1"),
        ("scrape", {"url": site.url, "extract": "pictures"}, confined, "no kind 'pictures'"),
        ("scrape", {"url": site.url, "field": {"a": "p["}}, confined, "--field"),
        ("scrape", {"url": site.url, "auth": "env:HOME"}, confined, "no option 'auth'"),
        ("crawl", {"url": site.url, "page_hook": "os:getcwd"}, confined, "no option 'page_hook'"),
        ("crawl", {"url": site.url, "max_pages": 0}, confined, "--max-pages"),
        ("crawl", {"url": site.url, "wait": 1000}, confined, "Bad wait"),
        ("status", {"name": "nothing"}, {}, "no crawl"),
        ("search", {"query": "a", "name": "nothing"}, {}, "no search index"),
        ("search", {}, {}, "query"),
    ]:
        is_error, text = asyncio.run(said(tool, arguments, **settings))
        assert is_error and words in text and "\n" not in text, text
    assert site.hits == []
    assert '"scope"' in asyncio.run(said("scrape", {"url": site.url}, **confined))[1]
    assert other.hits == []


@pytest.mark.parametrize("ending", [None, signal.SIGTERM])
def test_it_leaves_cleanly_in_the_middle_of_work_and_says_only_json(serve, laptop, ending):
    site, slow = serve(routes := tree(10)), serve(held := {"/": page()})
    gates = Gate(routes, "/p/1"), Gate(held, "/")
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/call", "params": {"name": "crawl", "arguments": {"url": site.url, "wait": 300}}},
        {"id": 3, "method": "tools/call", "params": {"name": "scrape", "arguments": {"url": slow.url}}},
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([BIN / "crawler", "mcp", "--allow-private"], cwd=laptop.folder, text=True, **pipes) as server:
        try:
            print(
                *(json.dumps({"jsonrpc": "2.0"} | each) for each in messages), sep="\n", file=server.stdin, flush=True
            )
            for gate in gates:
                gate.wait()
            if ending:
                server.send_signal(ending)
                server.wait(25)
            output, errors = server.communicate(timeout=25)  # It returns only when no child holds the pipes.
        finally:
            server.kill()
            for gate in gates:
                gate.open()
    assert (server.returncode, errors) == (-ending if ending else 0, "")
    assert {json.loads(line)["jsonrpc"] for line in output.splitlines()} == {"2.0"}
    assert slow.paths == ["/"]
    wait_until(lambda: "interrupted" in (laptop.status()["note"] or ""), "the crawl to be let go", 20)


def test_without_the_sdk_it_says_what_to_install(laptop):
    code = "import sys; sys.modules['mcp'] = None; sys.argv[1:] = ['mcp']; from crawler.cli.main import main; main()"
    assert "pip install '.[mcp]'" in one_line(laptop.python(code, status=1))
