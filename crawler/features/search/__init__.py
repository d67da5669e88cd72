"""Site search.

api          `crawler.search`
publication  `crawler.reindex`, `publish` and `unpublish`, and waiting for an index to catch up
commands     the same on the command line
result_text  a search's results, as the command prints them
routes       the server's search pages and JSON API
service      when the server looks for new indexes, who may search which, and on which thread
cors         which other sites' scripts may read a search
metrics      counts of searches
indexer      follows a crawl's event log, and publishes the versions of its index
index_turn   hands the building out to other workers in parts, and takes those in
splits       builds one such part, and decides which of its documents the index keeps
templates    keeps each site's template out of its pages' documents
page_source  reads the pages to be indexed from the database
page_texts   reads those that are to be compared with their canonical pages
index/       the index itself, which needs no database
"""
