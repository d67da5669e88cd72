import pytest

from tests.features.search.indexes import Page, Writer, html_page, indexed

FILLER = " Some other lines of ordinary prose follow here."


def test_a_title_outweighs_a_heading_which_outweighs_the_text(tmp_path):
    site = indexed(
        tmp_path,
        {
            "text": Page("Daily chores\nOne vacuum." + FILLER, "Routine chores", ("Daily chores",)),
            "heading": Page("Daily vacuum\nTwo chores." + FILLER, "Routine chores", ("Daily vacuum",)),
            "title": Page("Daily chores\nSix chores." + FILLER, "Routine vacuum", ("Daily chores",)),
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
    assert site.found(query, exact=True) == set(expected.split())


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


def test_a_definition_comes_before_the_pages_that_use_its_name_more_often(tmp_path):
    pages = {
        "notes": html_page("Release notes", "<p>Fixed MAX_SIZE. Check MAX_SIZE, and set_limit() or row_limit.</p>" * 3),
        "settings": html_page("Settings", f"<p>{FILLER * 30}</p><h2 id=m>MAX_SIZE</h2><p>Bytes.</p>"),
        "api": html_page("API", f"<p>{FILLER * 30}</p><dl><dt id=app.Pool.set_limit>set_limit(n)<dd>Sets it.</dl>"),
        "table": html_page("Keys", f"<p>{FILLER * 30}</p><table><tr><th>Key<th>Use<tr><td>row_limit<td>Rows</table>"),
    }
    site = indexed(tmp_path, pages | {f"other{n}": f"{FILLER} {n}" for n in range(10)})
    firsts = [site.ranked(query)[0] for query in ("MAX_SIZE", "set_limit", "Pool.set_limit", "row_limit")]
    assert firsts == ["settings", "api", "api", "table"]


def test_the_words_of_links_count_for_their_target_whichever_is_indexed_first(tmp_path):
    targets = {
        "plans": html_page("Plans", f"<p>{FILLER * 9} Our pricing is simple.</p>"),
        "blog": html_page("Blog", "<p>Thoughts on pricing, and more pricing.</p>"),
    }
    sources = {f"from{n}": html_page("Notes", f"<p>{FILLER * 9} <a href=plans>Pricing</a> {n}</p>") for n in range(3)}
    assert indexed(tmp_path / "alone", targets).ranked("pricing")[0] == "blog"

    for name, batches in {"after": (targets, sources), "before": (sources, targets)}.items():
        site = indexed(tmp_path / name)
        writer = Writer(site.store, tmp_path / name / "writer")
        for batch in batches:
            writer.write(batch)
        site.refresh()
        assert site.ranked("pricing")[0] == "plans"


def test_a_page_of_links_or_of_code_comes_after_one_of_prose_with_the_same_words(tmp_path):
    lines = [f"Growing quinces in place {n}" for n in range(9)]
    pages = {
        "a-links": html_page("One", "".join(f"<p><a href=/{n}>{line}</a></p>" for n, line in enumerate(lines))),
        "b-code": html_page("Two", "<pre>" + "\n".join(lines) + "</pre>"),
        "prose": html_page("Six", "".join(f"<p>{line}</p>" for line in lines)),
    }
    assert indexed(tmp_path, pages).ranked("quinces")[0] == "prose"


def test_a_boost_multiplies_a_score(tmp_path):
    boosts = {"low": 0.1, "plain": 1, "high": 10}
    site = indexed(tmp_path, {name: Page(f"quince {name}", boost=boost) for name, boost in boosts.items()})
    high, plain, low = (hit["score"] for hit in site.search("quince")["results"])
    assert (high, low) == pytest.approx((10 * plain, plain / 10), abs=0.01)


def test_the_form_that_was_typed_comes_first_and_a_rare_one_gains_nothing(tmp_path):
    pages = {"odd": "Two runnings."} | {f"common{n}": f"{n} running." for n in range(20)}
    site = indexed(tmp_path, pages)
    assert (site.ranked("running")[-1], site.ranked("runnings")[0], len(site.ranked("runs"))) == ("odd", "odd", 21)


def test_synonyms_find_each_other_but_not_in_quotes_or_exclusions(tmp_path):
    site = indexed(tmp_path)
    writer = Writer(site.store, tmp_path / "writer")
    writer.synonyms = ["K8s, kubernetes, kube", "CI, continuous integration"]
    pages = {
        "short": "Run K8s in CI.",
        "long": "Continuous integration on Kubernetes.",
        "apart": "Integration is continuous.",
    }
    writer.write(pages)
    site.refresh()

    assert site.ranked("k8s") == ["short", "long"]
    assert site.found("ci kubernetes") == {"short", "long"}
    assert site.found("continuous integration") == {"short", "long", "apart"}
    assert (site.found('"k8s"'), site.found("run -kubernetes")) == ({"short"}, {"short"})
    found = site.search("kube")
    assert found["did_you_mean"] is None
    assert {hit["snippet"][slice(*hit["highlights"][0])] for hit in found["results"]} == {"K8s", "Kubernetes"}


def test_the_counts_tell_full_matches_from_partial_ones(site):
    for limit in (1, 100):
        found = site.search("write ahead replication", limit)
        assert (found["total_with_all_words"], found["total"]) == (1, 3)


def test_a_search_of_all_sites_gives_a_url_once(tmp_path):
    first = {f"p{n}": f"red fox {n}" for n in range(6)} | {"changed": "red"}
    second = {f"p{n}": f"red fox {n}" for n in range(3, 9)} | {"changed": "red fox"}
    site = indexed(tmp_path, first, second, {"https://other.example/": "fox"})

    whole = site.search("red fox")
    assert (whole["total"], whole["total_with_all_words"]) == (11, 10)
    assert len({hit["url"] for hit in whole["results"]}) == len(whole["results"]) == 11
    assert [site.search("red fox", 1, offset)["results"][0] for offset in range(11)] == whole["results"]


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


def test_a_site_that_is_about_the_words_comes_before_one_that_mentions_them(tmp_path):
    about = {
        f"git-{name}": Page(f"Run git {name}, then commit.", f"git-{name}(1)") for name in ("commit", "add", "log")
    }
    other = {f"page{n}": f"{FILLER} {n}" for n in range(200)} | {"patches": "Use git to commit, with git commit."}
    assert indexed(tmp_path, about, other).ranked("git commit")[0] == "git-commit"
