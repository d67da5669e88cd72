"""Whether what an old path now leads to is the old page's content."""

from tests.features.audit.test_migration import canonical, crawl_both, findings, gaps, moved, new, old, refresh
from tests.support.site import page, plain, words

SHELL = '<!doctype html><title>App</title><div id="root"></div><script src="/app.js"></script>'


def titled(title, text, *hrefs):
    return page(*hrefs, text=text, head=f"<title>{title}</title>")


def with_home(make, routes, *unlinked):
    return routes | {"/": make("home", *(path for path in routes if path not in unlinked))}


def test_siblings_that_differ_only_in_a_number(crawl, serve):
    products = {
        f"{family}-{size}": (f"{family} size {size}", f"{words(family, 80)} In size {size}.")
        for family in ("boot", "sandal", "clog")
        for size in (40, 41, 42)
    }
    old_routes = {f"/{key}": titled(f"{title} | Old", text) for key, (title, text) in products.items()}
    shop = {f"/n/{key}": titled(f"Buy {title} | New", f"{text} Add to bag.") for key, (title, text) in products.items()}
    shop = {path: body for path, body in shop.items() if "clog" not in path}
    shop["/n/clog"] = titled("Buy clog | New", words("clog", 80))
    moves = {f"/{key}": moved("/n/clog" if "clog" in key else f"/n/{key}") for key in products}
    moves |= {"/boot-40": moved("/n/boot-41"), "/boot-41": moved("/n/boot-40"), "/sandal-42": None}

    crawl_both(crawl, serve, with_home(old, old_routes), lambda _: with_home(new, shop) | moves)
    assert findings(crawl, "url", "problem", "suggestion") == [
        ("/boot-40", "different", "/n/boot-40"),
        ("/boot-41", "different", "/n/boot-41"),
        ("/sandal-42", "missing", "/n/sandal-42"),
    ]


def test_lists_homes_and_stock_answers(crawl, serve):
    def listing(title, *posts):
        return titled(title, " ".join(words(post, 40) for post in posts))

    names = ["listed", "teased", "de/seite", "echo1", "echo2", "stock1", "stock2", "stock3", "copy", "split"]
    old_routes = {f"/{name}": old(name) for name in names} | {
        "/blog": listing("Blog | Old", 3, 4),
        "/blog/2": listing("Blog, page 2 | Old", 1, 2),
        "/copy?print": old("copy"),
        "/start": old("home"),
    }
    new_routes = {f"/stock{number}": new("Bald mehr") for number in (1, 2, 3)} | {
        "/blog": listing("New site: Blog", 5, 6),
        "/blog/2": listing("New site: Blog, page 2", 3, 4),
        "/blog/3": listing("New site: Blog, page 3", 1, 2),
        "/all": listing("New site: Everything", "listed", 7, 8, 9),
        "/n/listed": new("listed"),
        "/n/teased": new("teased"),
        "/de/": new("Startseite"),
        "/copy": new("copy"),
        "/n/split": new("split", text=words("split", 10)),
        "/n/rest": new("the rest", text=words("split", 40)[70:]),
    }
    new_routes |= {
        "/": new("welcome", *new_routes, text=f"{words('welcome', 100)} {words('teased', 40)}"),
        "/sitemap.xml": plain(""),
        "/listed": moved("/all"),
        "/teased": moved("/"),
        "/de/seite": moved("/de/"),
        "/start": moved("/"),
        "/split": moved("/n/split"),
        "/copy?print": new("copy", more=canonical("/copy")),
        "*": lambda hit: new("Hoppla", text=f"Unter {hit.path} haben wir leider nichts."),
    }
    old_routes["/start"] = old("home", *old_routes)
    crawl_both(crawl, serve, old_routes | {"/": old_routes["/start"]}, lambda _: new_routes)
    assert findings(crawl, "url", "problem", "suggestion") == [
        ("/de/seite", "home_page", None),
        ("/echo1", "missing", None),
        ("/echo2", "missing", None),
        ("/listed", "different", "/n/listed"),
        ("/stock1", "missing", None),
        ("/stock2", "missing", None),
        ("/stock3", "missing", None),
        ("/teased", "home_page", "/n/teased"),
    ]


def test_short_pages_with_one_title_in_other_scripts(crawl, serve):
    texts = {"a": "営業時間は九時から五時までです", "b": "हमारी दुकान नदी के पास है", "c": "Доставка по всей стране"}
    old_routes = {f"/{name}": titled("Acme", text) for name, text in texts.items()}
    new_routes = {"/n/a": titled("Acme", f"{texts['a']}。ようこそ"), "/n/b": titled("Acme", f"{texts['b']} स्वागत")}
    new_routes["/"] = titled("Acme", "Welcome", *new_routes)
    new_routes |= {"/a": moved("/n/a"), "/c": moved("/n/a")}
    crawl_both(crawl, serve, old_routes | {"/": titled("Acme", "Hello", *old_routes)}, lambda _: new_routes)
    assert findings(crawl, "url", "problem", "suggestion") == [("/b", "missing", "/n/b"), ("/c", "different", None)]


def test_pages_that_need_their_scripts_are_neither_passed_nor_failed(crawl, serve):
    old_routes = with_home(old, {"/a": old("a"), "/b": SHELL, "/c": SHELL})
    crawl_both(crawl, serve, old_routes, lambda _: {"/c": moved("/"), "*": SHELL.replace("</div>", "Loading</div>")})
    assert findings(crawl, "url", "problem") == [("/c", "home_page")]
    assert gaps(crawl) == [("Old pages that need scripts on either site, and were not compared: 3 of 4", False)]


def test_a_refresh_without_its_body_is_no_finding(crawl, serve):
    new_routes = with_home(new, {"/n/a": new("a")}) | {"/a": refresh("/n/a") + '<a href="/n/a">Click here</a>'}
    crawl_both(crawl, serve, with_home(old, {"/a": old("a")}), lambda _: new_routes, keep_bodies=False)
    assert findings(crawl, "url", "problem") == []
    assert len(gaps(crawl)) == 1
