"""What a visitor would find."""

import crawler
from crawler.engine.runs.subscriptions import SUBSCRIPTIONS
from crawler.models.consumers import ConsumerName

INDEX_INTERVAL = SUBSCRIPTIONS[ConsumerName.INDEX].interval


def found(data, query, name=None, site=None):
    """The URLs of all the hits in alphabetical order, with `site`'s origin left off. None while there is no index."""
    urls = []
    try:
        while results := crawler.search(query, name, limit=100, offset=len(urls), data=data)["results"]:
            urls += [result["url"].removeprefix(site.origin if site else "") for result in results]
    except crawler.UsageError as error:
        assert "There is no search index" in str(error)
        return None
    return sorted(urls)
