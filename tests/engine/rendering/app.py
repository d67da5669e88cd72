"""A client-rendered site: one shell for every path, which a router fills from an API."""

import json
import subprocess

from tests.support.site import Reply, plain, words

SHELL = """<!doctype html><title>App</title><div id=app>Loading</div><noscript>Turn on JavaScript</noscript>
<script type=module src=/js/main.js></script>"""
MAIN = """import {view} from './view.js';
const show = async () => {
    const answer = await fetch('/api' + location.pathname);
    app.innerHTML = answer.ok ? view(await answer.json()) : 'Something went wrong. Please try again in a while.';
};
addEventListener('click', event => { event.preventDefault(); history.pushState(0, '', event.target.href); show(); });
show();"""
VIEW = "export const view = page => `<p>${page.text}</p>` + page.links.map(to => `<a href='${to}'>more</a>`).join(' ')"
HANG = "<p>Loading<script>while (true);</script>"


def script(code):
    return Reply(code, headers={"Content-Type": "text/javascript"})


def data(seed, *links):
    return Reply(json.dumps({"text": words(seed, 20), "links": links}), headers={"Content-Type": "application/json"})


def app(*paths):
    """The home page links to the `paths`. Any of them can be given a route of its own instead."""
    routes = {"*": Reply(SHELL, headers={"ETag": '"shell"'}), "/js/main.js": script(MAIN), "/js/view.js": script(VIEW)}
    routes |= {"/robots.txt": plain("User-agent: *\nDisallow: /private"), "/api/": data("/", *paths)}
    return routes | {f"/api{path}": data(path) for path in paths}


def scripted(code, markup=""):
    """A page of its own, whose `code` can `say` things."""
    say = "const say = html => document.body.insertAdjacentHTML('beforeend', `<p>${html}</p>`);"
    return f"<!doctype html><body>{markup}<script type=module>{say}{code}</script>"


def browsers(process):
    """The ids and commands of the Playwright and Chromium processes that descend from this one."""
    rows = _processes()
    family = {process.pid}
    while more := {pid for pid, (parent, _) in rows.items() if parent in family} - family:
        family |= more
    return {
        pid: rows[pid][1] for pid in family & rows.keys() if "chrom" in rows[pid][1] or "playwright" in rows[pid][1]
    }


def living(pids):
    return _processes().keys() & pids


def _processes():
    listing = subprocess.run(["ps", "-Aww", "-o", "pid=,ppid=,stat=,args="], capture_output=True, text=True).stdout
    rows = (line.split(None, 3) for line in listing.splitlines())
    return {int(pid): (int(parent), command) for pid, parent, state, command in rows if state[0] != "Z"}
