"""Sort cookies into jars. libcurl parses them and decides which apply to a request.

A cookie is a line of a Netscape cookie file: domain, subdomains, path, secure, expiry, name and value, between tabs.
"""

from crawler.rules.urls import domain_of

# Begins the name of a jar of credentials. Such a jar opens only for a seed's origin, although cookies know nothing of
# ports or schemes.
SIGNED = "signed "

_PATH_AND_NAME = slice(2, 6, 3)  # The third and sixth fields of a cookie line.


def jar_for(origin: str, *, signed: bool) -> str:
    """The name of the jar that an origin's requests use. There is one for each registrable domain."""
    domain = domain_of(origin)
    return SIGNED + domain if signed else domain


def identity(line: str) -> str:
    """What makes one cookie replace another: its domain, path and name, between tabs."""
    fields = line.removeprefix("#HttpOnly_").split("\t")
    domain = fields[0].lstrip(".").lower()
    return "\t".join([domain, *fields[_PATH_AND_NAME]])


def signed_jar_of(line: str) -> str:
    """The name of the jar of credentials in which a cookie belongs."""
    host = identity(line).partition("\t")[0]
    if ":" in host:  # An IPv6 address.
        host = f"[{host}]"
    return jar_for(f"https://{host}", signed=True)


def changes(sent: list[str], returned: list[str]) -> dict[str, str | None]:
    """What one response did to the jar: new lines by their identities, with None for a cookie that it removed.

    Only these are saved, so that requests in parallel do not undo each other.
    """
    before = {identity(line): line for line in sent}
    after = {identity(line): line for line in returned}
    cookies = before.keys() | after.keys()
    return {cookie: after.get(cookie) for cookie in cookies if before.get(cookie) != after.get(cookie)}
