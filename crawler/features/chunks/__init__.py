"""Chunks for retrieval, and the feed that keeps a store of them exact.

A page is cut without I/O:

    sections.py   Its blocks are grouped under their headings.
    pieces.py     A block that is too long is broken into items, rows, lines or sentences.
    packing.py    A section is cut between pieces, at places that an edit elsewhere does not move.
    chunker.py    Each chunk gets its id and hash.

Old chunks cannot be made again, because versions are replaced and pruned. So what is given out is noted in a ledger:

    sql.py        The ledger: each chunk's id and hash, numbered in the order in which they last changed.
    listings.py   Follow the event log, to know which pages have chunks and which must be cut again.
    corpus.py     Cut stored pages, and note the result.
    cursors.py    Cursors, and where one of the ordinary feed lies in the ledger.
    feed.py       Read the ledger as upserts and deletes.
"""
