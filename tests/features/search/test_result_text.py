"""What `crawler search` prints."""

from crawler.features.search.result_text import show_results

GUIDE = "https://example.com/guide"


def result(title, section=None, fragment="", **more):
    plain = {"url": GUIDE, "snippet": "Some text.", "highlights": [], "other_sections": [], "has_all_words": True}
    return plain | {"title": title, "section": section, "section_url": GUIDE + fragment} | more


def answer(*results, **more):
    counts = {"total": len(results), "total_with_all_words": sum(each["has_all_words"] for each in results)}
    plain = {"offset": 0, "did_you_mean": None, "is_corrected": False, "excluded": []}
    return plain | counts | {"results": list(results)} | more


def test_sections_stand_under_their_page_and_partial_matches_are_told_apart(capsys):
    other = {"section": "Drop \x1b[2J", "section_url": GUIDE + "#drop"}
    full = result("Guide", "Stash", "#stash", other_sections=[other])

    show_results(answer(full, result("Guide", "Guide", has_all_words=False)), has_double_dash=False)

    printed = capsys.readouterr()
    assert printed.out.splitlines() == [
        "1. Guide > Stash",
        f"   {GUIDE}#stash",
        "   Some text.",
        rf"   > Drop \x1b[2J  {GUIDE}#drop",
        "",
        "With only some of the words:",
        "",
        "2. Guide",
        f"   {GUIDE}",
        "   Some text.",
        "",
    ]
    assert printed.err == "2 results, 1 with all the words.\n"


def test_a_snippet_does_not_repeat_its_heading_and_both_keep_their_highlights(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    found = result("Guide", "Git stash", snippet="Git stash Drop a stash.", highlights=[(4, 14), (17, 22)])

    show_results(answer(found), has_double_dash=False)

    heading, _, snippet, _ = capsys.readouterr().out.splitlines()
    assert heading == "1. Guide > Git \x1b[1mstash\x1b[0m"
    assert snippet == "   \x1b[1mDrop\x1b[0m a \x1b[1mstash\x1b[0m."


def test_it_says_what_was_left_out_or_corrected_and_where_an_option_goes(capsys):
    corrected = {"did_you_mean": "git stash -svn", "is_corrected": True, "excluded": ["svn"]}

    show_results(answer(result("Guide", has_all_words=False), total=1200, **corrected), has_double_dash=True)

    assert capsys.readouterr().err.splitlines() == [
        "1,200 results with only some of the words. For more, add --offset 1 before the --.",
        "Leaving out pages with: svn",
        "Showing results for: git stash -svn",
        "To search for the words as typed, add --exact before the --.",
    ]
