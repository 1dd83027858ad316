"""Splitting text into rows and cells.

Arrow's CSV reader does not tell which cells were quoted or on which line a row began, and trimming and
messages need both. So the cells are found here, with array operations, and Arrow only turns them into numbers.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc

from ...errors import Place
from ...example.columns import Array, offsets_from
from ..arrow_buffers import filtered
from ..lines import CR, LF, Lines
from .cells import Cells
from .quotes import QUOTE, Dialect, Padding, Quotes, any_of


@dataclass(frozen=True)
class Table:
    """Rows of cells. Cell i is item 2i of `spans`, whose other items are what lies between the cells.

    Row r begins on `lines[r]`, with cell `firsts[r]`, and has `widths[r]` cells. `malformed` marks the rows
    with text after a closing quote, and `escaped` the cells in which "" stands for a quote, if any may.
    """

    path: str
    spans: Cells
    escaped: Array | None
    firsts: Array
    widths: Array
    lines: Array
    malformed: Array
    bare_rows: int = 0  # rows of nothing but delimiters, which have been left out

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> Place:
        return Place(self.path, line=int(self.lines[row]))

    def select(self, rows: Array | slice) -> Table:
        return replace(
            self,
            firsts=self.firsts[rows],
            widths=self.widths[rows],
            lines=self.lines[rows],
            malformed=self.malformed[rows],
        )

    def columns(self, numbers: Sequence[int]) -> Cells:
        """The cells of these columns, a column after another. Every row must be wide enough."""
        return self._cells((np.array(numbers, np.int64)[:, None] + self.firsts).reshape(-1))

    def row(self, row: int) -> list[str]:
        cells = self._cells(self.firsts[row] + np.arange(self.widths[row]))
        return list(cells.arrow().to_pylist())

    def rows_equal_to(self, texts: Sequence[str]) -> Array:
        rows, offsets = np.arange(len(self)), self.spans.offsets
        for number, text in enumerate(texts):
            at = 2 * (self.firsts[rows] + number)
            rows = rows[offsets[at + 1] - offsets[at] == len(text.encode())]
            if len(rows):
                rows = rows[~self.select(rows).columns([number]).filled([text])]
            if not len(rows):
                break
        return rows

    def _cells(self, indexes: Array) -> Cells:
        cells = self.spans.take(indexes * 2)
        if self.escaped is None or QUOTE not in cells.data:
            return cells
        escaped, texts = self.escaped[indexes], cells.arrow()
        replacements = pc.replace_substring(filtered(texts, escaped), '""', '"')
        return Cells.of_arrow(pc.replace_with_mask(texts, cells.arrow(escaped).is_valid(), replacements))


def split_table(text: Lines, dialect: Dialect, quotes: Quotes | None) -> Table:
    """All rows but blank ones, with unquoted cells trimmed. A row whose quote is still open is left out."""
    data = np.frombuffer(text.data, np.uint8)
    is_break = any_of(data, b"\n\r" if CR in text.data else b"\n")
    ends = np.flatnonzero(any_of(data, dialect.separators) | is_break)
    ends = quotes.outside(ends) if quotes else ends
    bounds = np.r_[0, np.flatnonzero(is_break[ends]) + 1]
    firsts, widths = bounds[:-1], np.diff(bounds)
    starts, ends = np.r_[0, ends + 1][: bounds[-1]], ends[: bounds[-1]]
    lines = text.first + np.searchsorted(_line_ends(data, is_break), starts[firsts])
    malformed = np.zeros(len(firsts), np.bool_)
    if quotes:
        rows = np.searchsorted(ends[bounds[1:] - 1], quotes.strays)
        malformed[rows[rows < len(firsts)]] = True

    padding = Padding(text.data, dialect)
    starts = padding.after(starts)
    ends = np.maximum(padding.before(ends), starts)
    filled = ends > starts
    kept = np.logical_or.reduceat(filled, firsts)
    if dialect.delimiter == " ":
        bounds = offsets_from(filled)[bounds]
        starts, ends, firsts, widths = starts[filled], ends[filled], bounds[:-1], np.diff(bounds)

    quoted = data[starts] == QUOTE if quotes else None
    offsets = np.zeros(2 * len(starts) + 1, np.int64)
    offsets[:-1:2], offsets[1::2] = (starts, ends) if quoted is None else (starts + quoted, ends - quoted)
    offsets[-1] = len(data)
    escaped = quoted if quotes and quotes.doubled else None
    bare_rows = int(np.count_nonzero(~kept & (widths > 1)))
    return Table(text.path, Cells(data, offsets), escaped, firsts, widths, lines, malformed, bare_rows).select(kept)


def _line_ends(data: Array, is_break: Array) -> Array:
    """The position of each LF, and of each CR that no LF follows."""
    breaks = np.flatnonzero(is_break)
    ends: Array = breaks[(data[breaks] == LF) | (data.take(breaks + 1, mode="clip") != LF)]
    return ends
