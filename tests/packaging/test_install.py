"""The built wheel works on its own, away from the checkout."""

import json
import os
import shutil
import site
import subprocess
import sys
import threading
import venv
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.support.deployment import DOWNLOAD_SECONDS

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.timeout(DOWNLOAD_SECONDS)


def run(*command, cwd, env=None):
    env = {name: value for name, value in (env or os.environ).items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def tracked_files():
    return [
        name for name in run("git", "ls-files", "-z", cwd=ROOT).split("\0") if name and os.path.lexists(ROOT / name)
    ]


def site_packages(prefix):
    (folder,) = prefix.glob("lib/python*/site-packages")
    return folder


@pytest.fixture(scope="module")
def prefix(tmp_path_factory, original_environment):
    """A venv with the wheel installed, which borrows its dependencies from the present one."""
    folder = tmp_path_factory.mktemp("install")
    source, prefix = folder / "source", folder / "venv"
    for name in tracked_files():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name, follow_symlinks=False)
    pip = (sys.executable, "-m", "pip", "--disable-pip-version-check")
    run(*pip, "wheel", "--no-deps", "--wheel-dir", folder, source, cwd=folder, env=original_environment)
    shutil.rmtree(source)
    (wheel,) = folder.glob("*.whl")
    venv.create(prefix, symlinks=True)
    run(*pip, "--python", prefix / "bin/python", "install", "--no-deps", "--no-index", wheel, cwd=folder)
    # Python does not read the .pth files of a folder added this way, so the editable install stays out of sight.
    (site_packages(prefix) / "dependencies.pth").write_text("\n".join(site.getsitepackages()))
    return prefix


@pytest.fixture
def site_url(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "index.html").write_text('<title>Home</title><a href="a.html">A</a>')
    (folder / "a.html").write_text('<title>A</title><a href="b.html">B</a>')
    (folder / "b.html").write_text("<title>B</title>The end.")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_the_installed_package_is_the_one_imported(prefix, tmp_path):
    imported = run(prefix / "bin/python", "-c", "import crawler; print(crawler.__file__)", cwd=tmp_path)
    assert Path(imported.strip()).samefile(site_packages(prefix) / "crawler/__init__.py")


def test_the_wheel_holds_the_whole_package_and_nothing_else(prefix):
    folder = site_packages(prefix)
    assert [name for name in tracked_files() if name.startswith("crawler/") and not (folder / name).exists()] == []
    assert [path.name for path in folder.iterdir() if path.suffix not in (".dist-info", ".pth")] == ["crawler"]


def test_the_wheel_holds_the_migrations(prefix):
    migrations = site_packages(prefix) / "crawler/migrations"
    assert (migrations / "env.py").is_file()
    assert list(migrations.glob("versions/*.py"))


def test_the_wheel_holds_the_server_s_pages(prefix):
    for name in (
        "ui/server/templates/search.html",
        "web/static/style.css",
        "web/static/live.js",
        "web/static/icon.svg",
    ):
        assert (site_packages(prefix) / "crawler" / name).is_file()


def test_the_command_crawls_and_exports(prefix, site_url, tmp_path):
    run(prefix / "bin/crawler", "crawl", site_url, cwd=tmp_path)
    exported = run(prefix / "bin/crawler", "export", "--format", "jsonl", cwd=tmp_path)
    titles = {page["url"]: page["title"] for page in map(json.loads, exported.splitlines()) if page["status"] == 200}
    assert titles == {site_url: "Home", f"{site_url}a.html": "A", f"{site_url}b.html": "B"}


def test_celery_finds_the_app(prefix, redis_server, tmp_path):
    env = os.environ | {"CRAWLER_REDIS_URL": redis_server.url}
    report = run(prefix / "bin/python", "-m", "celery", "-A", "crawler", "report", cwd=tmp_path, env=env)
    assert f"127.0.0.1:{redis_server.port}" in report
