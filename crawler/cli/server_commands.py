"""Commands that start a server."""

import signal
from importlib.util import find_spec
from typing import Annotated

import typer

from crawler.core.errors import CrawlerError
from crawler.ui.terminal.flags import Data

commands = typer.Typer()
_POLICY_PANEL = "What requests may ask for"


@commands.command()
def serve(
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 takes any free one.")] = 8000,
    processes: Annotated[int, typer.Option(metavar="N", min=1, max=256, help="One for each core is fastest.")] = 1,
    server_name: Annotated[
        list[str] | None, typer.Option(metavar="HOST", help="A name by which the server is reached.")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, typer.Option(metavar="ORIGIN", help="A site whose scripts may call /api/search, or *.")
    ] = None,
    flower_url: Annotated[str | None, typer.Option(metavar="URL", help="Where the dashboard links to Flower.")] = None,
    crawl_host: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HOST", help="Start crawls of these only; * is a wildcard.", rich_help_panel=_POLICY_PANEL
        ),
    ] = None,
    allow_private: Annotated[
        bool | None,
        typer.Option(
            "--allow-private/--no-allow-private", help="Private addresses and proxies.", rich_help_panel=_POLICY_PANEL
        ),
    ] = None,
    allow_files: Annotated[
        bool | None,
        typer.Option("--allow-files/--no-allow-files", help="Files on this machine.", rich_help_panel=_POLICY_PANEL),
    ] = None,
    allow_env: Annotated[
        bool | None, typer.Option("--allow-env/--no-allow-env", help="env:NAME values.", rich_help_panel=_POLICY_PANEL)
    ] = None,
    allow_hooks: Annotated[
        bool | None,
        typer.Option("--allow-hooks/--no-allow-hooks", help="Any Python function.", rich_help_panel=_POLICY_PANEL),
    ] = None,
    data: Data = None,
) -> None:
    """Serve the search pages, the dashboard and the HTTP API. All but public search needs the API key.

    With no CRAWLER_API_KEY, it keeps a key of its own in the data folder and prints a link that signs in.
    """
    from crawler.ui.server.config import Config
    from crawler.web.server import run

    config = Config.load(
        data,
        host,
        server_name=server_name,
        allow_origin=allow_origin,
        flower_url=flower_url,
        crawl_host=crawl_host,
        allow_private=allow_private,
        allow_files=allow_files,
        allow_env=allow_env,
        allow_hooks=allow_hooks,
    )
    run(config, port=port, processes=processes)


@commands.command()
def mcp(
    crawl_host: Annotated[list[str] | None, typer.Option(metavar="HOST", help="Only these; * is a wildcard.")] = None,
    allow_private: Annotated[
        bool | None, typer.Option("--allow-private/--no-allow-private", help="Let agents name private addresses.")
    ] = None,
    data: Data = None,
) -> None:
    """Offer scrape, crawl, status and search to an agent, by the Model Context Protocol on standard input."""
    if not find_spec("mcp"):
        raise CrawlerError("This needs the MCP SDK. In the crawler's clone, run: pip install '.[mcp]'")

    from crawler.ui.server.config import Config
    from crawler.web.agents import create_server

    # The SDK cannot be interrupted while it reads its input, and a crawl loses nothing by a sudden end.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)

    config = Config.load(data, "127.0.0.1", crawl_host=crawl_host, allow_private=allow_private)
    create_server(config).run()
