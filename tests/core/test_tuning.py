"""How --boost and --synonyms may be written."""

import pytest

from crawler.core.errors import UsageError
from crawler.core.options import check
from crawler.core.tuning import Boosts


@pytest.mark.parametrize(
    ("name", "values", "stored"),
    [
        ("boost", ["/a?b=c=2", [" /a?b=c = 2.0 "], {"/a?b=c": 2}, {"/a?b=c": "2"}], ["/a?b=c=2"]),
        ("boost", [["a=.1", "b=10"]], ["a=0.1", "b=10"]),
        ("synonyms", ["404,not  found,", ["404， not found, Not Found"], [[404, " not found"]]], ["404, not found"]),
        ("synonyms", [["a, b", ("C++", "cpp")]], ["a, b", "C++, cpp"]),
    ],
)
def test_every_spelling_is_stored_in_one_form_that_reads_back(name, values, stored):
    for value in [*values, stored]:
        assert check({name: value}) == {name: stored}


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("boost", "/docs/", "is not REGEX=FACTOR"),
        ("boost", "=2", "is not REGEX=FACTOR"),
        ("boost", "/docs/=0,5", "is not REGEX=FACTOR"),
        ("boost", "/docs/=nan", "is not REGEX=FACTOR"),
        ("boost", "/docs/=0.09", "from 0.1 to 10"),
        ("boost", {"/docs/": -2}, "one below 1 lowers a page"),
        ("boost", "/docs/=11", "from 0.1 to 10"),
        ("boost", "(=2", "is not a regular expression"),
        ("synonyms", ["k8s", "kubernetes"], "'k8s' needs two or more different terms"),
        ("synonyms", "k8s, K8S", "two or more different terms"),
        ("synonyms", "k8s, kube => kubernetes", "both ways"),
        ("synonyms", "and, &", "'&' has no letter or digit"),
        ("synonyms", {"k8s": "kubernetes"}, "a list of groups"),
        ("synonyms", [["a", None]], "a list of words"),
        ("synonyms", [["a, b", "c"]], "should hold no comma"),
        ("synonyms", "a, b\nc, d", "line break"),
        ("synonyms", "a, " + "b" * 61, "60 characters at most"),
        ("synonyms", [list(range(21))], "20 terms at most"),
        ("synonyms", ["a, b"] * 1001, "1,000 groups at most"),
    ],
)
def test_a_bad_value_is_explained(name, value, complaint):
    with pytest.raises(UsageError, match=f"^Bad --{name}: .*{complaint}"):
        check({name: value})


def test_the_first_match_gives_the_factor():
    boosts = Boosts(["/docs/old/=0.5", "/docs/=3"])

    assert [boosts.of(f"https://example.com{path}") for path in ("/docs/old/a", "/docs/a", "/a")] == [0.5, 3, 1]
