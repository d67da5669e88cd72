import pycurl
import pytest

from crawler.core.cookiefiles import read_cookies
from crawler.core.errors import UsageError


@pytest.fixture
def read(tmp_path):
    def read(text):
        path = tmp_path / "cookies.txt"
        path.write_text(f"# Netscape HTTP Cookie File\n\n{text}\n", encoding="utf-8-sig", newline="\r\n")
        return read_cookies(path)

    return read


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (".a.org\tTRUE\t/\tTRUE\t4000000000\tid\tx y", ".a.org|TRUE|/|TRUE|4000000000|id|x y"),
        ("#HttpOnly_a.org\tfalse\t/p q\ttrue\t4000000000.75\tid\tx", "a.org|FALSE|/p q|TRUE|4000000000|id|x"),
        ("a.org\tFALSE\t/\tFALSE\t\tid\tx", "a.org|FALSE|/|FALSE|0|id|x"),
        ("a.org\tFALSE\t/\tFALSE\t\t12\tx", "a.org|FALSE|/|FALSE|0|12|x"),
        ("a.org\tFALSE\t\tFALSE\t-1\tid\t", "a.org|FALSE|/|FALSE|0|id|"),
        ("a.org\tFALSE\t/\tFALSE\t0\tid", "a.org|FALSE|/|FALSE|0|id|"),
        ("  a.org   FALSE /   FALSE   0   id  x y ", "a.org|FALSE|/|FALSE|0|id|x y"),
        ("a.org FALSE / FALSE     id  x", "a.org|FALSE|/|FALSE|0|id|x"),
        ("a.org\tFALSE / FALSE 0 id\tx", "a.org|FALSE|/|FALSE|0|id|x"),
        ("localhost:8000\tFALSE\t/\tFALSE\t0\tid\tx", "localhost|FALSE|/|FALSE|0|id|x"),
    ],
)
def test_a_cookie_becomes_a_line_that_libcurl_keeps(read, line, expected):
    [cookie] = read(line)
    assert cookie.split("\t") == expected.split("|")
    curl = pycurl.Curl()
    curl.setopt(pycurl.COOKIELIST, cookie)
    assert [kept.split("\t")[5:] for kept in curl.getinfo(pycurl.INFO_COOKIELIST)] == [expected.split("|")[5:]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"name": "id", "value": "secret"}]', "line 3: this is a JSON export"),
        ('[\n{"value": "secret"}\n]', "line 3: this is a JSON export"),
        ("Cookie: id=secret", "line 3: a cookie must start"),
        ("a.org\tFALSE\t/\tFALSE\tsecret\tid\tsecret", "line 3: the expiry is not a number"),
        ("a.org\tFALSE\t/\tFALSE\t0\tid\tsecret\tsecret", "line 3: a cookie must end"),
        ("a.org\tFALSE\t/\tFALSE\t0", "line 3: a cookie must end"),
        ("# secret", "no cookies"),
        pytest.param("# secret\n" * 200_000, "limit of 1 MB", id="large"),
    ],
)
def test_refusals_keep_the_secret(read, text, message):
    with pytest.raises(UsageError, match=message) as caught:
        read(text)
    assert "secret" not in str(caught.value).partition("cookies.txt")[2]
