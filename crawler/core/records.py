"""The records that the stages pass to each other. Those marked `array_like` are stored: add fields at the end."""

from itertools import compress
from typing import Literal, NotRequired

from msgspec import Struct, field
from typing_extensions import TypedDict

from crawler.core.blocks import Span
from crawler.core.readings import ReadingMark
from crawler.core.request_records import HookRequest, Outgoing, Renewal, RequestSource
from crawler.core.states import Kind, State

LinkKind = Literal["internal", "internal_file", "external", "external_file", "mailto", "tel", "other"]
Gate = Literal["challenge", "sign_in", "interstitial"]  # What a page's markup makes it look like, if not a page.


class Link(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A link on a page."""

    url: str
    kind: LinkKind
    text: str
    fragment: str = ""
    nofollow: bool = False
    insecure: bool = False  # An http link on an https page, to the page's own host.


class LinkRecord(TypedDict):
    """A link as users see it in a page's record."""

    url: str
    kind: str
    text: str
    fragment: NotRequired[str]
    nofollow: NotRequired[bool]
    insecure: NotRequired[bool]


def link_record(link: Link) -> LinkRecord:
    """A link as users see it, without the keys that have nothing to say."""
    record: LinkRecord = {"url": link.url, "kind": link.kind, "text": link.text}
    if link.fragment:
        record["fragment"] = link.fragment
    if link.nofollow:
        record["nofollow"] = True
    if link.insecure:
        record["insecure"] = True
    return record


class Content(Struct, frozen=True, array_like=True):
    """The bulk of a page, which is stored as one compressed value."""

    text: str
    links: list[Link]
    first_release_headings: list[str] = []  # Only 0.1.0 stored these, and it stored no spans.
    extracted: bytes = b""  # JSON, by kind. The page hook's is under "data".
    more: list[str] = []  # URLs from the page hook.
    embeds: list[Link] = []  # Images, scripts and styles, if they are to be tested or stored. The text is the element.
    requests: list[Outgoing] = []  # From the page hook.
    earlier_text: str | None = None  # For an answer in doubt: its live version's text in the same reading.
    spans: list[Span] = []
    default_text: str | None = None  # What `--content auto` gives, if that is not `text`.
    in_content: bytes | None = None  # A byte for each link: whether it is in the content. 0.1.0 did not store this.
    json_body: bytes = b""  # The answer itself, if it is JSON and not too big.
    unresolved: list[Link] = []  # Links that are no URLs, and embeds that are no web URLs.
    alternates: list[Link] | None = None  # By hreflang, which is their text. 0.1.0 did not store these.

    @property
    def page_text(self) -> str:
        """The text by which the crawl judges the page, whatever part of it the user wants."""
        return self.text if self.default_text is None else self.default_text

    @property
    def links_in_content(self) -> list[Link]:
        """Its links, less those of its menus. 0.1.0 could not tell them."""
        return list(compress(self.links, self.in_content or b""))


Value = str | list[str] | None  # A field's value: what matched, or a list if several things did.


class DataMarks(Struct, frozen=True, array_like=True):
    """Hashes of what a page holds beside its text."""

    data: int = 0  # Covers its fields, its hook's data and its structured data together. 0 if it has none.
    images: frozenset[int] = frozenset()
    has_own_image: bool = False  # One is named after the page's number.


class Meta(Struct, frozen=True, omit_defaults=True):
    """What a page's head and headers say about it."""

    description: str | None = None
    canonical: str | None = None
    language: str | None = None
    noindex: bool = False
    nofollow: bool = False
    soft_404: bool = False
    partial: bool = False
    etag: str | None = None
    last_modified: str | None = None
    type: Literal["html", "pdf", "text"] = "html"  # As it was read, whatever its Content-Type says.
    digest: bytes | None = None  # A hash of the response, to tell whether it has changed.
    feeds: list[str] = []  # Only a seed's are kept.
    config_mark: str = field(default="", name="recipe")  # A hash of the options that it was extracted with.
    reading: ReadingMark = ReadingMark()  # How its text was read.
    fields: dict[str, Value] = {}
    thin: bool = False  # It looks like a shell for scripts to fill.
    rendered: bool = False
    error: str | None = None  # What the page hook or an extractor raised.
    render_error: str | None = None
    shell: bool = False  # Without its scripts it has neither text nor links.
    hook_mark: int = 0  # A checksum of the hook's source when it was called, and of its `meta` and `seed`.
    gate: Gate | None = None
    in_doubt: bool = False  # It may be a wall, which the end of its run decides.
    wall: bool = False
    data_marks: DataMarks | None = None  # Only if the trap rule had to look beyond its text.
    callback: str | None = None  # It was called in place of the page hook.
    headers_mark: str = ""  # Of the hook's request that this answered.
    download: bool = False
    body_hash: str | None = None  # The SHA-256 of a JSON answer, or of a file that a hook has asked for.
    steps_mark: str = ""  # A hash of the --wait-for, --scroll and --click that it was fetched under.
    matched: dict[str, bool] = {}  # Whether the selector of each of those has matched it.
    default_fingerprint: bytes | None = None  # Of its content's `default_text`, if it has one.
    has_selected_text: bool | None = None  # None unless --content is a selector.
    structure_mark: int = 0  # A checksum of its spans and its content's links, which may change while its text stays.
    is_page_not_file: bool | None = None  # Of a check or an asset, if the start of its body was seen.
    forwards: bool = False  # It refreshes to another URL with no delay.


class Validators(Struct, frozen=True):
    """What a fetcher knows of a URL's last answer."""

    etag: str | None = None
    last_modified: str | None = None
    digest: bytes | None = None
    fetched_at: float = 0


class SeedPage(Struct, frozen=True):
    """What a site remembers of the page that a seed gave."""

    url: str
    figure_lines: frozenset[int] = frozenset()  # Hashes of its lines that hold figures, for the trap rule.


class Pdf(Struct, frozen=True):
    """What was read from a PDF."""

    title: str | None = None
    text: str = ""
    partial: bool = False
    fault: tuple[str, str] | None = None  # The URL's reason, and a sentence about it.


class Via(Struct, frozen=True, omit_defaults=True):
    """How a URL was reached, for the few URLs whose handling depends on it."""

    chain: tuple[str, ...] = ()  # Hashes of the URLs that redirected here, in order.
    cookie: bool = False  # One of them set a cookie.
    spelled: str | None = None  # Request this rather than the normalised URL.
    nesting: int = 0  # Sitemap indexes above this sitemap.
    robots_of: int | None = None  # The site whose robots.txt redirected here.
    pattern: str | None = None  # The pattern of the stale page that linked here.
    single: bool = False  # It was named with --single, so no rule of scope applies.
    owner: int | None = field(default=None, name="watch")  # The id of a feature's record that it is fetched for.
    recheck: bool = False  # It is a known page that no link led to.
    nofollow: bool = False  # Its link was nofollow. Noted only if its address also suggests an action.
    twin: tuple[str, str] | None = None  # The origin that is being compared, and the page that it is compared by.
    usual_setting: bool = False  # Its language or currency is the one that most links beside it have.
    request: HookRequest | None = None  # A hook has asked for it.
    source: RequestSource | None = None
    renewal: Renewal | None = None  # It has been fetched again, for new tokens.


class UrlId(Struct, frozen=True, array_like=True, order=True, gc=False):
    """The primary key of a URL. Rows are always locked in this order."""

    site: int
    key: bytes


class Event(Struct, frozen=True, omit_defaults=True, gc=False):
    """An entry of the event log. With no `kind` it is news for the search index alone."""

    url_id: UrlId = field(name="ref")
    kind: Literal["added", "changed", "removed"] | None = None
    url: str = ""
    title: str | None = None
    reason: str | None = None
    diff: str | None = None
    fields: dict[str, tuple[Value, Value]] = {}
    watch: str | None = None
    parts: tuple[str, ...] = ()
    values: bytes = b""  # JSON: the old and the new value, by path.
    request: HookRequest | None = None  # Only what may be shown of it.
    is_late: bool = False  # It words a change whose page an earlier event has told the consumers of.
    # An edit that is the same across a site has an event for each page, and then one for all of them.
    is_shared: bool = False  # It is one of the former.
    pages: int = 1
    urls: list[str] = []


class Candidate(Struct, frozen=True, gc=False):
    """A URL on its way into the table."""

    url: str
    kind: Kind = Kind.PAGE
    depth: int | None = None
    parent: UrlId | None = None
    staleness: int = 0  # How many pages in a row, leading here, had nothing new.
    via: Via | None = None
    grant: str | None = None  # The private address that it was found on, if any.
    seed: bytes | None = None  # The mark of the seed that it was reached from.
    priority: int = 0  # As its request gave it.
    again: bool = False  # Queue it even if this run has finished with it, or it is not due.
    urgent: bool = False  # Ahead of the rest of its site.

    @property
    def request(self) -> HookRequest | None:
        return self.via.request if self.via else None


class UrlRow(Struct, frozen=True, array_like=True, gc=False):
    """A row of the URL table."""

    url_id: UrlId
    url: str
    kind: Kind
    state: State
    run: int
    due: float = 0
    reason: str | None = None
    status: int | None = None
    depth: int | None = None
    parent: UrlId | None = None
    staleness: int = 0
    via: Via | None = None
    attempts: int = 0  # With `run`, the token that ties a stored response to this row.
    spared: int = 0  # Attempts that were not the URL's fault, and use no retry.
    losses: int = 0  # Times that a worker died while it held the URL.
    seed: bytes | None = None  # The mark of the seed that it was reached from: see `rules.seeds.mark_of`.
    priority: int = 0  # Within its site, higher goes first.

    @property
    def requested_url(self) -> str:
        """The URL as it is sent, which may differ from the normalised one."""
        if self.via and self.via.spelled:
            return self.via.spelled
        return self.url

    @property
    def request(self) -> HookRequest | None:
        """The request that a hook has made for it, if any."""
        return self.via.request if self.via else None

    @property
    def source(self) -> RequestSource | None:
        """How it came by its request. This outlives a request that is withdrawn."""
        return self.via.source if self.via else None

    @property
    def is_withdrawn(self) -> bool:
        """Whether its request has been taken back."""
        return self.source is not None and self.source.is_withdrawn

    @property
    def link_depth(self) -> int | None:
        """The depth of what its links and requests lead to."""
        return None if self.depth is None else self.depth + 1

    @property
    def is_download(self) -> bool:
        return self.request is not None and self.request.download

    @property
    def is_site_page(self) -> bool:
        """Whether it is one of its site's pages, and not a download or the answer to a form or an API's POST."""
        return self.method == "GET" and not self.is_download

    @property
    def method(self) -> str:
        return self.request.method if self.request else "GET"

    @property
    def judged_depth(self) -> int | None:
        """The depth that the rules go by: a --single page counts as a seed, and a rechecked one as a seed's link."""
        if self.via and self.via.single:
            return 0
        if self.is_recheck:
            return 1
        return self.depth

    @property
    def is_recheck(self) -> bool:
        """Whether it is a known page that no link has led to in this run."""
        return self.depth is None and self.via is not None and self.via.recheck


class FetchResult(Struct, frozen=True, array_like=True):
    """A URL's last attempt, and where its record lies in a segment."""

    row: UrlRow
    at: float
    elapsed: float
    address: str | None
    reason: str | None  # Why there is no usable answer.
    offset: int = 0
    length: int = 0
    lease: int = 0
    detail: str | None = None  # A sentence about `reason`.
    grant: str | None = None  # Its site's address grant.
    downloaded: int = 0
    rendering: Literal["done", "passed", "failed"] | None = None  # What the render stage did with it.


class Response(Struct, frozen=True):
    """What came back for one request, or why nothing did."""

    status: int | None  # None if no answer came.
    head: bytes = b""  # The status line and header lines, as sent.
    body: bytes = b""  # With its content codings.
    abandoned: bool = False  # The body was not wanted.
    fault: str | None = None
    detail: str | None = None
    address: str | None = None
    elapsed: float = 0
    cookies: list[str] | None = None  # The whole jar, if the response set any.
    is_revisit: bool = False  # It says that the page is as it was, and has no body.
    is_rendered: bool = False  # Its body is the DOM that a browser made.
    sha1: bytes | None = None  # The digest of its body, if its WARC record has one.
