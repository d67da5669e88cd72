"""Cut a run of pieces into chunks, at places that their content chooses.

Filling each chunk in turn would move every later cut when a paragraph grows. Here each place has a rank, from the words
that follow it. A run that is too long is cut at its best place, and then so are its two sides. An edit leaves the
other places' ranks alone, so a chunk that grows can only split, and one that shrinks can only join a neighbour.
"""

import re
from collections.abc import Iterator
from hashlib import blake2b
from itertools import accumulate, islice

from crawler.features.chunks.pieces import Piece, Seam

_WORD = re.compile(r"\w{1,10}")  # Chinese and Japanese have no spaces.
_RANKED_WORDS = 16  # At the start of a piece.
# A cut in a block that leaves only a scrap on one side is a last resort. Scraps are measured by the seams in them and
# not by their length, or a sentence that grew could move a cut. So four sentences are no scrap.
_SCRAP = 12
_WEIGHTS = {Seam.BLOCK: 12, Seam.LEAD_IN: 6, Seam.PART: 6, Seam.SENTENCE: 4, Seam.ROW: 2, Seam.LINE: 2, Seam.TITLE: 0}


def pack(pieces: list[Piece], size: int) -> Iterator[list[Piece]]:
    """The pieces of each chunk, in order."""
    ends = list(accumulate((len(piece.gap + piece.text) for piece in pieces), initial=0))

    def length(start: int, end: int) -> int:
        first = pieces[start]
        return ends[end] - ends[start] - len(first.gap) + len(first.opening) + len(pieces[end - 1].closing)

    if pieces and length(0, len(pieces)) <= size:
        yield pieces
        return
    ranks = [_rank(piece) for piece in pieces]
    weights = list(accumulate(_WEIGHTS.get(piece.seam, 1) for piece in pieces))

    def best_cut(start: int, end: int) -> int:
        def badness(cut: int) -> tuple[object, ...]:
            is_after_title = pieces[cut].seam == Seam.TITLE
            lighter_side = min(weights[cut - 1] - weights[start], weights[end - 1] - weights[cut])
            leaves_scrap = pieces[cut].seam != Seam.BLOCK and lighter_side < _SCRAP
            distance_from_middle = abs(start + end - 2 * cut)
            return is_after_title, leaves_scrap, ranks[cut], distance_from_middle

        return min(range(start + 1, end), key=badness)

    runs = [(0, len(pieces))] if pieces else []
    while runs:
        start, end = runs.pop()
        if length(start, end) <= size:
            yield pieces[start:end]
        else:
            cut = best_cut(start, end)
            runs += [(cut, end), (start, cut)]


def markdown_of(pieces: list[Piece]) -> str:
    """A chunk's text."""
    first, *others = pieces
    return first.opening + first.text + "".join(piece.gap + piece.text for piece in others) + pieces[-1].closing


def _rank(piece: Piece) -> tuple[Seam, list[bytes], bytes]:
    """As in MinHash, the word with the lowest hash decides. So an edit of any other word leaves the rank as it is."""
    words = {match[0] for match in islice(_WORD.finditer(piece.text), _RANKED_WORDS)}
    return piece.seam, sorted(map(_hash, words)), _hash(piece.text)


def _hash(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=8).digest()
