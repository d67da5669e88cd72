"""Sort cookies into jars. libcurl parses them and decides which apply to a request."""

from crawler.rules.urls import domain_of

SIGNED = "signed "  # Such a jar opens only for a seed's origin, although cookies know nothing of ports or schemes.


def jar_for(origin: str, *, signed: bool) -> str:
    return SIGNED * signed + domain_of(origin)


def identity(line: str) -> str:
    """What makes a Netscape cookie line replace another: its domain, path and name."""
    fields = line.removeprefix("#HttpOnly_").split("\t")
    return "\t".join((fields[0].lstrip(".").lower(), *fields[2:6:3]))


def signed_jar_of(line: str) -> str:
    name = identity(line).partition("\t")[0]
    return jar_for(f"https://[{name}]" if ":" in name else f"https://{name}", signed=True)


def changes(sent: list[str], returned: list[str]) -> dict[str, str | None]:
    """What one response did to the jar, so that requests in parallel do not undo each other."""
    before, after = ({identity(line): line for line in lines} for lines in (sent, returned))
    return {name: after.get(name) for name in before.keys() | after.keys() if before.get(name) != after.get(name)}
