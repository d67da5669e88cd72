import pytest

from tests.features.search.indexes import Page, Writer, indexed

FILLER = " Some other lines of ordinary prose follow here."


def test_a_title_outweighs_a_heading_which_outweighs_the_text(tmp_path):
    site = indexed(
        tmp_path,
        {
            "text": Page("One vacuum." + FILLER, "Routine chores", ("Daily chores",)),
            "heading": Page("Two vacuum." + FILLER, "Routine chores", ("Daily vacuum",)),
            "title": Page("Six vacuum." + FILLER, "Routine vacuum", ("Daily chores",)),
            "description": Page("Ten chores." + FILLER * 3, "Routine chores", description="Of the vacuum"),
            "other": FILLER,
        },
    )
    assert site.ranked("vacuum") == ["title", "heading", "text", "description"]


def test_pages_with_all_the_words_come_before_better_scores_with_some(tmp_path):
    pages = {"all": "backup" + FILLER * 50 + " restore", "some": Page("backup backup", "Backup"), "none": FILLER}
    hits = indexed(tmp_path, pages).search("backup restore")["results"]
    assert [(hit["title"], hit["has_all_words"]) for hit in hits] == [(None, True), ("Backup", False)]


def test_a_long_question_gets_its_best_match(tmp_path):
    pages = {
        "answer": Page("Use ALTER ROLE to change the password of a user.", "Passwords"),
        "chatter": "How do I do it, and what can I do when I have to? How would you? Why should I?",
        "near": "Each user has a name.",
    }
    question = "How do I change the password of a user when I have forgotten it completely?"
    assert indexed(tmp_path, pages).ranked(question) == ["answer", "near"]


def test_a_page_is_first_for_its_own_title(tmp_path):
    titles = ["CREATE TABLE", "CREATE TABLE AS", "Table: create", "Create a table | Guide", "5.1. Table Basics", "DO"]
    pages = {title: Page("create table, do " * (1 + 9 * at), title) for at, title in enumerate(titles)}
    site = indexed(tmp_path, pages)
    assert [site.ranked(title)[0] for title in titles] == titles
    assert site.ranked("create a table")[0] == "Create a table | Guide"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    pages = {
        "hamlet": "To be, or not to be: that is the question.",
        "log": "The write-ahead log keeps data safe.",
        "apart": "Write to the log ahead of time. Replication follows.",
        "replica": "A replica reads the log.",
        "edge": Page("Ahead of us", "We write"),
        "dump": "Run pg_dump --verbose nightly.",
        "dumpall": "Run pg_dumpall weekly.",
        "dump-words": "A pg dump, pg dump.",
        "c": "Written in C.",
        "cpp": "Written in C++17, with std::vector<int>.",
        "cs": "Written in C#, for .NET and more.",
        "net": "A net, a net.",
        "join": "Call os.path.join(a, b) for that.",
        "join-words": "Join the path of the os.",
        "dunder": "Define __init__(self) in each class of yours.",
        "init": "init starts init",
        "qualified": "See pg_catalog.pg_class.",
        "3.11": "New in Python 3.11.",
        "3.1": "Python 3.1 had 11 changes of type:int.",
    }
    return indexed(tmp_path_factory.mktemp("syntax"), pages)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("the replica", "replica"),
        ("to be or not to be", "hamlet"),
        ('"write ahead"', "log"),
        ("“write ahead”", "log"),
        ('"write ahead', "log"),
        ("write-ahead", "log"),
        ('"ahead write"', ""),
        ('"to the log"', "apart"),
        ("write ahead", "log apart edge"),
        ("log -replica", "log apart"),
        ("log -writing", "replica"),
        ('log -"write ahead"', "apart replica"),
        ("log -write-ahead", "apart replica"),
        ("log -repl*", "log"),
        ("log - replica", "replica"),
        ("--verbose", "dump"),
        ("-log", ""),
        ("repl*", "apart replica"),
        ("REPLICATI*", "apart"),
        ("repl", ""),
        ("pg_d*", "dump dumpall"),
        ("pg_cl*", "qualified"),
        ("os.path.*", "join"),
        ("pg_dumpall", "dumpall"),
        ("run -pg_dump", "dumpall"),
        ("C", "c"),
        ("c++", "cpp"),
        ("C#", "cs"),
        ("written -C++", "c cs"),
        ("std::vector", "cpp"),
        ("vector", "cpp"),
        ("os.path.join()", "join"),
        ("path.join", "join"),
        ("3.11", "3.11"),
        ("python 3.1", "3.1"),
        ("type:int", "3.1"),
    ],
)
def test_what_a_query_finds(site, query, expected):
    assert site.found(query) == set(expected.split())


@pytest.mark.parametrize(
    ("query", "expected"),
    [("pg_dump", "dump dump-words"), ("__init__", "dunder init"), (".NET", "cs net"), ("net", "net cs")],
)
@pytest.mark.parametrize("form", ["{}", '"{}"'])
def test_a_name_as_it_is_spelled_comes_before_its_words(site, form, query, expected):
    assert site.ranked(form.format(query)) == expected.split()


def test_a_phrase_and_an_exclusion_bind_partial_matches_too(site):
    assert site.ranked('"write ahead" replica') == ["log"]
    assert site.ranked("replica safe -keeps") == ["replica"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("replicaton", "replication"),
        ("erplica", "replica"),
        ("Python qestion", "Python question"),
        ("pg_dupm", "pg_dump"),
        ('"write ahaed" -qestion', '"write ahead" -qestion'),
        ("qestion path:/qestion", "question path:/qestion"),
        ("what is the qestion", "what is the question"),
        ("what replica python", None),
        ("replica", None),
        ("zzzzzz", None),
        ("3.12", None),
    ],
)
def test_did_you_mean(site, query, expected):
    assert site.search(query)["did_you_mean"] == expected


def test_a_removed_page_neither_gives_nor_prevents_a_suggestion(tmp_path):
    site = indexed(tmp_path)
    writer = Writer(site.store, tmp_path / "writer")
    writer.write({"secret": "Codename bluebird, a relaese.", "kept": "The release."})
    writer.write({"secret": None})
    site.refresh()
    assert [site.search(query)["did_you_mean"] for query in ("bluebirb", "relaese")] == [None, "release"]


@pytest.mark.parametrize("size", [1, 4])
def test_paging_through_several_indexes_neither_repeats_nor_skips(tmp_path, size):
    words = ["red fox", "red", "fox", "red red", "hen"]

    def crawl(name, count):
        return {f"{name}{n}": Page(f"{words[n % 5]} {name}{n}", language=["en", "de"][n % 2]) for n in range(count)}

    site = indexed(tmp_path, crawl("a", 20), crawl("b", 10), crawl("c", 0), crawl("d", 5))
    pages = [site.search("red fox", size, offset) for offset in range(0, 35, size)]
    hits = [hit for page in pages for hit in page["results"]]

    assert {page["total"] for page in pages} == {28}
    assert hits == site.search("red fox")["results"]
    assert len({hit["url"] for hit in hits}) == 28
    assert [hit["has_all_words"] for hit in hits] == [True] * 7 + [False] * 21
    assert {hit["crawl"] for hit in hits} == {"docs", "docs1", "docs3"}
    assert (site.search("red fox", limit=0)["total"], site.ranked("red fox", limit=0)) == (28, [])
