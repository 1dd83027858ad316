"""Small accumulators. Each describes consecutive records, and can merge with those that follow."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ...errors import Locator, Place
from ...example.columns import Array, Column


class Tally:
    """How often each value occurs. Past `limit` different ones it gives up, and `counts` is None."""

    __slots__ = "_counted", "_counts", "has_given_up", "limit"

    def __init__(self, limit: int) -> None:
        self.limit, self.has_given_up = limit, False
        self._counts: Counter[Any] | None = None
        # Numbers stay in arrays until their counts are asked for, which for most features is never.
        self._counted: tuple[Array, Array] | None = None

    @property
    def counts(self) -> Counter[Any] | None:
        if self._counts is None and not self.has_given_up:
            pairs = zip(*(each.tolist() for each in self._counted or ()), strict=True)
            self._counts, self._counted = Counter(dict(pairs)), None
        return self._counts

    def give_up(self) -> None:
        self.has_given_up, self._counts, self._counted = True, None, None

    def start_with(self, distinct: Array, counts: Array) -> None:
        if len(distinct) > self.limit:
            self.give_up()
        else:
            self._counted = distinct.copy(), counts.copy()

    def add(self, counts: Mapping[Any, int] | None) -> None:
        if counts is not None and len(counts) <= self.limit and (own := self.counts) is not None:
            own.update(counts)
            if len(own) <= self.limit:
                return
        self.give_up()

    def __len__(self) -> int:
        return len(self._counted[0] if self._counted else self._counts or ())


def count_rows(matrix: Array, tallies: Sequence[Tally]) -> None:
    """Start each tally with the numbers in its row. The matrix is sorted in place."""
    matrix.sort()
    is_first = np.ones(matrix.shape, np.bool_)
    np.not_equal(matrix[:, 1:], matrix[:, :-1], out=is_first[:, 1:])
    firsts = np.flatnonzero(is_first)
    distinct, counts = matrix.take(firsts), np.diff(firsts, append=matrix.size)
    bounds = firsts.searchsorted(np.arange(len(matrix) + 1) * matrix.shape[1]).tolist()
    for tally, (start, end) in zip(tallies, pairwise(bounds), strict=True):
        tally.start_with(distinct[start:end], counts[start:end])


class MatchCount(NamedTuple):
    """A count of matching records, with one example's place and value."""

    records: int
    place: Place
    detail: Any = None


def rows_of(column: Column, items: Array) -> Array:
    """The rows that hold these items."""
    return np.unique(np.searchsorted(column.offsets, items, side="right") - 1)


class MatchCounts(dict[str, MatchCount]):
    def add(self, code: str, match: MatchCount) -> None:
        seen = self.get(code)
        self[code] = seen._replace(records=seen.records + match.records) if seen else match

    def add_rows(self, code: str, rows: Array, place: Locator, detail: Any = None) -> None:
        if len(rows):
            self.add(code, MatchCount(len(rows), place(int(rows[0])), detail))

    def merge(self, later: MatchCounts) -> None:
        for code, match in later.items():
            self.add(code, match)


class ChangeCount(NamedTuple):
    """How often a value differs from the one before it."""

    pairs: int = 0
    changes: int = 0
    ends: tuple[Any, Any] | None = None

    @classmethod
    def of(cls, items: Array) -> ChangeCount:
        if not len(items):
            return cls()
        return cls(len(items) - 1, int(np.count_nonzero(items[1:] != items[:-1])), (items[0], items[-1]))

    def merged(self, later: ChangeCount) -> ChangeCount:
        if not self.ends or not later.ends:
            return self if self.ends else later
        changes = self.changes + later.changes + bool(self.ends[1] != later.ends[0])
        return ChangeCount(self.pairs + later.pairs + 1, changes, (self.ends[0], later.ends[1]))
