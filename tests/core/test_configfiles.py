import pytest

from crawler.core.configfiles import read_config
from crawler.core.errors import UsageError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_options_are_read_with_underscores(tmp_path, encoding, newline):
    path = tmp_path / "crawl.toml"
    text = "max-pages = 5\nuser_agent = \"café\"\nexclude = ['\\bx']\n[headers]\nX-Team = 'a'"
    path.write_text(text, encoding=encoding, newline=newline)
    assert read_config(path) == {"max_pages": 5, "user_agent": "café", "exclude": [r"\bx"], "headers": {"X-Team": "a"}}


def test_an_empty_file_sets_nothing(tmp_path):
    path = tmp_path / "crawl.toml"
    path.touch()
    assert read_config(path) == {}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("name = “bot”", "curly quotes"),
        (r'exclude = "\d+"', "single quotes"),
        (r'out = "C:\Users\me"', "single quotes"),
        (r'out = "C:\temp"', "single quotes"),
        (r'exclude = ["\bword"]', "single quotes"),
        ("depth\xa0= 1", "non-breaking"),
        ("robots = True", "lower case"),
        ("delay = 0,5", "no comma"),
        ("depth: 1", "name = value"),
        ("exclude = ['a'", "end it with ]"),
        ("max-pages = 2", "once"),
        ("max_pages = 2", "set twice"),
    ],
)
def test_a_fault_names_its_line_and_fix(tmp_path, line, message):
    path = tmp_path / "crawl.toml"
    path.write_text(f"max-pages = 1\n{line}\n", encoding="utf-8")
    with pytest.raises(UsageError, match=rf"crawl\.toml, line 2: .*{message}"):
        read_config(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [("# note\n" * 200_000, "limit of 1 MB"), ("a = " + "[" * 5000, "nested|not valid TOML")],
    ids=["large", "deep"],
)
def test_outsize_files_are_refused(tmp_path, text, message):
    path = tmp_path / "crawl.toml"
    path.write_text(text)
    with pytest.raises(UsageError, match=message):
        read_config(path)
