"""Tell how alike two texts are from small sketches, and which texts are worth comparing.

A text is the set of its shingles, which are its runs of three words, and similarity is the Jaccard index of two such
sets. A sketch is a bottom-k MinHash: the lowest hashes of the shingles, which are a fair sample of them. Nothing here
differs from one process to the next.
"""

import re
import string
import sys
from array import array
from zlib import crc32

_NEAR_COPY = 0.9
# Texts that are less alike are still near copies if they differ by little. Long ones that differ by more have much to
# say of their own, as do two commands with the same options. One changed word changes three shingles of each text.
_LOOSE_COPY = 0.8
_PARAGRAPH = 150  # Shingles that only one of them has.
_SHORT_COPY = 0.6
_SENTENCE = 60

_SKETCH_SIZE = 256  # A longer text's similarity is estimated, to within about 0.02.
_FEWEST_SHINGLES = 30  # Shorter texts are alike by chance.
# Texts that are 60% alike share a band 999 times in 1,000, and those that are 5% alike 4 times in 100.
_BANDS = 16
_BAND_SIZE = 2
_BANDED_HASHES = 100  # So many of the lowest nearly always fill every band.

# Thai, Lao, Myanmar, Khmer, kana and Han have no spaces, so each character counts as a word.
UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_UNSPACED = re.compile(f"([{UNSPACED}])")
_PUNCTUATION_TO_SPACES = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))
_HASH_RANGE = 2**32
_SPARE_BITS = sys.hash_info.width - 32


class Sketch:
    """What is kept of a text to compare it: at most 1 KB, as `packed`."""

    def __init__(self, packed: bytes) -> None:
        self.packed = packed
        self._hashes = array("I", packed)  # In rising order.

    def bands(self) -> list[int]:
        """Keys of 64 bits. Texts that are much alike nearly always share one, and others seldom do."""
        bins: list[list[int]] = [[] for _ in range(_BANDS)]
        for shingle in self._hashes[:_BANDED_HASHES]:
            bins[shingle % _BANDS].append(shingle)
        return [hash(tuple(shingles[:_BAND_SIZE])) for shingles in bins if shingles]

    def similarity(self, other: "Sketch") -> float:
        """From 0, if the texts share no shingle, to 1."""
        shared = set(self._hashes).intersection(other._hashes)
        sample = sorted({*self._hashes, *other._hashes})[:_SKETCH_SIZE]
        return len(shared.intersection(sample)) / len(sample)

    def is_near_copy_of(self, other: "Sketch") -> bool:
        shared = set(self._hashes).intersection(other._hashes)
        if len(shared) < _SHORT_COPY * len(self._hashes):  # This rules out most, for a quarter of the work.
            return False
        similarity = self.similarity(other)
        if similarity >= _NEAR_COPY:
            return True
        union = (self._shingle_count + other._shingle_count) / (1 + similarity)
        difference = union * (1 - similarity)
        if similarity >= _LOOSE_COPY:
            return difference <= _PARAGRAPH
        return similarity >= _SHORT_COPY and difference <= _SENTENCE

    @property
    def _shingle_count(self) -> float:
        """The more shingles a text has, the lower are the hashes in its sketch."""
        if len(self._hashes) < _SKETCH_SIZE:
            return len(self._hashes)
        return _SKETCH_SIZE * _HASH_RANGE / self._hashes[-1]


def sketch_of(text: str) -> Sketch | None:
    """None if the text is too short to be compared."""
    spaced = " ".join(_UNSPACED.split(text.casefold()))
    words = list(map(crc32, spaced.encode().translate(_PUNCTUATION_TO_SPACES).split()))
    # Python salts the hashes of strings, but not those of numbers.
    shingles = set(map(hash, zip(words, words[1:], words[2:], strict=False)))
    if len(shingles) < _FEWEST_SHINGLES:
        return None
    lowest = sorted(shingles)[:_SKETCH_SIZE]
    unsigned = [(shingle >> _SPARE_BITS) + _HASH_RANGE // 2 for shingle in lowest]
    return Sketch(array("I", unsigned).tobytes())
