"""Run the code blocks of the manual as they are written, against a site on loopback."""

import re
import sys
from pathlib import Path

import httpx
import pytest

from tests.support.deployment import wait_until
from tests.support.servers import find_program, free_port
from tests.support.site import Reply, page, words

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"(?ms)^```(sh|python|toml|yaml)\n(.*?)^```")
PAGES = [each for each in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))) if BLOCK.search(each.read_text())]
# test_make.py and test_install.py run the first two, and pywb is not ours. The cluster's settings are the fixture's.
NOT_RUN = re.compile(r"make |pip install |wb-manager |export CRAWLER_\w+_URL=")
PATHS = ("/a", "/b", "/docs/", "/product/1", "/kettle")


class Reader:
    """Follows one page from top to bottom, in one folder and one shell's variables."""

    def __init__(self, request, site):
        self.request, self.site, self.laptop = request, site, request.getfixturevalue("laptop")
        self.port, self.workers, self.exports = free_port(), [], []
        self.laptop.environment |= {"TOKEN": "secret", "HOOK_SECRET": "secret"}
        (self.laptop.folder / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\tsecret\n")

    @property
    def cluster(self):
        return self.request.getfixturevalue("cluster")

    def follow(self, language, text):
        text = text.replace("127.0.0.1:8000", f"127.0.0.1:{self.port}").replace("localhost:8000", "example.org")
        text = re.sub(r"https://(\w+\.)?example\.org", self.site.origin, text)
        text = text.replace("example.org", self.site.origin.removeprefix("http://"))
        if language == "sh":
            for line in text.replace("\\\n", "").splitlines():
                self.enter(re.sub(r"\s+# .*", "", line))
            return
        file = self.laptop.folder / f"example.{language.replace('python', 'py')}"
        file.write_text("import crawler\n" * (language == "python") + text)
        if language == "python":
            self.laptop.run(sys.executable, file)
        else:
            toml = ("apply",) if "[[crawls]]" in text else ("crawl", "--config")
            self.laptop.cli(*(toml if language == "toml" else ("watch", "add", "--targets")), file)

    def enter(self, line):
        shell = ("sh", "-ec", "\n".join([*self.exports, f"exec {line}"]))
        if not line or NOT_RUN.match(line):
            return
        if line.startswith("export "):
            self.exports.append(line.replace("$(openssl rand -hex 24)", "a-key-that-stays-the-same"))
        elif line.startswith("crawler serve"):
            self.serve(self.laptop, f"{shell[2]} --port {self.port}", self.port)
        elif line.endswith(" flower"):
            self.serve(self.cluster, f"{shell[2]} --port={(port := free_port())}", port)
        elif line.startswith("celery "):
            self.workers.append(self.cluster.spawn(*shell))
            self.cluster.wait_for(self.workers[-1])
        elif line.startswith(("pg_dump ", "cp -a ")):
            path = f"{find_program('initdb').resolve().parent}:{self.cluster.environment['PATH']}"
            self.cluster.run(*shell[:2], shell[2].replace("/backup/store", "backup"), PATH=path)
        elif line == "crawler watch run":
            polling = self.laptop.spawn(*shell)
            wait_until(lambda: '"added"' in polling.output, "a first poll")
            polling.terminate()
            polling.wait()
        else:
            cursor = "--since" in line and re.search(r'"cursor": ?"(.*?)"', self.laptop.cli("changes").stdout)[1]
            output = self.laptop.run(*shell, CURSOR=cursor or "").stdout
            assert not (line.startswith("curl") and '"error"' in output), output

    def serve(self, deployment, script, port):
        def is_up():
            assert server.poll() is None, server.output
            try:
                return httpx.get(f"http://127.0.0.1:{port}/").is_success
            except httpx.TransportError:
                return False

        server = deployment.spawn("sh", "-ec", script, CRAWLER_ALLOW_PRIVATE="true")
        wait_until(is_up, script)


@pytest.mark.parametrize("manual", PAGES, ids=lambda path: path.name)
def test_the_examples_run(request, serve, manual):
    routes = {path: page("/", text=f"{words(path)} <b class=price id=price>9</b>") for path in PATHS}
    routes |= {"/": page(*PATHS, text="Backup and opening hours.", head="<title>Home</title>")}
    routes |= {"/status": Reply('{"components": [{"state": "up"}]}', headers={"Content-Type": "application/json"})}
    reader = Reader(request, site := serve(routes))
    reader.laptop.crawl(site.url, "--public")  # It stands in for a site at a public address.

    for language, text in BLOCK.findall(manual.read_text()):
        reader.follow(language, text)

    if len(reader.workers) > 1:
        code = f"import crawler; print(crawler.start.delay({site.url!r}).get())"
        name = reader.cluster.python(code).stdout.strip()
        wait_until(lambda: reader.cluster.status(name)["state"] == "complete", "the cluster's crawl")
        assert reader.cluster.records(site).keys() == {"/", *PATHS}
