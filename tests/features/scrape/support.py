from tests.support.site import Reply, words

PRODUCT = """<!doctype html><title>Kettle</title>
<script type="application/ld+json">{"@type": "Product", "name": "Kettle", "sku": 1234567890123456789012345}</script>
<main><h1>Kettle</h1><p class=price>£20</p><p>It boils <a href="/water">water</a>.</p>
<table><tr><th>Litres<th>Watts<tr><td>1.7<td>3000</table></main>"""
STORY = (
    "<!doctype html><title>Rain at last</title><meta property=og:type content=article><article><h1>Rain at last</h1>"
)
STORY += "".join(f"<p>The rain came to the valley, and {words(n, 40)}.</p>" for n in range(6)) + "</article>"


def stories(count, word="council"):
    return {f"/2026/05/{word}-story-{n}": f"The {word} agrees on {words(n, 4)}" for n in range(count)}


def front(count, word="council"):
    items = (f'<article><h2><a href="{url}">{title}</a></h2></article>' for url, title in stories(count, word).items())
    return f"<!doctype html><title>News</title><main>{''.join(items)}</main>"


def xml(text, media_type="application/xml"):
    return Reply(f'<?xml version="1.0"?>{text}', headers={"Content-Type": media_type})


def feed(origin, count=6):
    items = (f"<item><title>{title}</title><link>{origin}{url}</link></item>" for url, title in stories(count).items())
    return xml(f"<rss><channel>{''.join(items)}</channel></rss>", "application/rss+xml")


def with_feed(url):
    return f'<title>News</title><link rel=alternate type="application/rss+xml" href="{url}"><p>Welcome'


def picked(answer, *names):
    return tuple(answer[name] for name in names)
