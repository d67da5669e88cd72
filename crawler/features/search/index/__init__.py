"""A crawl's search index, built on tantivy. Nothing here needs the database or Redis.

Text analysis, which pages and queries share:
    words           cuts text into words, and folds case and accents
    languages       stems, stop words, and detecting a page's language
    schema          the index's fields and tags
    links           the words of the links that point at a page

Writing:
    duplicates      decides which pages are shown, and which are hidden as copies
    agreement       whether a page says only what its canonical page says
    documents       turns a page into a document, by way of the next four
    page_words      the quick way to cut a whole page into words
    outline         a page's headings and terms
    definitions     the names that it defines
    pdf_headings    a PDF's headings and table of contents
    draft           deletes, adds and merges in a copy of the index, to make its next snapshot
    merges          which segments are worth merging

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
    suggestions     picks the words that no page has, and rewrites the query
    spelling        finds what was meant by one of them
    index_search    runs the query in one index
    clauses         what it may mean there, with the help of vocabulary, completions and synonyms
    queries         which pages match, with the help of filters and query_pieces
    ranking         how they are scored

Describing a result:
    hits            puts together its section, link and snippet
    sections        chooses sections by their headings and links
    section_links   the addresses that open them
    spots           otherwise finds where the words stand together
    matchers        finds one clause in a text
    snippets        cuts the lines that are shown, and highlights the words
"""
