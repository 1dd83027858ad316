"""The kind, presence and lengths of features, summarized one batch at a time and then merged."""

from __future__ import annotations

import codecs
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..errors import DataError, Locator, Place
from .columns import Array, Batch, Column, ListColumn
from .schema import FeatureInfo, Kind, Schema

_UTF8_PIECE_SIZE = 1 << 20


class ValueRange(NamedTuple):
    low: Any
    high: Any

    @classmethod
    def of(cls, values: Array) -> ValueRange | None:
        return cls(values.min().item(), values.max().item()) if len(values) else None

    @property
    def only(self) -> Any:
        """The value, if both ends are the same."""
        return self.low if self.low == self.high else None


def union(a: ValueRange | None, b: ValueRange | None) -> ValueRange | None:
    return ValueRange(min(a.low, b.low), max(a.high, b.high)) if a and b else a or b


@dataclass
class FeatureSurvey:
    """A feature's cells of one kind. A cell is the list of values in one record, or in one step of a feature list.

    The lengths are those of the cells that are present. `kind` is None if none is. Callers that need more than these
    counts, such as inspect, subclass this and extend `merge`.
    """

    kind: Kind | None
    always_present: bool = True  # in the columns that were merged
    min_length: int = 1
    max_length: int = 1
    is_text: bool = False  # costs a pass over the bytes, so only Survey sets it
    cells: int = field(default=0, compare=False)
    items: int = field(default=0, compare=False)
    first: Place = field(default=Place(""), compare=False)
    item_sizes: ValueRange | None = field(default=None, compare=False)  # of bytes values; only Survey sets it
    info: FeatureInfo | None = field(default=None, compare=False)  # set by `Survey.apply`

    @classmethod
    def of(cls, column: Column, place: Locator, limit: int | None = None) -> Self:
        """Summarize the column's first `limit` rows."""
        present, lengths = column.present[:limit], column.lengths[:limit]
        rows, cells = len(present), int(np.count_nonzero(present))
        if not cells:
            return cls(None, not rows, 0, 0)
        lengths = lengths if cells == rows else lengths[present]
        items, first = int(column.offsets[rows]), place(int(present.argmax()))
        longest = int(lengths[lengths.argmax()])  # much faster than `max` on a short column
        shortest = longest if longest * cells == items else int(lengths.min())
        return cls(column.kind, cells == rows, shortest, longest, False, cells, items, first)

    def merge(self, later: Self) -> None:
        """Add the cells that follow. Both must have the same kind."""
        self.always_present &= later.always_present
        self.min_length = min(self.min_length, later.min_length)
        self.max_length = max(self.max_length, later.max_length)
        self.is_text &= later.is_text
        self.cells += later.cells
        self.items += later.items
        self.item_sizes = union(self.item_sizes, later.item_sizes)

    @property
    def lengths(self) -> ValueRange:
        return ValueRange(self.min_length, self.max_length)

    @property
    def is_scalar(self) -> bool:
        return self.min_length == self.max_length == 1


@dataclass
class Survey:
    """What a typed table must know before its first row. A feature list is described by its steps."""

    records: int = 0
    features: dict[str, FeatureSurvey] = field(default_factory=dict)
    feature_lists: dict[str, FeatureSurvey] = field(default_factory=dict)

    @classmethod
    def of(cls, batch: Batch, limit: int | None = None) -> Survey:
        """Summarize the batch's first `limit` records."""
        found = cls(rows := len(batch) if limit is None else min(limit, len(batch)))
        for name, column in batch.columns.items():
            if column.present[:rows].any() or (column.kindless is not None and column.kindless[:rows].any()):
                found.features[name] = _with_text_check(column, batch.place, rows)
        for name, lists in batch.feature_lists.items():
            if lists.present[:rows].any():
                steps = int(lists.offsets[rows])
                found.feature_lists[name] = _with_text_check(lists.steps, step_locator(lists, batch.place), steps)
        return found

    def extend(self, later: Survey) -> None:
        """Add the records that follow. A feature that changes its kind is a DataError."""
        if not later.records:
            return
        for name in self.features.keys() - later.features.keys():
            self.features[name].always_present = False
        for name, new in later.features.items():
            seen = self.features.get(name) or FeatureSurvey(None, not self.records, 0, 0)
            self.features[name] = _merged(f"feature {name!r}", seen, new)
        for name, new in later.feature_lists.items():
            seen = self.feature_lists.get(name) or FeatureSurvey(None, True, 0, 0)
            self.feature_lists[name] = _merged(f"feature list {name!r}", seen, new)
        self.records += later.records

    def apply(self, schema: Schema) -> None:
        """The bytes of a declared array, such as a mask of small numbers, are UTF-8 only by chance."""
        for name, info in schema.items():
            if (found := self.features.get(name)) and found.kind == info.kind:
                found.info = info
                found.is_text &= not (info.dtype or info.encoding)


def _with_text_check(column: Column, place: Locator, rows: int) -> FeatureSurvey:
    found = FeatureSurvey.of(column, place, rows)
    found.is_text = found.kind == "bytes" and first_not_utf8(column, found.items) is None
    found.item_sizes = ValueRange.of(column.item_sizes[: found.items])
    return found


def _merged(what: str, seen: FeatureSurvey, new: FeatureSurvey) -> FeatureSurvey:
    if not seen.kind or not new.kind:
        return replace(seen if seen.kind else new, always_present=seen.always_present and new.always_present)
    if seen.kind != new.kind:
        cause = f"{what} is {new.kind} here but {seen.kind} in {seen.first._replace(offset=None)}"
        hint = "a column holds one kind: leave this feature out, or export the records as JSON Lines"
        raise DataError(cause, new.first, hint)
    seen.merge(new)
    return seen


def step_locator(lists: ListColumn, place: Locator) -> Locator:
    """Find the record that a step of a feature list belongs to."""
    return lambda step: place(lists.row_of_step(step))


def first_not_utf8(column: Column, items: int | None = None) -> int | None:
    """The first of the column's first `items` items that is not UTF-8."""
    bounds = column.item_offsets[: None if items is None else items + 1]
    data = column.values[: bounds[-1]]
    valid = 0
    try:
        while valid < len(data):  # in pieces, since both the text and the error are copies
            end = valid + _UTF8_PIECE_SIZE
            valid += codecs.utf_8_decode(data.data[valid:end], "strict", end >= len(data))[1]
    except UnicodeDecodeError as error:
        valid += error.start
    # Joined, two halves of a character would pass. The item before such a start ends in mid-character.
    starts = bounds[bounds < valid]
    split = starts[data[starts] & 0xC0 == 0x80]
    fault = int(split[0]) - 1 if len(split) else valid
    return None if fault == len(data) else int(np.searchsorted(bounds, fault, side="right")) - 1
