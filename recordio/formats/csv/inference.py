"""Choosing each column's type from what has been seen in it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ...errors import DataError, Place
from ...example.columns import Array
from ...text import option, quoted_excerpt
from ..common.column_options import with_default
from .cells import Cells
from .layout import CsvHeader
from .numbers import COMMAS, POINTS, Spelling, read_numbers, spellings
from .options import CsvOptions
from .table import Table

# Such as $5, 12%, (3.5), 1 234,5 or 7 kg.
_FORMATTED_NUMBER = re.compile(r"(?!\d+\Z)[-+−($€£¥ ]*\d[\d.,'\s]{0,30}([-%)$€£]| [A-Za-z]{1,3})?")


class FirstCell(NamedTuple):
    place: Place
    text: str


@dataclass(frozen=True)
class CellStats:
    """One column's cells: how many are numbers and text, and the first of each odd spelling."""

    seen: Spelling = Spelling.MISSING
    numbers: int = 0
    texts: int = 0
    firsts: Mapping[Spelling, FirstCell] = field(default_factory=dict)

    def __add__(self, later: CellStats) -> CellStats:
        firsts = {**later.firsts, **self.firsts}
        return CellStats(self.seen | later.seen, self.numbers + later.numbers, self.texts + later.texts, firsts)

    def first(self, wanted: Spelling) -> FirstCell | None:
        return next((self.firsts[each] for each in wanted if each in self.firsts), None)


class ColumnTypes(NamedTuple):
    """How the columns are read. A column has no type while no value has been seen in it."""

    types: dict[str, str | None]
    defaults: dict[str, str]
    decimal: str
    notes: list[str]


class TypeInference:
    def __init__(self, names: list[str], layout: CsvHeader, options: CsvOptions) -> None:
        self._names = names
        self._layout = layout
        self._options = options
        self._has_semicolons = layout.dialect.delimiter == ";"
        self._stats = {name: CellStats() for name in names if options.type_of(name) != "text"}

    def _numeric(self) -> dict[str, CellStats]:
        return {name: each for name, each in self._stats.items() if Spelling.TEXT not in each.seen}

    def _seen(self) -> set[Spelling]:
        return {spelling for each in self._numeric().values() for spelling in each.seen}

    def _decimal(self) -> str:
        """Semicolons go with decimal commas, so there one comma that can't be a thousands separator decides."""
        marks = self._seen() & {Spelling.COMMA, Spelling.POINT}
        return self._options.decimal or ("," if self._has_semicolons and marks == {Spelling.COMMA} else ".")

    def _doubtful_spellings(self, decimal: str) -> Spelling:
        """The spellings that are not certainly numbers."""
        if decimal == ",":
            return POINTS
        is_open = self._has_semicolons and not self._options.decimal and Spelling.POINT not in self._seen()
        return COMMAS | Spelling.UNSURE_POINT if is_open else COMMAS

    def scanner(self) -> CellScanner:
        """A scanner for more rows. It looks closely only at the cells that don't fit what has been seen."""
        sure = Spelling.POINT | Spelling.COMMA
        whole = {name: not each.seen & sure for name, each in self._numeric().items()}
        return CellScanner(whole, self._decimal(), self._options.na)

    def add(self, found: Mapping[str, CellStats]) -> None:
        for name, stats in found.items():
            self._stats[name] += stats

    def refuse_second_header(self, place: Place) -> None:
        """`place` is that of the first row of data."""
        inferred = [each for name, each in self._stats.items() if not self._options.type_of(name)]
        odd = [each.firsts[Spelling.TEXT] for each in inferred if each.texts == 1 and each.numbers > 1]
        odd = [cell for cell in odd if cell.place == place and not cell.text[0].isdigit()]
        if len(odd) > 1 and len(odd) * 2 > sum(each.numbers > each.texts for each in inferred):
            cause = f"this row has text, such as {quoted_excerpt(odd[0].text)}, above columns of numbers"
            hint = (
                f"if it is the header, use {option('skip_rows', (place.line or 1) - 1)}; "
                f"if it holds units, use {option('skip_rows', place.line)} with {option('names')}; "
                f"if it is data, use {option('type')}"
            )
            raise DataError(cause, place, hint)

    def column_types(self) -> ColumnTypes:
        result = ColumnTypes({}, {}, self._decimal(), [])
        unnamed, doubtful = set(self._layout.unnamed()), self._doubtful_spellings(result.decimal)
        for name in self._names:
            stated, default = self._options.type_of(name), self._options.default_of(name)
            type_name = stated or self._inferred(name, doubtful, result)
            if name in unnamed and name != self._layout.names[0]:
                self._refuse_unnamed(name)
                type_name, default = None, None
            elif name in unnamed:
                result.notes.append(f"the first column has no name, so it is called {name!r}")
            if default is not None:
                type_name, result.defaults[name] = with_default(name, type_name, default, bool(stated))
            if type_name is None and name not in unnamed:
                result.notes.append(f"the column {name!r} has no values, so no record has it")
            result.types[name] = type_name
        return result

    def _inferred(self, name: str, doubtful: Spelling, result: ColumnTypes) -> str | None:
        stats = self._stats[name]
        odd = stats.first(Spelling.TEXT) or stats.first(doubtful)
        if odd is None:
            return "float32" if stats.seen > Spelling.WHOLE else "int64" if stats.seen else None
        if Spelling.TEXT not in stats.seen and not self._options.decimal:
            mark, word = (",", "comma") if "," in odd.text else (".", "point")
            cause = f"the {word} of {quoted_excerpt(odd.text)}, in {name!r}, may or may not be a decimal mark"
            hint = f"if it is, use {option('decimal', mark)} and if it separates thousands, save the numbers without it"
            hint += f", or keep them as written with {option('type', {name: 'text'})}"
            raise DataError(cause, odd.place, hint)
        if stats.numbers >= stats.texts or _FORMATTED_NUMBER.fullmatch(odd.text):
            remedy = f"fix such cells to get numbers or, if they mark a missing value, add them to {option('na')}"
            if odd.text.strip().isdecimal():
                remedy = "such digits look like an id or a code, which a number would not keep as written"
            result.notes.append(
                f"the column {name!r} is text because of {quoted_excerpt(odd.text)} ({odd.place}); {remedy}"
            )
        return "text"

    def _refuse_unnamed(self, name: str) -> None:
        """Empty columns without names are common and harmless; filled ones suggest a title row."""
        if name not in self._stats or self._stats[name].seen:
            line, number = self._layout.header_line, self._layout.names.index(name) + 1
            hint = f"if this is a title, skip it with {option('skip_rows', line)} or more"
            hint += f"; otherwise name the columns with {option('header', True)} and {option('names')}"
            raise DataError(f"column {number} has values but no name", Place(self._layout.path, line=line), hint)


class CellScanner(NamedTuple):
    """`whole` has the columns that may still be numbers, and whether each is still without a certain decimal mark."""

    whole: dict[str, bool]
    decimal: str
    na: list[str]

    def scan(self, table: Table, layout: CsvHeader) -> dict[str, CellStats]:
        found = {}
        for whole in True, False:
            numbers = [number for number, name in enumerate(layout.names) if self.whole.get(name) is whole]
            if not numbers or not len(table):
                continue
            cells = table.columns(numbers)
            read = read_numbers(cells, cells.filled(self.na), whole=whole, decimal=self.decimal, stated=False)
            odd = np.zeros(len(read.rejected), np.uint8)
            odd[read.rejected] = spellings(cells.take(np.flatnonzero(read.rejected)))
            fitting = read.present.reshape(len(numbers), -1).sum(axis=1).tolist()
            for index, column in enumerate(odd.reshape(len(numbers), -1)):
                stats = CellStats(Spelling.WHOLE if fitting[index] else Spelling.MISSING, fitting[index])
                if column.any():
                    stats += _odd_cell_stats(column, table, cells, index * len(table))
                found[layout.names[numbers[index]]] = stats
        return found


def _odd_cell_stats(column: Array, table: Table, cells: Cells, first_cell: int) -> CellStats:
    kinds, rows = (array.tolist() for array in np.unique(column, return_index=True))
    firsts = {
        Spelling(kind): FirstCell(table.place(row), cells.text(first_cell + row))
        for kind, row in zip(kinds, rows, strict=True)
        if kind
    }
    texts = int(np.count_nonzero(column == Spelling.TEXT))
    return CellStats(Spelling(sum(kinds)), int(np.count_nonzero(column)) - texts, texts, firsts)
