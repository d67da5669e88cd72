"""Make a page's tree hold what a visitor can see, and nothing else."""

from turbohtml import Element

_NEVER_TEXT = "script, style, template, svg, iframe, noframes, noembed, select, datalist"


def remove_unseen(body: Element) -> None:
    body.remove(_NEVER_TEXT)
