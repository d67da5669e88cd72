"""Run the code blocks of the manual as they are written, against sites on loopback.

A `text` block is part of what the command or program before it prints, and is checked against that.
"""

import json
import re
import shlex
import sys
from pathlib import Path
from urllib.parse import urlsplit

import httpx
import pytest

from examples import sample_shop, sample_site
from tests.support.deployment import wait_until
from tests.support.servers import find_program, free_port
from tests.support.site import Reply, page, words

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(?ms)^```(sh|python|toml|yaml|text)\n(.*?)^```")
PAGES = [each for each in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))) if BLOCK.search(each.read_text())]
# test_make.py and test_install.py do the installing, and pywb is not ours. The cluster's settings are the fixture's.
NOT_RUN = re.compile(
    r"make |python3 -m venv |python examples/sample_shop|pip install |wb-manager |export CRAWLER_\w+_URL="
)
PLAIN_COMMAND = re.compile(r"(crawler|celery) ([\w .,:/=@+-]|'[^']*')*")
PATHS = ("/a", "/b", "/docs/", "/product/1", "/kettle")
SAMPLE = f"{sample_site.HOST}:{sample_site.PORT}"
NEW_SAMPLE = f"{sample_site.HOST}:{sample_site.NEW_PORT}"
SHOP = f"{sample_shop.HOST}:{sample_shop.PORT}"
MEASUREMENT = re.compile(r"[\d.]+ (KB|s|pages/s)\b")


def comparable(output):
    return [" ".join(MEASUREMENT.sub(r"\1", line).split()) for line in output.splitlines() if line.strip()]


class Reader:
    """Follows one page from top to bottom, in one folder and one shell's variables."""

    def __init__(self, request, site, sample_url):
        self.request = request
        self.site = site
        self.sample = urlsplit(sample_url).netloc
        self.port = free_port()
        self.workers = []
        self.printed = ""
        self.laptop = request.getfixturevalue("laptop")
        self.laptop.environment |= {"TOKEN": "secret", "HOOK_SECRET": "secret"}
        (self.laptop.folder / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\tsecret\n")

    @property
    def cluster(self):
        return self.request.getfixturevalue("cluster")

    @property
    def current(self):
        """Once a page has started workers, it goes on with those."""
        return self.cluster if self.workers else self.laptop

    def follow(self, language, text):
        text = text.replace(SAMPLE, self.sample).replace("127.0.0.1:8000", f"127.0.0.1:{self.port}")
        if NEW_SAMPLE in text:
            text = text.replace(NEW_SAMPLE, urlsplit(self.request.getfixturevalue("new_sample_url")).netloc)
        if SHOP in text:
            text = text.replace(SHOP, urlsplit(self.request.getfixturevalue("shop_url")).netloc)
        text = re.sub(r"https://(\w+\.)?example\.org", self.site.origin, text)
        text = text.replace("example.org", self.site.origin.removeprefix("http://"))
        if language == "text":
            assert [line for line in comparable(text) if line not in comparable(self.printed)] == [], self.printed
        elif language == "sh":
            for line in text.replace("\\\n", "").splitlines():
                command, _, comment = line.partition(" # ")
                self.enter(command.strip(), comment)
        else:
            self.use_file(language, text)

    def use_file(self, language, text):
        module = re.match(r"# (\w+\.py)\n", text)
        if module:  # A file that the page's workers and later programs import.
            (self.laptop.folder / module[1]).write_text(text)
            (self.cluster.folder / module[1]).write_text(text)
            return
        file = self.current.folder / f"example.{language.replace('python', 'py')}"
        file.write_text(text)
        if language == "python":
            self.printed = self.current.run(sys.executable, file).stdout
        elif language == "yaml":
            self.laptop.cli("watch", "add", "--targets", file)
        elif "[[crawls]]" in text:
            self.laptop.cli("apply", file)
        else:
            self.laptop.cli("crawl", "--config", file)

    def enter(self, line, comment):
        shell = ("sh", "-ec", f"exec {line}")
        command = shlex.split(line) if PLAIN_COMMAND.fullmatch(line) else shell  # A plain one is forked, for speed.
        if not line or NOT_RUN.match(line):
            return
        if line.startswith("export "):
            self.export(line)
        elif "sample_site.py --serve" in line:
            self.interrupt(("sh", "-ec", f"cd {ROOT}; exec {line}"), once=lambda output: "Serving" in output)
        elif line.startswith("crawler serve"):
            self.serve(self.laptop, f"{line} --port {self.port}", self.port)
        elif line.endswith(" flower"):
            port = free_port()
            self.serve(self.cluster, f"{line} --port={port}", port)
        elif line.startswith("celery ") and "-A crawler " not in line:
            self.cluster.spawn(*command)
        elif line.startswith("celery "):
            self.workers.append(self.cluster.spawn(*command))
            self.cluster.wait_for(self.workers[-1])
        elif line.startswith(("pg_dump ", "cp -a ")):
            path = f"{find_program('initdb').resolve().parent}:{self.cluster.environment['PATH']}"
            self.cluster.run(*shell[:2], shell[2].replace("/backup/store", "backup"), PATH=path)
        elif line == "crawler watch run":
            self.interrupt(command, once=lambda output: '"added"' in output)
        elif comment == "stop this one":
            self.interrupt(shell, once=lambda output: "Began" in output and self.laptop.status()["counts"]["done"])
        else:
            self.run(command, status=3 if comment == "exits with 3" else 0)

    def export(self, line):
        name = line.removeprefix("export ").partition("=")[0]
        self.current.environment[name] = self.current.run("sh", "-ec", f'{line}; printf %s "${name}"').stdout

    def run(self, command, status):
        variables = {}
        if "$CURSOR" in command[-1]:
            variables["CURSOR"] = json.loads(self.laptop.cli("changes").stdout.splitlines()[0])["cursor"]
        result = self.current.run(*command, status=status, **variables)
        assert not ("exec curl" in command[-1] and '"error"' in result.stdout), result.stdout
        self.printed = result.stdout + result.stderr

    def interrupt(self, command, once):
        process = self.laptop.spawn(*command)
        wait_until(lambda: once(process.output), shlex.join(command))
        process.terminate()
        process.wait()

    def serve(self, deployment, line, port):
        def is_up():
            assert server.poll() is None, server.output
            try:
                # There is no TLS, and loading the authorities is slow.
                return httpx.get(f"http://127.0.0.1:{port}/", follow_redirects=True, verify=False).is_success
            except httpx.TransportError:
                return False

        server = deployment.spawn(*shlex.split(line), CRAWLER_ALLOW_PRIVATE="true")
        wait_until(is_up, line)


@pytest.fixture
def sample_url():
    with sample_site.serve(0) as url:
        yield url


@pytest.fixture
def new_sample_url():
    with sample_site.serve(0, is_new=True) as url:
        yield url


@pytest.fixture
def shop_url():
    with sample_shop.serve(0) as url:
        yield url


@pytest.mark.parametrize("manual", PAGES, ids=lambda path: str(path.relative_to(ROOT)))
def test_the_examples_run(request, serve, sample_url, manual):
    routes = {path: page("/", text=f"{words(path)} <b class=price id=price>9</b>") for path in PATHS}
    routes |= {"/": page(*PATHS, text="Backup and opening hours.", head="<title>Home</title>")}
    routes |= {"/status": Reply('{"components": [{"state": "up"}]}', headers={"Content-Type": "application/json"})}
    site = serve(routes)
    reader = Reader(request, site, sample_url)
    if "example.org" in manual.read_text():
        reader.laptop.crawl(site.url, "--public")  # It stands in for a site at a public address.

    for language, text in BLOCK.findall(manual.read_text()):
        reader.follow(language, text)

    if len(reader.workers) > 1:
        code = f"import crawler; print(crawler.start.delay({site.url!r}).get())"
        name = reader.cluster.python(code).stdout.strip()
        wait_until(lambda: reader.cluster.status(name)["state"] == "complete", "the cluster's crawl")
        assert reader.cluster.records(site).keys() == {"/", *PATHS}
