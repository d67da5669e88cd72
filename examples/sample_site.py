"""Serve a small gardening site on loopback and crawl it. Any arguments are passed on to `crawler crawl`.

With --serve it only serves the site, until Ctrl-C. --serve-new serves it as it is after a careless relaunch.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from html import escape
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer

HOST = "127.0.0.1"
PORT = 8642  # Fixed, so that a second run sees the same URLs.
NEW_PORT = 8644

BEDS = {
    "herbs": {
        "basil": "Give it the warmest sill you have. Pinch out the tips, and one stem becomes two.",
        "chives": "Cut the whole clump to a stub and it is back in weeks. The purple flowers are good in salad.",
        "dill": "It dislikes being moved, so sow it where it will stand. Hoverflies love the yellow heads.",
        "mint": "Keep it in a pot, or its runners will take the whole bed. A handful makes a fine tea.",
        "rosemary": "Poor, dry ground suits it. Wet roots in winter do more harm than frost.",
        "thyme": "Plant it by the path, where passing feet release the scent. Trim after flowering.",
    },
    "roots": {
        "beetroot": "Each corky seed is a cluster, so expect several seedlings. Pull at the size of a golf ball.",
        "carrot": "Stones make the roots fork. A fine mesh keeps the carrot fly away.",
        "garlic": "Push single cloves into the ground in autumn. A cold spell makes the bulb divide.",
        "parsnip": "Use fresh seed and be patient. The first frost turns its starch to sugar.",
        "potato": "Draw earth up around the stems as they grow, because light turns the tubers green.",
        "radish": "Four weeks from packet to plate. Sow a short row often, and water well to keep them mild.",
    },
    "leaves": {
        "cabbage": "Firm each plant in with your heel, and net it before the pigeons notice.",
        "chard": "Stems of red, gold and white brighten a grey month. Pick from the outside.",
        "kale": "It stands through snow and feeds you in the lean weeks of early spring.",
        "lettuce": "The seed sulks in hot soil, so in summer sow in the evening and in light shade.",
        "rocket": "Peppery when young and fiery when old. Let a few plants flower and it sows itself.",
        "spinach": "Long days send it to seed. The best crops come at the cool ends of the year.",
    },
    "fruit": {
        "apple": "Most trees need a partner that blossoms at the same time. Prune while the branches are bare.",
        "blackcurrant": "The best berries hang on young wood, so take out a third of the old stems each year.",
        "fig": "Cramped roots and a sunny wall give fruit. Rich, open ground gives only leaves.",
        "raspberry": "Autumn kinds are the easiest: cut every cane to the ground in late winter.",
        "strawberry": "Tuck straw under the ripening berries, and peg down runners for free plants.",
        "tomato": "Water evenly or the skins will split. Tie the stem to a cane as it climbs.",
    },
}


def link(path: str, text: str) -> str:
    return f'<a href="{path}">{escape(text)}</a>'


def page(title: str, *paragraphs: str) -> bytes:
    menu = " · ".join([link("/", "Home"), *(link(f"/{bed}/", bed.title()) for bed in BEDS), link("/about", "About")])
    body = "\n".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
    return f"""<!doctype html>
<html lang="en">
<head><meta charset="utf-8"><title>{title}</title>
<style>body {{ font: 1.1rem/1.6 Georgia, serif; max-width: 38rem; margin: 3rem auto }}</style></head>
<body><nav>{menu}</nav>
<main><h1>{title}</h1>
{body}
</main></body>
</html>
""".encode()


def pdf(text: str) -> bytes:
    stream = f"BT /F1 14 Tf 72 770 Td ({text}) Tj ET"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Contents 4 0 R /Resources <</Font <</F1 5 0 R>> >> >>",
        f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    body, table = "%PDF-1.4\n", "xref\n0 6\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    return f"{body}{table}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n".encode()


def build_site(origin: str) -> dict[str, tuple[str, bytes]]:
    """The content type and body for each path."""
    pages = {
        "/": page(
            "The Kitchen Garden",
            "Notes from four small beds behind an old brick house.",
            f"Begin with the {link('/vegetables', 'vegetables')}, or print the {link('/calendar.pdf', 'calendar')}.",
        ),
        "/about": page(
            "About the garden",
            "It was a lawn until someone borrowed a spade.",
            f"The {link('/shed/', 'shed')} is closed to robots, and the {link('/pond', 'pond')} was never dug.",
        ),
        "/compost": page("Compost", "Mix green with brown and wait a year. Only the sitemap leads to this heap."),
    }
    for bed, plants in BEDS.items():
        pages[f"/{bed}/"] = page(bed.title(), *(link(f"/{bed}/{name}", name.title()) for name in plants))
        names = list(plants)
        for name, neighbour in zip(names, names[1:] + names[:1], strict=True):
            beside = f"Next along the row: {link(f'/{bed}/{neighbour}', neighbour)}."
            price = f'One plant costs <span class="price">£{1 + len(name) / 4:.2f}</span>.'
            pages[f"/{bed}/{name}"] = page(name.title(), plants[name], price, beside)

    entries = "".join(f"<url><loc>{origin}{path}</loc></url>\n" for path in pages)
    sitemap = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n{entries}</urlset>\n'
    pages["/shed/"] = page("The shed", "A polite crawler never sees the state of it.")
    return {path: ("text/html; charset=utf-8", body) for path, body in pages.items()} | {
        "/robots.txt": ("text/plain", f"User-agent: *\nDisallow: /shed/\n\nSitemap: {origin}/sitemap.xml\n".encode()),
        "/sitemap.xml": ("application/xml", sitemap.encode()),
        "/calendar.pdf": ("application/pdf", pdf("Sow in spring, water in summer, pick in autumn, plan in winter.")),
    }


class Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64
    files: dict[str, tuple[str, bytes]]
    redirects: dict[str, tuple[int, str]]


def relaunch(server: Server) -> None:
    """Move every plant's page to /plants/, and get three of the redirects wrong."""
    moves = {f"/{bed}/{name}": f"/plants/{name}" for bed, plants in BEDS.items() for name in plants}
    files = {}
    for path, (content_type, body) in server.files.items():
        for old, new in moves.items():
            body = body.replace(old.encode(), new.encode())
        files[moves.get(path, path)] = content_type, body
    server.files = files

    server.redirects |= {old: (301, new) for old, new in moves.items()}
    server.redirects["/fruit/fig"] = 301, "/"
    server.redirects["/leaves/kale"] = 302, "/plants/kale"
    del server.redirects["/herbs/mint"]


class Handler(BaseHTTPRequestHandler):
    server: Server
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path in self.server.redirects:
            status, location = self.server.redirects[path]
            self.send_response(status)
            self.send_header("Location", location)
            content_type, body = "text/plain", b""
        elif path in self.server.files:
            self.send_response(200)
            content_type, body = self.server.files[path]
        else:
            self.send_response(404)
            content_type, body = "text/html; charset=utf-8", page("Not found", "Nothing grows here.")
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Leave the terminal to the crawler."""


@contextmanager
def serve(port: int = PORT, *, is_new: bool = False) -> Iterator[str]:
    """Serve the site, on a free port if `port` is taken, and give its URL."""
    try:
        server = Server((HOST, port), Handler)
    except OSError:
        server = Server((HOST, 0), Handler)
    origin = f"http://{HOST}:{server.server_address[1]}"
    server.files = build_site(origin)
    server.redirects = {"/vegetables": (301, "/roots/")}
    if is_new:
        relaunch(server)
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"{origin}/"
        finally:
            server.shutdown()


def only_serve(*, is_new: bool) -> int:
    with serve(NEW_PORT if is_new else PORT, is_new=is_new) as url, suppress(KeyboardInterrupt):
        print(f"Serving a sample site at {url}", file=sys.stderr)
        threading.Event().wait()
    return 0


def serve_and_crawl(arguments: list[str]) -> int:
    crawler = shutil.which("crawler", path=Path(sys.executable).parent) or shutil.which("crawler")
    if crawler is None:
        sys.exit("The crawler command is not installed. Run `make crawl`, which installs it.")
    with serve() as url:
        print(f"Serving a sample site at {url}", file=sys.stderr)
        # A proxy could not reach this machine's loopback.
        environment = os.environ | {"no_proxy": HOST, "NO_PROXY": HOST}
        process = subprocess.Popen([crawler, "crawl", url, "--name", "sample", *arguments], env=environment)
        # Ctrl-C reaches the crawler too, and the site must stay up while it finishes.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, lambda *_: process.terminate())
        status = process.wait()
    return status if status >= 0 else 128 - status


if __name__ == "__main__":
    if sys.argv[1:] in (["--serve"], ["--serve-new"]):
        sys.exit(only_serve(is_new=sys.argv[1] == "--serve-new"))
    sys.exit(serve_and_crawl(sys.argv[1:]))
