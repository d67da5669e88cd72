"""A crawl's search index, built on tantivy. Nothing here needs the database or Redis.

Text analysis, which pages and queries share:
    words           cuts text into words, and folds case and accents
    languages       stems, stop words, and detecting a page's language
    schema          the index's fields and tags

Writing:
    duplicates      decides which pages are shown, and which are hidden as copies
    agreement       whether a page says only what its canonical page says
    documents       turns a page into a document
    draft           deletes, adds and merges in a copy of the index, to make its next snapshot

Storing:
    versions        the format in the store: numbered versions, over pieces that never change
    index_cache     uploads and downloads those pieces, and keeps this machine's copies of the files
    segments        an index as tantivy reads it: a local folder of segments
    text_store      each page's title and text, in a file beside each segment
    first_format    whether a version of the first format may be shown to the public

Querying:
    index_registry  keeps a copy of the newest version of each index
    searchable      one such version, and which of them stay open
    searcher        runs a search, by way of all those below. Start reading here.
    syntax          parses what was typed
    clauses         stems the parsed query for one language
    queries         builds tantivy's queries, and so decides the ranking
    snippets        chooses the lines that a result shows, and highlights the query's words
    matchers        finds those words in a page's text
    suggestions     "did you mean": picks the words to correct
    spelling        finds the indexed word nearest to a misspelled one
"""
