"""What every spec does, and the parts that specs are built from."""

from __future__ import annotations

import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np

from ..errors import UsageError
from .columns import DTYPES, Array, Column
from .schema import FeatureInfo, Kind

# Told of each row that does not fit, why, and what helps. If it returns, that row's result is arbitrary.
Reject: TypeAlias = Callable[[int, str, str | None], None]


class Spec(ABC):
    """How a stored feature becomes an array. Only `shape_column` has to be written."""

    is_ragged = False  # `batch` pads it without being asked to
    pad_value: Any = None  # None pads with 0 or b""
    is_composite = False  # it is no stored feature, but is made of its `stored_names`
    role = ""  # what `augment` takes it for: image, mask, frames, boxes, array, list, or nothing
    decodes_late = False  # `shape_column` leaves it encoded, and so small, until a step needs the result of `decode`

    @abstractmethod
    def shape_column(self, column: Column | None, rows: int, reject: Reject) -> Array:
        """An entry for each row: an object array of arrays where their shapes may differ. None is an absent feature."""

    def shape_feature(self, name: str, columns: Mapping[str, Column], rows: int, reject: Reject) -> Array:
        """`shape_column`, for a spec that is made of several stored features."""
        return self.shape_column(columns.get(name), rows, reject)

    def stored_names(self, name: str) -> Sequence[str]:
        """The stored features that it is made of, if it is asked for as `name`."""
        return (name,)

    def side_names(self, name: str, columns: Mapping[str, Column]) -> Sequence[str]:
        """More features that `shape_feature` turns out to need, going by these first records."""
        return ()

    def would_misread(self, info: FeatureInfo) -> bool:
        """Whether the feature is packed in a way that it would take for something else."""
        return False

    def companions(self) -> Mapping[str, Spec]:
        """Features that come with it, unless they have specs of their own."""
        return {}

    def decode(self, item: Any, out: Array | None = None) -> Array:
        """One entry of `shape_column`, on a worker thread. A bad one raises DataError.

        `out` is its place in the batch, and is given only if the spec `decodes_in_place`.
        """
        raise NotImplementedError

    def decoded_type(self) -> tuple[tuple[int, ...], str]:
        """The shape and dtype that `decode` gives, with 0 for a side that varies."""
        return (0,), "uint8"

    @property
    def decodes_in_place(self) -> bool:
        """Whether every result has exactly the `decoded_type`."""
        return 0 not in self.decoded_type()[0]

    def no_steps(self) -> Array | None:
        """An empty feature list, if the steps of a list may differ in shape and so have to be padded."""
        return None

    @property
    def is_text(self) -> bool:
        return False

    @property
    def column_type(self) -> str | None:
        """The type to parse a column of a text table as."""
        return None

    def feature_info(self, stored: FeatureInfo | None) -> FeatureInfo | None:
        """The manifest's entry for copies of the stored values; None if they would not read back as this spec's."""
        return None

    def encode(self, value: Any) -> tuple[bytes, FeatureInfo] | None:
        """A changed value in the form that this spec reads; None to store it as Writer does."""
        return None

    def resized(self, size: tuple[int, int] | None) -> Self:
        """This spec with images of another size."""
        return self

    def or_zero(self) -> Self:
        """This spec with 0 for a missing number."""
        return self

    def _settle(self, **fields: object) -> None:
        """For the constructor of a frozen dataclass."""
        for name, value in fields.items():
            object.__setattr__(self, name, value)


def checked_shape(shape: int | Iterable[int], free_sides: int = 0) -> tuple[int, ...]:
    try:
        sides = tuple(map(operator.index, shape if isinstance(shape, Iterable) else [shape]))
    except TypeError:
        raise UsageError(f"a shape is whole numbers, not {shape!r}") from None
    if min(sides, default=1) < -1 or 0 in sides or sides.count(-1) > free_sides:
        allowed = ", with at most one -1" if free_sides else ""
        raise UsageError(f"a shape's sides must be positive{allowed}, not {sides}")
    return sides


def holds_number(dtype: np.dtype[Any], number: Any) -> bool:
    if not isinstance(number, Real):
        return False
    if dtype.kind in "fc":
        return True
    least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return not number < least and number <= most and number % 1 == 0


def objects(items: Iterable[Any], count: int) -> Array:
    """Unlike np.array, it never looks inside the items."""
    return np.fromiter(items, object, count)


def split_rows(values: Array, offsets: Array) -> Array:
    """Each row is a copy, so that one record held in a shuffle buffer does not pin its whole chunk."""
    edges = offsets.tolist()
    views = map(values.__getitem__, map(slice, edges, edges[1:]))
    return objects(map(np.ndarray.copy, views), len(edges) - 1)


def rows_where(mask: Array) -> list[int]:
    return list(np.flatnonzero(mask).tolist())


def of_kind(kind: Kind, column: Column | None, rows: int, reject: Reject) -> Column:
    if column is not None and column.kind == kind:
        return column
    for row in () if column is None else rows_where(column.present):
        reject(row, f"holds {column and column.kind} values, not {kind}", "`recordio inspect` shows the types")
    return Column(kind, np.zeros(0, DTYPES[kind]), np.zeros(rows + 1, np.int64), np.zeros(rows, np.bool_))


@lru_cache(maxsize=8)
def _even_offsets(count: int, step: int) -> bytes:
    return (np.arange(count, dtype=np.int64) * step).tobytes()


def is_even(offsets: Array, step: int) -> bool:
    # Comparing bytes is one short call; NumPy would hand the GIL over three times for each column.
    return _even_offsets(1 << len(offsets).bit_length(), step).startswith(np.ascontiguousarray(offsets, np.int64).data)


def writable(array: Array) -> Array:
    return array if array.flags.writeable and array.flags.aligned else array.copy()


def check_lengths(column: Column, length: int, reject: Reject, missing_hint: str | None, may_lack: bool) -> Array:
    fits: Array = column.lengths == length
    for row in rows_where(~fits & column.present if may_lack else ~fits):
        if column.present[row]:
            found = column.offsets[row + 1] - column.offsets[row]
            reject(row, f"has {found} values, not {length}", "a feature whose length varies is Ragged")
        else:
            reject(row, "is missing", missing_hint)
    return fits
