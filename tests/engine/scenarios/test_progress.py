"""What the status says while a crawl runs."""

from tests.support.deployment import wait_until
from tests.support.site import tree


def test_status_names_the_rate_whenever_it_is_the_limit(laptop, serve):
    site = serve(tree(1500))
    laptop.spawn("crawler", "crawl", site.url)
    wait_until(lambda: len(site.paths) >= 20, "some pages")
    code = "import crawler, time\nfor _ in range(15): time.sleep(0.15); print(len(crawler.status()['waiting']), end='')"

    assert laptop.python(code).stdout == "1" * 15
