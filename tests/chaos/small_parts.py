"""Parse workers load this, so that even a small and slow crawl's index is built and merged in parts."""

from crawler.features.search import index_turn
from crawler.features.search.index import merges

index_turn._FEW_PAGES = 10
merges._CHEAP_MERGE = 30
