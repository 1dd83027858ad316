"""The range, mean and histogram of features' numbers, in one pass.

A NumPy call costs as much as a thousand values, so features are worked on together, as the rows of a matrix.
"""

from __future__ import annotations

import math
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from ...example.columns import Array
from ...example.stats import ValueRange, union

_FINE_BINS = 256
_MATRIX_CELLS = 1 << 16  # few enough to stay in the cache
_TINY = 2.0**-149  # the least float32
_FLOAT32_DIGITS, _FLOAT64_DIGITS = 24, 53


def matrices(arrays: Sequence[Array]) -> Iterator[tuple[list[int], Array]]:
    """The arrays that are not empty, stacked with others of their type and length, and the index of each row."""
    alike: defaultdict[tuple[Any, int], list[int]] = defaultdict(list)
    for index, array in enumerate(arrays):
        if len(array):
            alike[array.dtype, len(array)].append(index)
    for (_, length), indices in alike.items():
        height = max(_MATRIX_CELLS // max(length, _FINE_BINS), 1)
        for start in range(0, len(indices), height):
            some = indices[start : start + height]
            flat = np.concatenate([arrays[index] for index in some]) if len(some) > 1 else arrays[some[0]]
            yield some, flat.reshape(-1, length)


def _bin_of(value: float, power: int) -> int:
    return value >> power if isinstance(value, int) else math.floor(math.ldexp(value, -power))


def _power_for(span: ValueRange, digits: int) -> int:
    """The narrowest bins that cover the span. A wider span never gets narrower ones."""
    if isinstance(span.low, int):
        power = max(int(span.high - span.low).bit_length() - 9, 0)
    else:
        power = math.frexp(max(-span.low, span.high, _TINY))[1] - digits
        power = max(power, math.frexp(min(max(span.high - span.low, _TINY), sys.float_info.max))[1] - 9)
    while _bin_of(span.high, power) - _bin_of(span.low, power) >= _FINE_BINS:
        power += 1
    return power


def _covers(outer: ValueRange, inner: ValueRange) -> bool:
    return bool(outer.low <= inner.low and inner.high <= outer.high)


@cache
def _coarse_starts(fine_bins: int, size: int) -> list[int]:
    size = min(size, fine_bins)
    return [number * fine_bins // size for number in range(size)]


@dataclass(slots=True)
class Numbers:
    """A summary of finite values.

    Bins are 2**power wide and aligned at zero, so narrow ones add up exactly to wider ones: the histogram
    needs no first pass for its range, and does not depend on how the records were cut into chunks.
    """

    count: int = 0
    total: float = 0.0
    span: ValueRange | None = None
    power: int = 0
    bins: Any = None
    digits: int = _FLOAT32_DIGITS

    @classmethod
    def of_rows(cls, matrix: Array) -> list[Numbers]:
        # The bins' numbers must not wrap round in a narrow type.
        matrix = matrix.astype(np.int64) if matrix.dtype.kind in "biu" and matrix.itemsize < 8 else matrix
        (height, count), lows, highs = matrix.shape, matrix.min(axis=1).tolist(), matrix.max(axis=1).tolist()
        digits = _FLOAT64_DIGITS if matrix.dtype == np.float64 else _FLOAT32_DIGITS
        spans = list(map(ValueRange, lows, highs))
        powers = [_power_for(span, digits) for span in spans]
        if matrix.dtype.kind == "f":
            scaled = matrix.astype(np.float64)
            with np.errstate(over="ignore", invalid="ignore"):
                totals = scaled.sum(axis=1)
            scaled *= np.ldexp(1.0, -np.array(powers))[:, None]
            numbers = np.floor(scaled, out=scaled).astype(np.int64)
        else:
            totals = matrix.sum(axis=1).astype(np.float64)
            for row, (low, high) in enumerate(spans):
                if max(-low, high) * count >= 2**_FLOAT64_DIGITS:  # the integer sum may have wrapped round
                    totals[row] = matrix[row].sum(dtype=np.float64)
            numbers = matrix >> np.array(powers, matrix.dtype)[:, None]
        # Each row gets its own stretch of the bins.
        firsts, starts = np.array(list(map(_bin_of, lows, powers)), numbers.dtype), np.arange(height) * _FINE_BINS
        numbers -= (firsts - starts.astype(numbers.dtype))[:, None]
        bins = np.bincount(numbers.astype(np.intp, copy=False).ravel(), minlength=height * _FINE_BINS)
        bins = bins.reshape(height, _FINE_BINS)
        sizes = _FINE_BINS - (bins[:, ::-1] > 0).argmax(axis=1)
        return [
            cls(count, total, span, power, row[:size].copy(), digits)
            for total, span, power, row, size in zip(totals.tolist(), spans, powers, bins, sizes.tolist(), strict=True)
        ]

    def merge(self, later: Numbers) -> None:
        if self.span and later.span and self.power == later.power and _covers(self.span, later.span):
            start = _bin_of(later.span.low, self.power) - _bin_of(self.span.low, self.power)
            self.bins[start : start + len(later.bins)] += later.bins
        elif span := union(self.span, later.span):
            self.digits = max(self.digits, later.digits)
            power = _power_for(span, self.digits)
            first = _bin_of(span.low, power)
            bins = np.zeros(_bin_of(span.high, power) - first + 1, np.int64)
            for part in self, later:
                if part.span:
                    numbers = np.arange(len(part.bins)) + _bin_of(part.span.low, part.power)
                    np.add.at(bins, (numbers >> min(power - part.power, 63)) - first, part.bins)
            self.span, self.power, self.bins = span, power, bins
        self.count += later.count
        self.total += later.total

    def histogram(self, size: int) -> tuple[list[float], list[int]]:
        """Edges and counts of at most `size` bins of nearly one width. Only the last includes its upper edge."""
        if self.span is None:
            return [], []
        starts = _coarse_starts(len(self.bins), size)
        first = _bin_of(self.span.low, self.power)
        width = 2**self.power if isinstance(self.span.low, int) else 2.0**self.power
        edges = [self.span.low, *[(first + start) * width for start in starts[1:]], self.span.high]
        return edges, np.add.reduceat(self.bins, starts).tolist()


def stored_sizes(matrix: Array) -> list[int]:
    """The bytes that each row of float or int64 values takes in records."""
    height, count = matrix.shape
    if matrix.dtype.kind == "f":
        return [4 * count] * height
    sizes = np.full(height, count)
    for bits in range(7, max(int(matrix.max()), 0).bit_length(), 7):
        sizes += list(map(np.count_nonzero, matrix >= 1 << bits))
    if matrix.min() < 0:
        sizes += 9 * np.array(list(map(np.count_nonzero, matrix < 0)))
    return list(sizes.tolist())
