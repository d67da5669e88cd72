"""Take a name and a price from each product page: python products.py URL"""

import sys

import crawler


def product(page: crawler.Page) -> dict | None:
    if price := page.first(".price"):
        return {"name": page.first("h1"), "price": float(price.lstrip("$€£").replace(",", ""))}
    return None


def is_wanted(url: str) -> bool:
    return "/cart" not in url


if __name__ == "__main__":
    status = crawler.crawl(sys.argv[1], page_hook=product, url_hook=is_wanted)
    for record in crawler.pages(status["name"]):
        if record["data"]:
            print(record["data"]["name"], record["data"]["price"], sep="\t")
