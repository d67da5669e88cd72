"""The link graph as GraphML."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from crawler.api.selection import Stored
from crawler.output.files import Output, whole_file
from crawler.output.lines import XML_PROLOG, xml_of
from crawler.output.urlsets import target_of, url_set
from crawler.rules.twins import as_followed
from crawler.rules.urls import plain_escapes

_NODE_KEYS = {"title": "string", "state": "string", "status": "int", "depth": "int", "content_type": "string"}
_EDGE_KEYS = {"text": "string", "weight": "int", "nofollow": "boolean", "redirect": "boolean"}


def write_graphml(pages: Callable[..., Iterable[Stored]], output: Output) -> int:
    """Nodes are URLs. There is one edge for all the links from one of them to another."""
    count = 0

    def nodes() -> Iterator[str]:
        nonlocal count
        for stored in pages(with_content=False):
            count, url = count + 1, plain_escapes(stored.row.url)
            values = {name: stored.record.get(name) for name in _NODE_KEYS}
            file.write(f'<node id="{xml_of(url)}">{_data(values)}</node>\n'.encode())
            yield url

    with whole_file(output) as file:
        file.write(f'{XML_PROLOG}<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n'.encode())
        for owner, keys in (("node", _NODE_KEYS), ("edge", _EDGE_KEYS)):
            for name, kind in keys.items():
                file.write(f'<key id="{name}" for="{owner}" attr.name="{name}" attr.type="{kind}"/>\n'.encode())
        file.write(b'<graph edgedefault="directed">\n')
        known = url_set(nodes())
        for stored in pages(with_content=True):
            if (url := plain_escapes(stored.row.url)) in known:  # A running crawl has found more meanwhile.
                start = f'<edge source="{xml_of(url)}" target="'
                edges = ((to, values) for to, values in _edges(stored).items() if to in known and to != url)
                lines = (f'{start}{xml_of(to)}">{_data(values)}</edge>\n' for to, values in edges)
                file.write("".join(lines).encode())
        file.write(b"</graph>\n</graphml>\n")
    return count


def _edges(stored: Stored) -> dict[str, dict[str, object]]:
    if target := stored.record["redirect_to"]:
        return {plain_escapes(target): {"weight": 1, "redirect": True}}
    found: dict[str, dict[str, Any]] = {}
    content = stored.page.read_content() if stored.page and stored.record["live"] else None
    for link in as_followed(content.links, stored.twins) if content else ():
        if edge := found.get(target := target_of(link)):
            edge["weight"] += 1
        else:
            found[target] = {"text": link.text or None, "weight": 1, "nofollow": link.nofollow or None}
    return found


def _data(values: dict[str, object]) -> str:
    shown = (
        (name, "true" if value is True else xml_of(str(value))) for name, value in values.items() if value is not None
    )
    return "".join(f'<data key="{name}">{text}</data>' for name, text in shown)
