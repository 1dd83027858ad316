"""Telling numbers from text, and reading them. Arrow's casts are too lenient: they read 007 as 7 and 0x10 as 16."""

from __future__ import annotations

import re
from enum import IntFlag
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ... import _kernel
from ...example.coerce.numbers import fits_int64
from ...example.columns import Array
from ..common.arrow_buffers import filtered, flags_of, numbers_of
from .cells import Cells


class Spelling(IntFlag):
    MISSING = 0
    WHOLE = 1
    FLOAT = 2  # with no decimal mark: 1e5, nan
    POINT = 4
    COMMA = 8
    UNSURE_POINT = 16  # 1.234 and 1,234: the mark may separate thousands
    UNSURE_COMMA = 32
    TEXT = 64


POINTS = Spelling.POINT | Spelling.UNSURE_POINT
COMMAS = Spelling.COMMA | Spelling.UNSURE_COMMA

_MISSING = r"|NA|N/A|n/a|#N/A|<NA>|NULL|null|None|\\N|\?"
_DIGITS = "(0|[1-9][0-9]*)"
_EXPONENT = "[eE][+-]?[0-9]+"
_NOT_FINITE = "(?i:nan|inf|infinity)"
_PATTERNS = (
    (Spelling.WHOLE, f"[+-]?{_DIGITS}"),
    (Spelling.UNSURE_POINT, r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}"),
    (Spelling.POINT, rf"[+-]?({_DIGITS}\.[0-9]*|\.[0-9]+)({_EXPONENT})?"),
    (Spelling.MISSING, _MISSING),
    (Spelling.FLOAT, f"[+-]?({_DIGITS}{_EXPONENT}|{_NOT_FINITE})"),
    (Spelling.UNSURE_COMMA, "[+-]?[1-9][0-9]{0,2},[0-9]{3}"),
    (Spelling.COMMA, f"[+-]?({_DIGITS},[0-9]*|,[0-9]+)({_EXPONENT})?"),
)
# Where the user has stated the type, 007 and 7.0 are 7.
_STATED_WHOLE = r"[+-]?[0-9]+(\.0*)?"
_STATED_FLOAT = rf"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)({_EXPONENT})?|{_NOT_FINITE})"
_DECORATION = r"^\+|\.0*$"

_SWAP_MARKS = np.frombuffer(bytes.maketrans(b".,", b",."), np.uint8)
_ZERO, _POINT, _MINUS, _PLUS = b"0.-+"


class ParsedNumbers(NamedTuple):
    """int64s or float64s. A cell that is neither `present` nor `rejected` is missing."""

    values: Array
    present: Array
    rejected: Array


def matches(texts: pa.Array, pattern: str) -> Array:
    return flags_of(pc.match_substring_regex(texts, f"^({pattern})$"))


def _beyond_int64(texts: pa.Array, whole: Array) -> Array:
    long = whole & (np.diff(Cells.of_arrow(texts).offsets) > 18)
    beyond = np.zeros(len(texts), np.bool_)
    digits = filtered(texts, long).to_pylist()
    beyond[long] = [len(text) > 99 or not fits_int64(int(text.partition(".")[0])) for text in digits]
    return beyond


def spellings(cells: Cells) -> Array:
    """Each cell's Spelling. Digits with a leading zero, or too many for int64, are an id and so text."""
    texts = rest = pc.utf8_trim_whitespace(cells.arrow())
    found, rows = np.full(len(texts), Spelling.TEXT, np.uint8), np.arange(len(texts))
    for spelling, pattern in _PATTERNS:
        fits = matches(rest, pattern)
        found[rows[fits]] = spelling
        rest, rows = filtered(rest, ~fits), rows[~fits]
    found[_beyond_int64(texts, found == Spelling.WHOLE)] = Spelling.TEXT
    return found


def _cast(texts: pa.Array, whole: bool) -> Array:
    return numbers_of(texts.cast(pa.int64() if whole else pa.float64()), np.int64 if whole else np.float64)


def _plain(cells: Cells) -> Array:
    """Of cells that are not empty, those that Arrow's cast will either read correctly or reject."""
    starts, lasts = cells.offsets[:-1], cells.offsets[1:] - 1
    plain: Array = cells.data[lasts] - _ZERO < 10
    first = cells.data[starts]
    plain &= first != _PLUS
    starts = starts + (first == _MINUS)
    zeros = np.flatnonzero((cells.data.take(starts, mode="clip") == _ZERO) & (starts < lasts))
    plain[zeros] &= cells.data[starts[zeros] + 1] == _POINT
    return plain


def read_numbers(cells: Cells, filled: Array, *, whole: bool, decimal: str, stated: bool) -> ParsedNumbers:
    """The kernel reads short numbers, and Arrow other ordinary ones. Only the rest are matched against patterns."""
    if decimal == ",":
        cells = Cells(_SWAP_MARKS[cells.data], cells.offsets)
    numbers, parsed = _kernel.parse_numbers(cells.data, cells.offsets, whole)
    values = np.frombuffer(numbers, np.int64 if whole else np.float64)
    present = np.frombuffer(parsed, np.bool_) & filled
    rejected = np.zeros_like(filled)
    if len(rest := np.flatnonzero(filled & ~present)):
        values[rest], present[rest], rejected[rest] = _read_long(cells.take(rest), whole, stated)
    return ParsedNumbers(values, present, rejected)


def _read_long(cells: Cells, whole: bool, stated: bool) -> ParsedNumbers:
    present = _plain(cells)
    try:
        values = _cast(cells.arrow(None if present.all() else present), whole)
        if not whole:
            present &= np.abs(values) < 2.0**63
    except pa.ArrowInvalid:
        values, present = np.zeros(len(present), np.int64 if whole else np.float64), np.zeros_like(present)
    rejected = np.zeros_like(present)
    if len(odd := np.flatnonzero(~present)):
        found, present[odd], rejected[odd] = _read_odd(cells.take(odd), whole, stated)
        values[odd[present[odd]]] = found
    return ParsedNumbers(values, present, rejected)


def _read_odd(cells: Cells, whole: bool, stated: bool) -> ParsedNumbers:
    """`values` has only those that are present."""
    texts = pc.utf8_trim_whitespace(cells.arrow())
    if stated:
        present = matches(texts, _STATED_WHOLE if whole else _STATED_FLOAT)
        present = present & ~_beyond_int64(texts, present) if whole else present
    else:
        allowed = Spelling.WHOLE if whole else Spelling.WHOLE | Spelling.FLOAT | POINTS
        present = spellings(cells) & int(allowed) != 0
    bare = pc.replace_substring_regex(filtered(texts, present), _DECORATION if whole else r"^\+", "")
    return ParsedNumbers(_cast(bare, whole), present, ~present & ~matches(texts, _MISSING))


def marks_missing(text: str) -> bool:
    """Whether this text would be a missing value in a column of numbers."""
    return bool(text and re.fullmatch(_MISSING, text))
