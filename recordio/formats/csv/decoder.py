"""From the cells of a block to columns."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ...core.source import SchemaChanged
from ...errors import DataError
from ...example.coerce.numbers import (
    FLOAT64_WHOLE_LIMIT,
    is_too_long_for_float,
    loses_digits,
    overflow_error,
    to_float32,
)
from ...example.coerce.types import float64_column
from ...example.columns import Array, Column, offsets_from
from ...text import option, quoted_excerpt, skip_option
from .cells import Cells
from .inference import ColumnTypes
from .numbers import ParsedNumbers, matches, read_numbers
from .options import CsvOptions
from .table import Table

# No number this short has more digits than float32 keeps.
_SAFE_SIZE = 7


@dataclass
class Decoder:
    """Decodes one table. Columns of the same type are read together, so that a wide table costs few calls.

    A bad cell is added to `faults`, and its value in the column is arbitrary.
    """

    table: Table
    column_types: ColumnTypes
    options: CsvOptions
    faults: list[DataError] = field(default_factory=list)
    lost: dict[str, int] = field(default_factory=dict)
    too_long: Counter[str] = field(default_factory=Counter)

    def columns(self, numbers: dict[str, int]) -> dict[str, Column]:
        """`numbers` has the position of each wanted column."""
        groups: defaultdict[tuple[str | None, bool], list[str]] = defaultdict(list)
        for name in numbers:
            groups[self.column_types.types[name], bool(self.options.type_of(name))].append(name)
        columns: dict[str, Column] = {}
        for (type_name, stated), names in groups.items():
            if type_name == "text":
                columns |= {name: self.text(name, numbers[name]) for name in names}
            else:
                cells = self.table.columns([numbers[name] for name in names])
                columns |= zip(names, self._numbers(names, cells, type_name, stated), strict=True)
        for name in filter(self.options.requires, columns):
            for row in np.flatnonzero(~columns[name].present).tolist():
                hint = f"fill it with {option('default')}, or leave the row out with {skip_option()}"
                self.faults.append(DataError(f"{name!r} is required, but has no value", self.table.place(row), hint))
        return columns

    def text(self, name: str, number: int, among: Array | bool = True) -> Column:
        cells = self.table.columns([number])
        present = cells.filled(self.options.na) & among
        if not present.all():
            if name in self.column_types.defaults:
                cells, present = cells.with_default(present, self.column_types.defaults[name]), np.ones_like(present)
            else:
                cells = cells.take(np.flatnonzero(present))
        return Column("bytes", cells.data, _row_offsets(present), present, cells.offsets)

    def _numbers(self, names: Sequence[str], cells: Cells, type_name: str | None, stated: bool) -> Iterator[Column]:
        whole = type_name in (None, "int64")
        read = read_numbers(
            cells, cells.filled(self.options.na), whole=whole, decimal=self.column_types.decimal, stated=stated
        )
        for index in np.flatnonzero(read.rejected if type_name else read.rejected | read.present).tolist():
            self._reject(names[index // len(self.table)], index % len(self.table), cells.text(index), stated)
        values = read.values if whole else self._floats(names, cells, read, type_name == "float32", stated)
        shape = len(names), len(self.table)
        for name, column, present in zip(names, values.reshape(shape), read.present.reshape(shape), strict=True):
            if (default := self.column_types.defaults.get(name)) is not None:
                column[~present], present = int(default) if whole else float(default), np.ones_like(present)
            offsets = _row_offsets(present)
            column = column if offsets[-1] == len(present) else column[present]
            if type_name == "float64":
                yield float64_column(column, offsets, present)
            else:
                yield Column("int64" if whole else "float", column, offsets, present)

    def _reject(self, name: str, row: int, text: str, stated: bool) -> None:
        type_name, place = self.column_types.types[name], self.table.place(row)
        if not stated:
            so_far = (
                f"the rows read so far made it {type_name}" if type_name else "it was empty in the rows read so far"
            )
            hint = f"state its type, as in {option('type', {name: 'text'})} or {option('type', {name: 'float32'})}"
            raise SchemaChanged(f"{name!r} holds {quoted_excerpt(text)}, but {so_far}", place, hint)
        has_mark = "," in text or "." in text
        hint = f"check {option('decimal')}" if has_mark else f"if it marks a missing value, add it to {option('na')}"
        cause = f"{name!r} holds {quoted_excerpt(text)}, which is not {type_name}"
        self.faults.append(DataError(cause, place, f"{hint}; {skip_option()} leaves the row out"))

    def _floats(self, names: Sequence[str], cells: Cells, read: ParsedNumbers, narrow: bool, stated: bool) -> Array:
        values, rows = to_float32(read.values) if narrow else read.values, len(self.table)
        infinite = np.flatnonzero(np.isinf(values) & read.present)
        for index in infinite[~matches(cells.take(infinite).arrow(), "(?i).*inf.*")] if len(infinite) else ():
            name, text, place = names[index // rows], cells.text(index), self.table.place(index % rows)
            # A later row may still show that the column is text.
            error = DataError if stated else SchemaChanged
            self.faults.append(overflow_error(name, text, "float32" if narrow else "float64", place, error=error))
        long = _too_long(cells, read)
        self.too_long.update(names[index // rows] for index in long)
        if narrow:
            is_suspect = read.present & ((cells.sizes > _SAFE_SIZE) | (np.abs(values) < 1e-37))
            is_suspect[long] = False
            suspects = np.flatnonzero(is_suspect)
            lost = suspects[loses_digits(read.values[suspects])]
            self.lost |= zip(names, np.bincount(lost // max(rows, 1), minlength=len(names)).tolist(), strict=True)
        return values


def _too_long(cells: Cells, read: ParsedNumbers) -> list[int]:
    """The cells with a whole number that no float holds."""
    large = np.flatnonzero(np.abs(read.values) >= FLOAT64_WHOLE_LIMIT)
    large = large[read.present[large] & np.isfinite(read.values[large])]
    whole = large[matches(cells.take(large).arrow(), r"\s*[+-]?[0-9]+\s*")] if len(large) else large
    return [index for index in whole.tolist() if is_too_long_for_float(cells.text(index))]


def _row_offsets(present: Array) -> Array:
    return np.arange(len(present) + 1) if present.all() else offsets_from(present)
