"""The mended tree as blocks of Markdown.

blocks.py           The way in.
block_elements.py   Which elements each make one block.
converter.py        One block's Markdown.
callouts.py         Warnings and notes.
code.py             Languages, signatures and code spans.
links.py            Safe, absolute addresses.
images.py           The real address of a lazy image.
"""
