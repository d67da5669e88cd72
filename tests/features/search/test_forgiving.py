"""Corrections, completions as one types, and flags."""

import pytest

from tests.features.search.indexes import Page, Writer, html_page, indexed

COMMIT = """<h2 id=options>Options</h2><dl><dt>-M<dd>Find moves.<dt>-m &lt;msg&gt;<dt>--message=&lt;msg&gt;<dd>Use it.
    <dt>--amend<dd>Replace the tip.<dt>-signed<dd>Sign it.</dl><pre>-sample\nmore</pre>"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pages = {
        "log": "The write-ahead log answers the question of replication. A replica reads it.",
        "dump": "Run pg_dump nightly, with Python 3.11.",
        "stash": Page("Use git stash to put changes aside.", "git-stash(1)"),
        "commit": html_page("git-commit(1)", COMMIT),
        "commit-tree": html_page("git-commit-tree(1)", "<p>git commit, git commit</p><dl><dt>-m<dd>A paragraph.</dl>"),
        "am": Page("Apply patches from a mailbox, after git format-patch made them.", "git-am(1)"),
        "api": html_page(
            "API", "<dl><dt id=select_related>select_related()<dd>Joins.<dt id=e>PicklingError<dd>No.</dl>"
        ),
        "pickle": "Pickling, and more pickling.",
        "es": Page("Más información y configuración.", language="es"),
        "de": Page("Die Hauptstraße ist lang.", language="de"),
        "tr": Page("İstanbul", language="tr"),
        "shop": f"Car mats, an iPhone14 and the AB12C by HP, from Martin. Use rm -rf on {'z' * 2000}.",
    }
    pages |= {f"ssh{n}": f"With git, git and git, tunnel {n} through ssh. Sample." for n in range(4)}
    return indexed(tmp_path_factory.mktemp("forgiving"), pages)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("replicaton", "replication"),
        ("erplica", "replica"),
        ("replicatoins", "replication"),
        ("mailb", "mailbox"),
        ("Python Qestion", "Python Question"),
        ("pg_dupm", "pg_dump"),
        ("pgdump", "pg_dump"),
        ("select_rel", "select_related"),
        ("SELECT_RELTAED", "SELECT_RELATED"),
        ("git stsh", "git stash"),
        ("through stsh", "through ssh"),
        ("git commit --ammend", "git commit --amend"),
        ("infromacion", "información"),
        ("configu", "configuración"),
        ("hauptstrsse", "hauptstraße"),
        ('"write ahaed" -qestion', '"write ahead" -qestion'),
        ("qestion -path:/qestion", "question -path:/qestion"),
        ("stsh path:/stash", "stash path:/stash"),
        ("stsh -path:/ssh", "stash -path:/ssh"),
        ("qestion path:/dump", None),
        ("qestion -replica", None),
        ('"replica qestion"', None),
        ("istnabul", "istanbul"),
        ("what is the qestion", "what is the question"),
        ("what replica python", None),
        ("replicas", None),
        ("zzzzzz", None),
        ("3.12", None),
        ("cat", None),
        ("cat replica", None),
        ("cat mats", "car mats"),
        ("cra", "car"),
        ("Martha", None),
        ("iphone15", None),
        ("ipohne14", "iphone14"),
        ("AB12D", None),
    ],
)
def test_did_you_mean(site, query, expected):
    assert site.search(query)["did_you_mean"] == expected


def test_a_correction_heeds_the_filters_that_are_options(site):
    assert [site.search("stsh", path=path)["did_you_mean"] for path in ("/ssh", "/stash", "/log")] == [
        "ssh",
        "stash",
        None,
    ]


def test_a_correction_is_searched_at_once_unless_the_search_is_exact(site):
    corrected = site.search("replicaton log")
    assert (corrected["query"], corrected["is_corrected"]) == ("replicaton log", True)
    assert corrected["results"] == site.search("replication log")["results"]

    exact = site.search("replicaton log", exact=True)
    assert (exact["did_you_mean"], exact["is_corrected"], exact["total_with_all_words"]) == (
        "replication log",
        False,
        0,
    )


def test_half_a_name_finds_its_definition_though_it_has_the_stem_of_another_word(site):
    assert site.ranked("PicklingEr")[0] == "api"


def test_a_removed_page_neither_gives_nor_prevents_a_suggestion(tmp_path):
    site = indexed(tmp_path)
    writer = Writer(site.store, tmp_path / "writer")
    writer.write({"secret": "Codename bluebird, a relaese of blue_jay at the café.", "kept": "The release, a cafe."})
    writer.write({"secret": None})
    site.refresh()
    queries = ("bluebirb", "blueb", "blue_ja", "relaese", "caef")
    assert [site.search(query)["did_you_mean"] for query in queries] == [None, None, None, "release", "cafe"]
    assert site.search("relaese", typing=True)["did_you_mean"] == "release"


@pytest.mark.parametrize(
    ("typed", "first"),
    [
        ("repl", "log"),
        ("git sta", "stash"),
        ("select_r", "api"),
        ("write-ah", "log"),
        ("write-a", "log"),
        ('"write ah', "log"),
        ("mailbox p", "am"),
        ("mailbox ж", "am"),
        ("informac", "es"),
    ],
)
def test_the_last_word_may_be_unfinished_as_one_types(site, typed, first):
    found = site.search(typed, typing=True)
    assert (found["did_you_mean"], found["results"][0]["has_all_words"]) == (None, True)
    assert site.ranked(typed, typing=True)[0] == first
    assert found["results"][0]["highlights"]


def test_a_word_with_a_space_after_it_is_finished(site):
    assert site.found("pickling", typing=True) == {"pickle", "api"}
    assert site.found("pickling ", typing=True) == {"pickle"}


@pytest.mark.parametrize(
    ("query", "section"),
    [
        ("git commit -m", "-m <msg>"),
        ("git commit -M", "-M"),
        ("git commit --amend", "--amend"),
        ("git commit --message=hello", "--message=<msg>"),
        ("git commit -signed", "-signed"),
    ],
)
def test_a_flag_is_a_word(site, query, section):
    found = site.search(query, exact=True)
    assert (found["results"][0]["title"], found["excluded"]) == ("git-commit(1)", [])
    assert found["results"][0]["section"] == section


def test_other_words_after_a_minus_are_left_out_and_named(site):
    found = site.search('git -sample -"signed" -path:/am')
    assert found["excluded"] == ["sample", '"signed"', "path:/am"]
    assert {hit["title"] for hit in found["results"]} == {"git-stash(1)", "git-commit-tree(1)"}


@pytest.mark.parametrize(
    ("query", "excluded", "total"),
    [
        ("mats -hp", ["hp"], 0),
        ("mats -rf", [], 1),
        ('mats -!!! -""', [], 1),
        ("mats -log -log -path:/a -path:/a", ["log", "path:/a"], 1),
        ("mats -mar !", ["mar"], 1),
    ],
)
def test_just_what_is_named_as_left_out_is_left_out(site, query, excluded, total):
    found = site.search(query, typing=True)
    assert (found["excluded"], found["total"]) == (excluded, total)


def test_a_stop_word_counts_in_a_title(site):
    assert site.ranked("git am")[0] == "am"


def test_a_slip_in_an_unfinished_word_is_corrected(site):
    assert [site.search("quets", typing=typing)["did_you_mean"] for typing in (True, False)] == ["question", None]


def test_a_last_digit_counts_and_a_completed_title_comes_first(tmp_path):
    pages = {f"part{n}": Page("The tutorial goes on. " * n, f"Tutorial part {n}") for n in (3, 6)}
    pages |= {"commit": Page("Records it.", "git-commit(1)"), "tree": Page("git commit " * 9, "git-commit-tree(1)")}
    site = indexed(tmp_path, pages)
    assert site.found("tutorial part 3", typing=True) == {"part3"}
    assert site.ranked("git commi", typing=True)[0] == "commit"
