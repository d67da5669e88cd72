"""Ways to reach the server: in this process, or as the real command."""

import re
from contextlib import closing, contextmanager
from html import unescape
from typing import NamedTuple

import httpx
from starlette.testclient import TestClient

from crawler.core.settings import Settings
from crawler.engine.runs.start import start
from crawler.engine.runs.submission import submit
from crawler.models.schema import open_database
from crawler.ui.server.config import Config
from crawler.web.application import create_app
from tests.support.deployment import wait_until

KEY = "a-key-for-the-tests-alone"
BEARER = {"Authorization": f"Bearer {KEY}"}
HERE = "http://127.0.0.1:8000"  # Only a name: nothing listens, and TestClient opens no socket.
MARKUP = """"'><img src=x onerror=alert(1)><script>alert(2)</script>"""
ODD_NAME = """a b?c#d%e&"'><img src=x>ñ語"""


class Crawled(NamedTuple):
    """Three finished crawls: `manual` of three origins, ODD_NAME of hostile pages, and the private `staff`."""

    data: str
    manual: list[str]
    hostile: str
    staff: str


@contextmanager
def client_of(data, headers=None, key=KEY, **settings):
    app = create_app(Config(str(data), key=key, **settings))
    with TestClient(app, HERE, headers=headers, follow_redirects=False) as client:
        yield client


def launch(deployment, *arguments, **variables):
    """The process, and its URL once it answers."""
    process = deployment.spawn("crawler", "serve", "--port", 0, *arguments, **variables)

    def answering():
        assert process.poll() is None, process.output
        announced = re.search(r"Search is at (\S+)/ ", process.output)
        if not announced:
            return None
        try:
            httpx.head(announced[1], verify=False)  # There is no TLS, and loading the authorities is slow.
        except httpx.TransportError:
            return None
        return announced[1]

    return process, wait_until(answering, "the server")


def printed_link(process):
    return re.search(r"To sign in, open (\S+)", process.output)[1]


def faults(response):
    """The messages beside a page's fields, by the fields' names."""
    return {name: unescape(text) for name, text in re.findall(r'id="(\w+)-fault">([^<]*)', response.text)}


def register(data, url, **options):
    """A crawl as the command line would store it, with nothing fetched."""
    with closing(open_database(Settings.load(data))) as database:
        start(database, submit(url, options), is_local=True)
