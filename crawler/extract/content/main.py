"""Cut a page down to its main content."""

from turbohtml import Element


def keep_main_content(body: Element) -> None:
    """Call it after the furniture has been removed."""
    if body.select_one("main"):
        body.prune("main")
