"""Boosted decision trees, evaluated all at once with the bits of Python's integers.

Each leaf of each tree is one bit. A feature's value rules out the leaves on the other side of each split on that
feature, so one AND for each feature leaves exactly one leaf of each tree. This is the idea of QuickScorer
(Lucchese and others, 2015), and costs far less than a walk down every tree.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import repeat
from operator import and_, getitem, itemgetter, lshift
from typing import Any, NamedTuple

# A leaf's value, or [feature, threshold, the tree for values up to the threshold, the tree for greater ones].
Tree = int | list[Any]
Column = Sequence[float] | Mapping[int, float]


class Group(NamedTuple):
    """Features that many rows share, and that are looked up once for them all. Trees name them GROUP.FEATURE."""

    keys: Sequence[int]  # For each row, where its values are in the columns.
    columns: Mapping[str, Column]


class _Table(NamedTuple):
    """A feature's thresholds, and the leaves that a value in each interval between them can reach."""

    thresholds: list[float]
    leaves: list[int]


class Forest:
    """Trees whose leaves are whole numbers."""

    def __init__(self, trees: Iterable[Tree]) -> None:
        self._values: list[int] = []
        self._splits: defaultdict[str, list[tuple[float, int, int]]] = defaultdict(list)
        tree_count = len([self._add(tree) for tree in trees])
        self._groups: defaultdict[str, dict[str, _Table]] = defaultdict(dict)
        for feature, splits in self._splits.items():
            group, _, name = feature.partition(".")
            self._groups[group][name] = self._table_of(splits)

        # The leaves that are left are summed by counting, for each binary digit, those whose value has it.
        least = min(self._values)
        self._offset = least * tree_count
        raised = [value - least for value in self._values]
        self._digits = [
            sum(1 << leaf for leaf, value in enumerate(raised) if value >> digit & 1)
            for digit in range(max(raised).bit_length())
        ]

    def predict(self, groups: Mapping[str, Group]) -> list[int]:
        """The sum of the trees for each row."""
        reachable = [_reachable(groups[name], tables) for name, tables in self._groups.items()]
        return [self._sum_of(reduce(and_, row)) for row in zip(*reachable, strict=True)]

    def _sum_of(self, leaves: int) -> int:
        counts = map(int.bit_count, map(and_, self._digits, repeat(leaves)))
        return self._offset + sum(map(lshift, counts, range(len(self._digits))))

    def _add(self, tree: Tree) -> int:
        """Returns the bits of its leaves."""
        if isinstance(tree, int):
            self._values.append(tree)
            return 1 << (len(self._values) - 1)
        feature, threshold, lower, higher = tree
        lower_leaves = self._add(lower)
        higher_leaves = self._add(higher)
        self._splits[feature].append((threshold, lower_leaves, higher_leaves))
        return lower_leaves | higher_leaves

    def _table_of(self, splits: list[tuple[float, int, int]]) -> _Table:
        thresholds = sorted({threshold for threshold, _, _ in splits})
        every_leaf = (1 << len(self._values)) - 1
        leaves = []
        for top in (*thresholds, float("inf")):
            ruled_out = 0
            for threshold, lower, higher in splits:
                ruled_out |= higher if top <= threshold else lower
            leaves.append(every_leaf ^ ruled_out)
        return _Table(thresholds, leaves)


def _reachable(group: Group, tables: Mapping[str, _Table]) -> Iterable[int]:
    """For each row, the leaves that the group's features allow."""
    thresholds, leaves = zip(*tables.values(), strict=True)
    columns = [group.columns[name] for name in tables]
    by_key = {}
    for key in set(group.keys):
        intervals = map(bisect_left, thresholds, map(itemgetter(key), columns))
        by_key[key] = reduce(and_, map(getitem, leaves, intervals))
    return map(by_key.__getitem__, group.keys)
