"""With no Docker engine to hand, run the Dockerfile's install steps and Compose's commands as local processes."""

import re
import shlex
import shutil
import sys
from contextlib import closing

import httpx
import pytest

from tests.packaging.test_compose import ROOT, SERVICES, STAGES
from tests.support.deployment import DOWNLOAD_SECONDS, Deployment, wait_until
from tests.support.servers import free_port
from tests.support.site import tree

pytestmark = pytest.mark.no_tables


@pytest.fixture
def image(tmp_path, original_environment):
    """The folder of programs that the build stage makes."""
    with closing(Deployment(tmp_path / "src")) as build:
        build.environment = original_environment | {"PIP_NO_COMPILE": "0"}  # pip reads this one backwards.
        for verb, rest in re.findall(r"(?m)^(COPY|RUN) (.*)", STAGES["build"]):
            if verb == "RUN":
                command = re.sub(r"^python\b", sys.executable, rest.replace("/opt/venv", str(tmp_path / "venv")))
                build.run("sh", "-c", command, seconds=DOWNLOAD_SECONDS)
                continue
            for name in rest.split()[:-1]:
                (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, build.folder / name)
    shutil.rmtree(tmp_path / "src")
    return tmp_path / "venv" / "bin"


@pytest.mark.timeout(DOWNLOAD_SECONDS)
def test_the_services_crawl_and_report_themselves_healthy(image, postgres_url, redis_server, serve, tmp_path):
    site, port, web = serve(tree(30)), str(free_port()), str(free_port())
    here = {"CRAWLER_DATABASE_URL": postgres_url, "CRAWLER_REDIS_URL": redis_server.url}

    def variables(name):
        given = {key: value for key, value in SERVICES[name]["environment"].items() if value is not None}
        paths = {key: f"{tmp_path}{value}" for key, value in given.items() if value.startswith("/")}
        own = {"PATH": f"{image}:/usr/bin:/bin", "CRAWLER_DATA": str(tmp_path / name)}  # /data is no volume.
        own["PYTHONDONTWRITEBYTECODE"] = ""  # pip has compiled nothing, so each process would compile all anew.
        return given | paths | here | own

    def local(command):
        command = re.sub("5555|8000", lambda found: port if found[0] == "5555" else web, command)
        return command.replace("0.0.0.0", "127.0.0.1")

    with closing(Deployment(tmp_path / "containers")) as host:
        for name in ("fetch", "parse", "flower", "serve"):
            host.spawn(*shlex.split(local(SERVICES[name]["command"])), **variables(name))
        for name in ("fetch", "parse", "flower", "serve"):
            _, *words = map(local, SERVICES[name]["healthcheck"]["test"])
            check = ["sh", "-c", f"{shlex.join(words)} 2>/dev/null"]
            wait_until(lambda c=check, n=name: not host.run(*c, status=None, **variables(n)).returncode, name)

        host.run(*SERVICES["cli"]["entrypoint"], "crawl", site.url, "--rate", 0, "--public", **variables("cli"))
        export = host.run(*SERVICES["cli"]["entrypoint"], "export", **variables("cli")).stdout
        wait_until(lambda: "30 pages" in httpx.get(f"http://127.0.0.1:{web}/").text, "the site to be listed")

    assert len(export.splitlines()) == 30
