"""From a file's first lines to its delimiter and the names of its columns."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...errors import DataError, Place, UsageError
from ...example.columns import Array
from ...text import option, plural, quoted_excerpt
from ..common.lines import Lines, check_is_text, check_utf8, count_lines
from .cells import Cells
from .numbers import Spelling, spellings
from .options import CsvOptions
from .quotes import Dialect, Quotes, find_quotes
from .table import Table, split_table

MAX_COLUMNS = 100_000

_DELIMITERS = ",;\t|\x01"  # the last is Hive's
_TAB_BETWEEN_VALUES = re.compile(rb"[^,;\s] *\t[ \t]*[^,;\s]")
_JSON_START = re.compile(rb'[\s\[]*\{\s*"')
_SAMPLE_SIZE = 1 << 16
_SAMPLE_ROWS = 100


class CsvHeader(NamedTuple):
    """Rows of data begin after `header_line`. `header` has the names as written, and is empty if there are none.

    The last of the `names` are those of the file's partitions, which have these `constants` in every row.
    """

    path: str
    dialect: Dialect
    names: list[str]
    header: list[str]
    header_line: int
    constants: tuple[str, ...] = ()

    def with_partitions(self, texts: Mapping[str, str]) -> CsvHeader:
        return self._replace(names=[*self.names, *texts], constants=tuple(texts.values()))

    def unnamed(self) -> list[str]:
        """The columns with generated names, because their header cell is empty."""
        return [name for name, written in zip(self.names, self.header, strict=False) if not written]


def no_quotes_hint(first: str = 'write a quote inside a quoted cell as ""') -> str:
    return f"{first}; if quotes are plain text here, use {option('no_quotes', True)}"


def open_quote(text: Lines, quotes: Quotes, predicate: str) -> DataError:
    line = text.first + count_lines(text.data[: quotes.edges[-1]])
    return DataError(f"a quote opens here and {predicate}", Place(text.path, line=line), no_quotes_hint())


def without_sep_line(text: Lines) -> tuple[Lines, str | None]:
    """Excel reads the delimiter from a first line such as sep=;"""
    match = re.match(rb"(?i)sep=([\t !#-~])(\r\n?|\n)", text.data)
    return (Lines(text.data[match.end() :], text.path, text.first + 1), match[1].decode()) if match else (text, None)


def read_layout(text: Lines, options: CsvOptions, delimiter: str | None) -> CsvHeader | None:
    """None if these lines hold no row."""
    check_is_text(text)
    sample = _sample(text)
    check_utf8(sample)
    dialect = Dialect(delimiter or _find_delimiter(sample, options.quotes), options.quotes)
    table = _first_rows(sample, dialect)
    if not len(table) and not len(table := _first_rows(text, dialect)):
        if (quotes := find_quotes(text.data, dialect)) and quotes.is_open:
            raise open_quote(text, quotes, "is never closed")
        return None
    _refuse_title(table, bool(options.names or options.no_header))
    if table.widths[0] > MAX_COLUMNS:
        cause = f"the row has more cells than the limit, {MAX_COLUMNS:,}"
        raise DataError(cause, table.place(0), f"check {option('delimiter')}")
    if table.malformed[0]:
        hint = (
            "this looks like JSON; read it with the jsonl format" if _JSON_START.match(text.data) else no_quotes_hint()
        )
        raise DataError("text follows a closing quote", table.place(0), hint)
    if delimiter is None and table.widths[0] == 1:
        _refuse_spaces(_first_rows(sample, Dialect(" ", options.quotes)))
    return _named(table, dialect, options)


def _sample(text: Lines) -> Lines:
    start = len(text.data) - len(text.data.lstrip())
    end = re.compile(rb"[\r\n]").search(text.data, start + _SAMPLE_SIZE)
    return text._replace(data=text.data[: end.end()]) if end else text


def _first_rows(text: Lines, dialect: Dialect) -> Table:
    return split_table(text, dialect, find_quotes(text.data, dialect)).select(slice(_SAMPLE_ROWS))


def _find_delimiter(sample: Lines, quotes: bool) -> str:
    """The delimiter that gives the most rows the same number of cells, preferring one that fits the first row."""
    scores: dict[str, tuple[bool, int]] = {}
    for delimiter in (each for each in _DELIMITERS if each.encode() in sample.data):
        if delimiter == "\t" and scores and not _TAB_BETWEEN_VALUES.search(sample.data):
            continue  # it only pads another delimiter
        table = _first_rows(sample, Dialect(delimiter, quotes))
        widths = np.where(table.malformed, 1, table.widths).tolist()
        even = max((count for width, count in Counter(widths).items() if width > 1), default=0)
        if even and (widths[0] > 1 or even > len(widths) / 2):
            scores[delimiter] = (widths[0] > 1 and widths.count(widths[0]) > len(widths) / 2, even)
    best = [delimiter for delimiter, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        cause = f"both {best[0]!r} and {best[1]!r} split the rows evenly"
        raise DataError(cause, sample.path, f"choose one with {option('delimiter')}")
    return best[0] if best else ","


def _refuse_title(table: Table, is_data: bool) -> None:
    width, count = Counter(table.widths.tolist()).most_common(1)[0]
    if width != table.widths[0] and count > len(table) / 2:
        line = int(table.lines[table.widths == width][0])
        cause = f"this row has {plural(int(table.widths[0]), 'cell')}, but most rows have {width}"
        hint = f"if the {'table' if is_data else 'header'} begins on line {line}, use {option('skip_rows', line - 1)}"
        raise DataError(
            cause, table.place(0), f"{hint}; otherwise check {option('delimiter')} or give {option('names')}"
        )


def refuse_title_above(name: str, text: Lines, layout: CsvHeader) -> None:
    """For a column that an option names and the header lacks, since the real header may be further down."""
    table = _first_rows(_sample(text), layout.dialect)
    for row in range(1, len(table)) if layout.header else ():
        if name.casefold() in map(str.casefold, table.row(row)):
            line = int(table.lines[row])
            hint = f"if that is the header, use {option('skip_rows', line - 1)}"
            raise UsageError(f"there is no column {name!r}, but line {line} has that name", table.place(0), hint)


def _refuse_spaces(table: Table) -> None:
    """Text may contain spaces, but regular columns of numbers indicate a table."""
    if len(table) > 1 and table.widths[0] > 1 and np.all((table.widths == table.widths[0]) & ~table.malformed):
        numbers = _are_numbers(table.select(slice(1, None)).columns(range(table.widths[0])))
        if numbers.reshape(table.widths[0], -1).all(axis=1).any():
            hint = f"use {option('delimiter', 'space')}, or {option('delimiter', ',')} to keep each line whole"
            raise DataError("the cells seem to be separated by spaces", table.path, hint)


def _are_numbers(cells: Cells) -> Array:
    return ~np.isin(spellings(cells), (Spelling.MISSING, Spelling.TEXT))


def _named(table: Table, dialect: Dialect, options: CsvOptions) -> CsvHeader:
    first, line = table.row(0), int(table.lines[0])
    if options.names is not None:
        if len(options.names) != len(first):
            given, cells = plural(len(options.names), "name"), plural(len(first), "cell")
            hint = f"give a name for each column, or check {option('delimiter')}"
            raise DataError(f"{option('names')} has {given}, but the row has {cells}", table.place(0), hint)
        has_header = first == options.names if options.no_header is None else not options.no_header
        if options.no_header is None and not has_header:
            _refuse_header_as_data(table)
        return CsvHeader(table.path, dialect, options.names, [], line if has_header else 0)
    names = [f"column_{number + 1}" if options.no_header or not name else name for number, name in enumerate(first)]
    if options.no_header:
        return CsvHeader(table.path, dialect, names, [], 0)
    if options.no_header is None:
        _refuse_data_as_header(table, first)
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        hint = f"if this is not the header, use {option('skip_rows', line)} or {option('no_header', True)}"
        hint += f"; otherwise rename the columns with {option('header', True)} and {option('names')}"
        raise DataError(f"the header has {quoted_excerpt(name)} more than once", table.place(0), hint)
    return CsvHeader(table.path, dialect, names, first, line)


def _top_and_below(table: Table) -> tuple[Array, Array]:
    """The first row's spellings, and which columns hold mostly numbers below it."""
    width = int(table.widths[0])
    below = table.select(slice(1, 11))
    below = below.select((below.widths == width) & ~below.malformed)
    numbers = _are_numbers(below.columns(range(width))).reshape(width, len(below))
    return spellings(Cells.of(table.row(0))), numbers.sum(axis=1) * 2 > len(below)


def _refuse_header_as_data(table: Table) -> None:
    top, numeric = _top_and_below(table)
    if numeric.any() and np.all(top[numeric] == Spelling.TEXT):
        hint = f"add {option('header', True)} to replace its names, or {option('no_header', True)} to keep it as data"
        raise DataError(f"the first row looks like a header, and {option('names')} was given", table.place(0), hint)


def _refuse_data_as_header(table: Table, first: list[str]) -> None:
    if not any(name[-1:].isdigit() and not name[0].isalpha() for name in first):
        return
    top, numeric = _top_and_below(table)
    is_number = (top != Spelling.TEXT) & (top != Spelling.MISSING)
    if not is_number.any() or np.any(numeric & (top == Spelling.TEXT)):
        return
    # pandas numbers its columns from 0, and years may head columns.
    counted = [int(name) for name, spelling in zip(first, top, strict=True) if spelling == Spelling.WHOLE]
    is_series = len(counted) == is_number.sum() > 1 and counted == list(range(counted[0], counted[0] + len(counted)))
    if not (is_series and (1900 <= counted[0] < 2100 or (counted[0] == 0 and len(counted) > 2))):
        hint = (
            f"use {option('no_header', True)} (and {option('names')}) if it is data, or {option('header', True)} if not"
        )
        raise DataError("the first row holds numbers, so it may not be a header", table.place(0), hint)
