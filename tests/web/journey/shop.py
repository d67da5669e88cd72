"""The site that the operator crawls."""

from tests.support.site import Reply, page, redirect, words

NAME = "café shop?#%41"
LOADS = "<img src=/pixel.png><script src=/spy.js></script>"
LONG = "/" + "long" * 40
PRODUCTS = [f"/p/{number}" for number in range(1, 9)]
_FILES = [f"/{number:03}.zip" for number in range(102)]


def product(path, notice="", price=10):
    html = page(text=words(path), head=f"<title>Jar {path[-1]}</title>")
    if path == "/p/1":
        html += f"<p>A jar of quince jam costs {price} coins today.</p><b class=price>{price}</b>{LOADS}"
    return f"{html}<p>{notice}</p>"


def routes():
    """Its home page links to 11 pages, a 404, a redirect loop, a page that fails at first, and many files."""
    too_large = Reply("x", headers={"Content-Length": 10**8})
    return {
        "/": page(*PRODUCTS, "/draft", "/secret", LONG, "/caf%C3%A9", "/loop", "/sick", *_FILES, text="Welcome"),
        "/draft": page(text=words("draft")),
        "/secret": page(text=words("secret")),
        LONG: page(text="Quince " + "w" * 200),
        "/loop": redirect("/round"),
        "/round": redirect("/loop"),
        "/sick": too_large,
        **{path: product(path, "The shop is closed on Sundays") for path in PRODUCTS},
    }


def edit(site):
    """Change a notice on every product, and one price. Add a page, and take one away."""
    site.routes |= {path: product(path, "The shop is closed on Mondays", 12) for path in PRODUCTS}
    site.routes["/p/2"] = Reply("Gone", 410)
    site.routes["/p/3"] += page("/new")
    site.routes["/new"] = page(text=words("new"), head="<title>Novelties</title>")
