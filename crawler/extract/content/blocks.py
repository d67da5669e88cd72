"""A tree as blocks of Markdown."""

from turbohtml import Element

from crawler.core.blocks import Block
from crawler.extract.content.markdown import markdown_of


def blocks_of(root: Element, base: str) -> list[Block]:
    """To save a copy it rewrites the tree, which spoils that for any other use."""
    blocks = []
    for markdown in markdown_of(root, base).split("\n\n"):
        marks, _, title = markdown.partition(" ")
        if set(marks) == {"#"}:
            blocks.append(Block("heading", title, markdown, level=len(marks)))
        elif markdown:
            blocks.append(Block("paragraph", markdown, markdown))
    return blocks
