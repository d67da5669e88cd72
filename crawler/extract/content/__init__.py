"""The one reading of a page, from which its text, Markdown, chunks and search sections all come.

`reader.py` cuts the tree down and mends it in place, and the rest is read from that one tree:

    unseen.py      Put streamed parts in their places, and remove what no visitor sees.
    furniture/     `--content auto`: remove menus, footers, consent bars and the like.
    main.py        `--content main`: keep only the main content, as the model in classifier/ judges it.
    selection.py   `--content SELECTOR`: keep only what that matches.
    repairs/       Make markup that only styles or scripts explain, such as tabs and gutters, say what it means.
    text.py        The text, with the places of its headings, terms, code and tables.
    markdown/      The same as blocks of Markdown.
"""
