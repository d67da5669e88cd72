"""Many little sites in one crawl, and the odd servers that they need."""

import select
import socket
import ssl
import threading
from contextlib import ExitStack, closing, suppress
from itertools import pairwise
from socketserver import StreamRequestHandler, ThreadingTCPServer

import crawler
from tests.support.site import Site, page, words


def leaves(*paths):
    return {path: page(text=words(path)) for path in paths}


def hub(routes):
    """These routes, and a home page that links to each."""
    return {"/": page(*routes, text="home")} | routes


def gaps(hits):
    return [after.at - before.at for before, after in pairwise(hits)]


def hits_on(site, path):
    return [hit for hit in site.hits if hit.path == path]


def outcome(record):
    return record["state"], record["reason"]


def raw(*lines, body=b""):
    """A 200 answer with just these header lines, after which the connection is closed."""
    return "\r\n".join(["HTTP/1.1 200 OK", *lines, "", ""]).encode() + body


def tls_for(authority, name="127.0.0.1", **validity):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name, **validity).configure_cert(context)
    return context


class Web(ExitStack):
    """Named sites that share a crawl, because starting one costs more than its pages do."""

    def __init__(self, laptop):
        super().__init__()
        self.laptop, self.sites, self.seeds = laptop, {}, []

    def __getitem__(self, name):
        return self.sites[name]

    def add(self, name, routes, seed="/", **options):
        site = self.sites[name] = self.enter_context(closing(Site(routes, **options)))
        self.seeds += [site.origin + seed] if seed else []
        return site

    def crawl(self, *arguments, **options):
        self.status = self.laptop.crawl(*self.seeds, "--processes", 1, *arguments, **options)
        self._records = {record["url"]: record for record in crawler.pages(data=self.laptop.data)}
        return self

    def records(self, name):
        origin = self[name].origin
        return {url.removeprefix(origin): each for url, each in self._records.items() if url.startswith(origin + "/")}


class Proxy(ThreadingTCPServer):
    """Leads only to the sites that it is given. It answers 403 for any other, and 407 without its `password`."""

    daemon_threads = True

    def __init__(self, *sites, password=None, tls=None):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.allowed, self.password = {site.origin.partition("://")[2] for site in sites}, password
        self.heads: list[str] = []
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            if head := self._read_head():
                self._answer(head)

    def _read_head(self):
        lines = []
        while (line := self.rfile.readline()).strip():
            lines.append(line.decode())
        return "".join(lines)

    def _answer(self, head):
        self.server.heads.append(head)
        method, target, _ = head.split(" ", 2)
        authority = target.removeprefix("http://").partition("/")[0]
        if self.server.password and self.server.password not in head:
            self.wfile.write(b"HTTP/1.1 407 Who\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        elif authority not in self.server.allowed:
            self.wfile.write(b"HTTP/1.1 403 No\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        else:
            address, _, port = authority.partition(":")
            with socket.create_connection((address, int(port))) as site:
                if method == "CONNECT":
                    self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
                    self._tunnel(site)
                else:
                    site.sendall(f"{head.replace(f'http://{authority}', '', 1)}Connection: close\r\n\r\n".encode())
                    answer = b"".join(iter(lambda: site.recv(65536), b""))
                    self.wfile.write(answer.replace(b"\r\n", b"\r\nConnection: close\r\n", 1))

    def _tunnel(self, site):
        other = {site: self.connection, self.connection: site}
        while True:
            for end in select.select(list(other), [], [])[0]:
                if not (data := end.recv(65536)):
                    return
                other[end].sendall(data)
