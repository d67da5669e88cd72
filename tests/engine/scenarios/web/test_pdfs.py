"""One site, crawled without --pdf and then with it."""

import gzip
from types import SimpleNamespace

import pytest

import crawler
from tests.support.pdfs import pdf, served
from tests.support.searching import found
from tests.support.site import Reply, page, redirect, words
from tests.support.web import hub, outcome, raw

BIG = 60_000  # More than a page may be, and less than a PDF.
PDFS = {
    "/manual.pdf": served(pdf("Preface", "", "The walrus chapter", title="Manual de  Español")),
    "/Annual%20report.PDF?v=1": served(pdf("walrus report")),
    "/typed": served(pdf("walrus typed", padding=BIG)),
    "/octets": served(pdf("walrus octets", padding=BIG), "application/octet-stream"),
    "/mislabelled": served(pdf("walrus mislabelled", padding=BIG), "text/html"),
    "/coded": served(gzip.compress(pdf("walrus coded", padding=BIG)), "text/html", Content_Encoding="gzip"),
}
FAULTY = {
    "/locked.pdf": (served(pdf("walrus", locked=True)), "pdf_locked", "it needs a password"),
    "/broken.pdf": (served(pdf("walrus")[:60]), "pdf_broken", "it is damaged, or not a PDF"),
    "/empty.pdf": (served(b""), "pdf_broken", "it is damaged, or not a PDF"),
    "/huge.pdf": (served(pdf("walrus", padding=2 * BIG)), "too_large", "it is larger than 100"),
    "/swelling.pdf": (
        served(gzip.compress(pdf("walrus", padding=2 * BIG)), Content_Encoding="gzip"),
        "too_large",
        "it unpacks to more than 100",
    ),
}
ORDINARY = {
    "/page": page(text=words("page")),
    "/percent": served("%PD", "text/plain"),
    "/blank": Reply(b""),
    "/zipped": served(gzip.compress(page(text=words("zipped")).encode()), "text/html", Content_Encoding="gzip"),
    "/untyped": raw(body=page(text=words("untyped")).encode()),
    "/long": page(text="x" * BIG),
    "/binary": served(bytes(BIG), "application/octet-stream"),
    "/picture": served(bytes(BIG), "image/png"),
    "/missing": Reply(page(text="gone"), 404),
    "/moved": redirect("/page"),
}
OTHERS = {"/sign-in.pdf": served(page("/behind", text="Please sign in")), "/scan.pdf": served(pdf("", ""))}


@pytest.fixture(scope="module")
def runs(module_web):
    routes = PDFS | ORDINARY | OTHERS | {path: reply for path, (reply, *_) in FAULTY.items()}
    site, data = module_web.add("site", hub(routes) | {"/behind": page(text="behind")}), module_web.laptop.data
    before = module_web.crawl("--max-page-size", 50_000, "--max-pdf-size", 100_000).records("site")
    unasked = SimpleNamespace(paths=site.paths, found=found(data, "walrus"))
    unasked.why = module_web.laptop.cli("why", f"{site.origin}/manual.pdf").stdout
    after = module_web.crawl("--pdf").records("site")
    return SimpleNamespace(site=site, data=data, before=before, unasked=unasked, after=after)


def test_pdfs_are_left_alone_until_asked_for(runs):
    assert outcome(runs.before["/manual.pdf"]) == ("skipped", "file")
    assert "/manual.pdf" not in runs.unasked.paths
    assert "--pdf" in runs.unasked.why
    assert runs.unasked.found == []


def test_a_pdf_is_found_however_it_is_served(runs):
    assert {path: outcome(runs.after[path]) for path in PDFS} == dict.fromkeys(PDFS, ("done", None))
    assert [url.partition("#")[0] for url in found(runs.data, "walrus", site=runs.site)] == sorted(PDFS)


def test_a_hit_links_to_its_page_and_blank_pages_count(runs):
    (hit,) = crawler.search("chapter", type="pdf", data=runs.data)["results"]
    assert (hit["url"], hit["title"]) == (f"{runs.site.origin}/manual.pdf#page=3", "Manual de Español")
    assert "The walrus chapter" in hit["snippet"]


def test_a_pdf_with_no_title_goes_by_its_file_name(runs):
    assert runs.after["/Annual%20report.PDF?v=1"]["title"] == "Annual report.PDF"
    assert (outcome(runs.after["/scan.pdf"]), runs.after["/scan.pdf"]["title"]) == (("done", None), "scan.pdf")


@pytest.mark.parametrize("path", FAULTY)
def test_a_bad_pdf_fails_alone_with_its_reason(runs, path):
    _, reason, error = FAULTY[path]
    assert outcome(runs.after[path]) == ("failed", reason)
    assert error in runs.after[path]["error"]
    assert runs.site.paths.count(path) == 1


def test_a_web_page_served_as_a_pdf_is_a_web_page(runs):
    (hit,) = crawler.search('"please sign in"', data=runs.data)["results"]
    assert (hit["url"], hit["type"]) == (f"{runs.site.origin}/sign-in.pdf", "html")
    assert outcome(runs.after["/behind"]) == ("done", None)


def test_other_pages_are_fetched_just_as_without_the_flag(runs):
    def lasting(records):
        varying = ("run", "fetched_at", "elapsed")
        return {path: {k: v for k, v in records[path].items() if k not in varying} for path in ORDINARY}

    assert lasting(runs.after) == lasting(runs.before)
    assert outcome(runs.after["/long"]) == ("failed", "too_large")
