"""Scrapy as a peer, tuned as its docs advise for broad crawls: python peer.py OUTPUT SEED...

It stores each page's status, title, text and links, and keeps neither bodies nor a state to resume from.
"""

import sys

import scrapy
from scrapy.crawler import CrawlerProcess


class Spider(scrapy.Spider):
    name = "peer"
    start_urls = sys.argv[2:]

    async def start(self):
        self.seen = set(self.start_urls)
        for url in self.start_urls:
            yield scrapy.Request(url, dont_filter=True)

    def parse(self, response):
        root = response.selector.root
        # Several times quicker than a LinkExtractor and a Request for every link.
        links = list(map(response.urljoin, {anchor.get("href", "").partition("#")[0] for anchor in root.iter("a")}))
        for url in links:
            if url not in self.seen:
                self.seen.add(url)
                yield scrapy.Request(url, dont_filter=True)
        text = "".join(root.xpath("//main//text()", smart_strings=False))
        yield {
            "url": response.url,
            "status": response.status,
            "title": root.findtext(".//title"),
            "text": text,
            "links": links,
        }


if __name__ == "__main__":
    settings = {
        "FEEDS": {sys.argv[1]: {"format": "jsonlines"}},
        "CONCURRENT_REQUESTS": 100,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 100,
        "COOKIES_ENABLED": False,
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "LOG_LEVEL": "ERROR",
    }
    process = CrawlerProcess(settings)
    process.crawl(Spider)
    process.start()
