"""`make crawl`, `make compose`, the sample site and the pinned requirements."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tomllib
import venv
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from examples import sample_site

ROOT = Path(__file__).parents[2]


def make(folder, *arguments):
    # Only PATH, since `make test` would hand its own variables down.
    env = {"PATH": os.environ["PATH"]}
    return subprocess.run(["make", *arguments], cwd=folder, env=env, capture_output=True, text=True, timeout=60)


def write_script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


@pytest.fixture
def checkout(tmp_path):
    for name in ("Makefile", "pyproject.toml", "requirements.txt"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path


@pytest.fixture
def installed(checkout):
    """A checkout that is set up, with a `crawler` that prints its arguments and exits with 3."""
    venv.create(checkout / ".venv", symlinks=True)
    program = "import json, sys; print(json.dumps(sys.argv[1:])); sys.exit(3)"
    write_script(checkout / ".venv/bin/crawler", f'exec "{sys.executable}" -c "{program}" "$@"')
    write_script(checkout / ".venv/bin/pip", "exit 1")
    (checkout / ".venv/.installed").touch()
    return checkout


@pytest.mark.parametrize("path", ["?a=1&b=2#c", "$x/$(y)/${z}/$$", 'it\'s a "b", (c', "a;b|c*`d`\\e%20"])
def test_the_url_and_arguments_arrive_intact(installed, path):
    url = f"http://site.test/{path}"
    result = make(installed, "crawl", f"URL={url}", "ARGS=--exclude '(a|b)$' --header 'X: $y z'")
    assert json.loads(result.stdout) == ["crawl", url, "--exclude", "(a|b)$", "--header", "X: $y z"]


def test_a_url_in_small_letters_is_not_passed_over(installed):
    result = make(installed, "crawl", "url=http://site.test/")
    assert (result.returncode, result.stdout) == (2, "") and "URL=" in result.stderr


def test_with_no_url_the_sample_site_is_crawled(installed):
    result = make(installed, "crawl", "ARGS=--rate 0")
    command, url, *options = json.loads(result.stdout)
    assert (command, urlsplit(url).hostname, options) == ("crawl", "127.0.0.1", ["--name", "sample", "--rate", "0"])
    assert "Error 3" in result.stderr


@pytest.mark.parametrize(
    "before", [None, "SERVE_PORT=9000", "API_KEY=\n", (ROOT / ".env.example").read_text()], ids=range(4)
)
def test_compose_makes_a_key_once_and_keeps_the_rest_of_the_env_file(checkout, monkeypatch, before):
    write_script(checkout / "docker", 'echo "$*" >> asked; test "$2" != port || echo 127.0.0.1:9000')
    monkeypatch.setenv("PATH", f"{checkout}{os.pathsep}{os.environ['PATH']}")
    if before:
        (checkout / ".env").write_text(before)
    said, after = make(checkout, "compose").stdout, (checkout / ".env").read_text()
    (key,) = re.findall(r"(?m)^API_KEY=([0-9a-f]{48})$", after)
    assert after.startswith(before or "")
    assert (checkout / ".env").stat().st_mode & 0o777 == 0o600
    assert (checkout / "asked").read_text().startswith("compose up --detach --build\n")
    assert ("http://127.0.0.1:9000/" in said, key in said) == (True, False)
    assert make(checkout, "compose").returncode == 0
    assert (checkout / ".env").read_text() == after


def test_an_old_python_is_refused(checkout):
    write_script(checkout / "old", f'exec "{sys.executable}" -c "import sys; sys.version_info = (3, 10); $2"')
    result = make(checkout, "crawl", "PYTHON=./old")
    assert result.returncode != 0
    assert "Python 3.11 or newer is needed" in result.stderr
    assert not (checkout / ".venv").exists()


def test_the_sample_site_links_only_to_itself_with_one_redirect_and_one_broken_link():
    with socket.create_server(("127.0.0.1", 0)) as taken, sample_site.serve(taken.getsockname()[1]) as url:
        statuses, bodies, waiting = {}, set(), {"/", "/robots.txt", "/sitemap.xml"}
        while waiting:
            path = waiting.pop()
            assert re.match("/(?!/)", path)
            connection = HTTPConnection(urlsplit(url).netloc, timeout=30)
            connection.request("GET", path)
            with connection.getresponse() as response:
                statuses[path], body = response.status, response.read().decode().replace(url, "/")
            bodies.add(body)
            waiting |= set(re.findall(r'(?:href="|<loc>)([^"<]+)', body)) - statuses.keys()
    assert {path: status for path, status in statuses.items() if status != 200} == {"/vegetables": 301, "/pond": 404}
    assert statuses.keys() >= sample_site.build_site("").keys()
    assert len(bodies) == len(statuses)


@pytest.mark.parametrize(("file", "extras"), [("requirements.txt", []), ("requirements-dev.txt", ["dev"])])
def test_the_pins_meet_the_declared_requirements(file, extras):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    declared = project["dependencies"] + [line for extra in extras for line in project["optional-dependencies"][extra]]
    pins = re.findall(r"(?m)^([\w.-]+)==(\S+)", (ROOT / file).read_text())
    unmet = [
        str(wanted)
        for wanted in map(Requirement, declared)
        if not any(name == canonicalize_name(wanted.name) and version in wanted.specifier for name, version in pins)
    ]
    assert unmet == [], "Run `make lock`."
