"""Remove what is plainly no content, such as menus and the site's footer."""

from turbohtml import Element

from crawler.extract.content.class_names import ClassNames

_FURNITURE = (
    "nav, footer, [role=navigation], [role=contentinfo], #footer, .footer, .site-footer, .navheader, .navfooter"
)


def remove_furniture(body: Element, classes: ClassNames) -> None:
    body.remove(_FURNITURE)
