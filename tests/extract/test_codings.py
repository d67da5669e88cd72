import gzip
import random
import sys
import zlib

import brotli
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.extract.codings import decode_body

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LIMIT = 1 << 21
PAGE = b"<html><p>" + b"Some words on a page. " * 20
LONG = b"<p>" + random.Random(1).randbytes(200_000).hex().encode() + b" " * 500_000
PACK = {
    "gzip": lambda data: gzip.compress(data, mtime=0),
    "zlib": zlib.compress,
    "raw": lambda data: zlib.compress(data, wbits=-15),
    "br": lambda data: brotli.compress(data, quality=4),
    "zstd": zstd.compress,
}
NAME = {"gzip": "gzip", "zlib": "deflate", "raw": "deflate", "br": "br", "zstd": "zstd"}
gz = PACK["gzip"]
each_coding = pytest.mark.parametrize("coding", PACK)
seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)


@each_coding
@pytest.mark.parametrize("body", [b"", b"a", PAGE, LONG], ids=len)
def test_round_trip(coding, body):
    assert decode_body(PACK[coding](body), NAME[coding], LIMIT) == (body, None)


@pytest.mark.parametrize("header", ["GZip", " x-gzip ", "identity, gzip", "gzip,utf-8", "gzip, gzip", "", "none"])
def test_spellings_of_gzip(header):
    assert decode_body(gz(PAGE), header, LIMIT) == (PAGE, None)


@pytest.mark.parametrize("header", ["", "identity", "utf-8", "gzip", "deflate", "br", "zstd", "gzip, br"])
@pytest.mark.parametrize(
    "body",
    [b"", PAGE, b"\n" + LONG, b'{"a": 1}', b"x^2", b"<p>caf\xe9", "<p>a".encode("utf-16"), b"\x89PNG\r\n\x1a\n\0"],
    ids=len,
)
def test_a_body_that_is_not_coded_is_used_as_it_is(header, body):
    assert decode_body(body, header, LIMIT) == (body, None)


@pytest.mark.parametrize("header", ["gzip", "deflate", "br", "zstd"])
@pytest.mark.parametrize("coding", ["gzip", "zlib", "zstd"])
def test_magic_bytes_overrule_the_header(header, coding):
    assert decode_body(PACK[coding](PAGE), header, LIMIT) == (PAGE, None)


def test_undeclared_gzip_is_unwrapped_but_not_for_ever():
    assert decode_body(PACK["br"](gz(gz(PAGE))), "br", LIMIT) == (PAGE, None)
    assert decode_body(gz(gz(gz(gz(gz(gz(PAGE)))))), "gzip", LIMIT) == (b"", "corrupt")


def test_optional_gzip_header_fields():
    header = b"\x1f\x8b\x08\x1e" + bytes(6) + b"\x03\0a\0c" + b"name\0" + b"comment\0" + b"cc"
    assert decode_body(header + gz(PAGE)[10:], "gzip", LIMIT) == (PAGE, None)


@pytest.mark.parametrize("coding", ["gzip", "zstd"])
def test_members_are_joined_but_not_without_end(coding):
    parts = [PAGE, b"", LONG, PAGE]
    assert decode_body(b"".join(map(PACK[coding], parts)), coding, LIMIT) == (b"".join(parts), None)
    assert decode_body(PACK[coding](PAGE) + PACK[coding](b"") * 200_000, coding, LIMIT) == (PAGE, "too_large")


def test_skippable_zstd_frame():
    assert decode_body(b"\x50\x2a\x4d\x18\x02\0\0\0hi" + zstd.compress(PAGE), "zstd", LIMIT) == (PAGE, None)


def test_a_huge_zstd_window_is_refused():
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 27})
    assert decode_body(packer.compress(PAGE) + packer.flush(), "zstd", LIMIT) == (b"", "corrupt")


@each_coding
@pytest.mark.parametrize("body", [PAGE, LONG], ids=len)
def test_trailing_junk_is_ignored(coding, body):
    assert decode_body(PACK[coding](body) + b"\n<!-- cached -->", NAME[coding], LIMIT) == (body, None)


@pytest.mark.parametrize("trailer", [b"", b"\1\2", bytes(8)])
def test_a_bad_trailer_is_forgiven(trailer):
    assert decode_body(gz(PAGE)[:-8] + trailer, "gzip", LIMIT) == (PAGE, None)
    assert decode_body(zlib.compress(PAGE)[:-4] + trailer, "deflate", LIMIT) == (PAGE, None)


def test_what_came_before_damage_is_kept():
    packer = zlib.compressobj(wbits=31)
    damaged = packer.compress(PAGE) + packer.flush(zlib.Z_FULL_FLUSH) + b"\xff" * 20
    assert decode_body(damaged, "gzip", LIMIT) == (PAGE, "corrupt")


@each_coding
def test_binary_junk_is_corrupt(coding):
    assert decode_body(b"\xff\xff\xff\xff\0" * 20, NAME[coding], LIMIT) == (b"", "corrupt")


@each_coding
def test_the_limit_is_exact(coding):
    packed = PACK[coding](LONG)
    assert decode_body(packed, NAME[coding], len(LONG)) == (LONG, None)
    assert decode_body(packed, NAME[coding], len(LONG) - 1) == (LONG[:-1], "too_large")
    assert decode_body(gz(packed), NAME[coding] + ",gzip", 10) == (LONG[:10], "too_large")


@pytest.mark.parametrize("header", ["", "identity", "gzip"])
def test_the_limit_holds_for_plain_bodies(header):
    assert decode_body(PAGE, header, 9) == (PAGE[:9], "too_large")


@seeded
@given(st.binary(max_size=300), st.integers(1, 50), st.lists(st.sampled_from(list(PACK)), min_size=1, max_size=4))
def test_stacks_round_trip(data, times, codings):
    raw = body = b"<" + data * times
    for coding in codings:
        raw = PACK[coding](raw)
    assert decode_body(raw, ", ".join(NAME[coding] for coding in codings), LIMIT) == (body, None)


@each_coding
@settings(seeded, max_examples=15)
@given(st.floats(0.01, 0.99))
def test_a_cut_off_body_gives_its_start(coding, share):
    packed = PACK[coding](LONG)
    body, fault = decode_body(packed[: int(len(packed) * share)], NAME[coding], LIMIT)
    assert fault == "truncated"
    assert LONG.startswith(body)
    assert len(body) >= 400_000 * share - 140_000  # zstd gives only whole blocks.


@seeded
@given(st.sampled_from(list(PACK)), st.integers(0, 30), st.binary(), st.sampled_from(["", *NAME.values()]))
def test_arbitrary_bytes_never_raise(coding, keep, junk, header):
    assert len(decode_body(PACK[coding](PAGE)[:keep] + junk, header, 100).body) <= 100
