"""Columns that hold only the records in which a feature occurs, for records with a few of very many keys.

An ordinary batch has a cell for every record and key. Here the stored values are sorted by key and, untouched, become
the steps of one SequenceExample with a feature list for each key, which the kernel decodes and checks as usual.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from .._kernel import wire
from ..records.framing import Frames
from .bulk import byte_ranges, random_keys
from .codec import decode_runs
from .columns import Array, Batch, Column

_FIELD_1, _FIELD_2 = 0x0A, 0x12  # the tags of fields that have a length
_MAX_ENTRIES = 1000  # in a record
_MAX_KEY_SIZE = 256
_MAX_KEYS = 50_000
_BLOCK_ROWS = 2048  # few enough to stay in the cache
_GATHERED_ENTRIES = 8192  # likewise
_BYTE_MASKS = np.array([2 ** (8 * size) - 1 for size in range(9)], np.uint64)


class SparseColumn(NamedTuple):
    rows: Array
    column: Column  # with one row for each of `rows`

    @property
    def first_missing(self) -> int:
        """The first record that lacks a value."""
        if self.rows[0]:
            return 0
        present = self.rows[self.column.present]
        return int(np.count_nonzero(present == np.arange(len(present))))

    def batch(self, name: str, frames: Frames) -> Batch:
        """Of this column alone, and only of the records that have it."""
        rows, place = self.rows, frames.place
        return Batch(len(rows), {name: self.column}, lambda row: place(int(rows[row])))


class _NeedsDecoder(Exception):
    """The records are not all Examples in the ordinary wire form, with one kind for each key."""


def sparse_columns(frames: Frames) -> dict[str, SparseColumn] | None:
    """None if any record is unusual, and so must be decoded in the ordinary way."""
    try:
        return _by_key(np.frombuffer(frames.data, np.uint8), np.asarray(frames.bounds))
    except _NeedsDecoder:
        return None


def _require(condition: object) -> None:
    if not condition:
        raise _NeedsDecoder


def _field(data: Array, starts: Array, limits: Array, tag: int) -> tuple[Array, Array]:
    """The start and end of the content of the field at each of `starts`."""
    _require((data.take(starts, mode="clip") == tag).all())
    byte = data.take(starts + 1, mode="clip")
    sizes, starts, longer = (byte & 127).astype(np.int64), starts + 2, np.flatnonzero(byte > 127)
    for shift in 7, 14, 21, 28:
        byte = data.take(starts[longer], mode="clip")
        sizes[longer] |= (byte & 127).astype(np.int64) << shift
        starts[longer] += 1
        longer = longer[byte > 127]
    ends = starts + sizes
    _require(not len(longer) and (ends <= limits).all())
    return starts, ends


def _entries(data: Array, bounds: Array) -> list[Array]:
    """For each map entry, in stored order: where its key starts and ends, and where it ends."""
    rows = np.flatnonzero(np.diff(bounds) > wire.HEADER_SIZE + wire.FOOTER_SIZE)
    limits = bounds[rows + 1] - wire.FOOTER_SIZE
    at, ends = _field(data, bounds[rows] + wire.HEADER_SIZE, limits, _FIELD_1)
    _require((ends == limits).all())
    found = [at[:0]]
    # All records advance together, one entry at a time.
    while (goes_on := at < limits).any():
        _require(len(found) <= _MAX_ENTRIES)
        found.append(at := at[goes_on])
        at = _field(data, at, limits := limits[goes_on], _FIELD_1)[1]
    starts, ends = _field(data, np.sort(np.concatenate(found)), bounds[-1:], _FIELD_1)
    key_starts, key_ends = _field(data, starts, ends, _FIELD_1)
    _require((_field(data, key_ends, ends, _FIELD_2)[1] == ends).all())
    return [key_starts, key_ends, ends]


def _key_hashes(data: Array, starts: Array, sizes: Array) -> Array:
    hashes = sizes.astype(np.uint64)
    _require(sizes.max(initial=0) <= _MAX_KEY_SIZE and (starts + sizes + 7 <= len(data)).all())
    words = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    for offset in range(0, sizes.max(initial=0), 8):
        long = np.flatnonzero(sizes > offset)
        word = words[starts[long] + offset] & _BYTE_MASKS.take(sizes[long] - offset, mode="clip")
        hashes[long] = random_keys(random_keys(hashes[long]).view(np.uint64) ^ word)
    return hashes


def _sorted_entries(data: Array, bounds: Array) -> tuple[Array, list[int]]:
    """Each entry's row and the three places of `_entries`, by key and then by row; and where each key's begin."""
    tables, hashes = [], []
    for first in range(0, len(bounds) - 1, _BLOCK_ROWS):
        block = bounds[first : first + _BLOCK_ROWS + 1]
        key_starts, key_ends, ends = _entries(data, block)
        rows = first + np.repeat(np.arange(len(block) - 1), np.diff(ends.searchsorted(block)))
        tables.append(np.stack([rows, key_starts, key_ends, ends], axis=1, dtype=np.int32))
        hashes.append(_key_hashes(data, key_starts, key_ends - key_starts))
    table, packed = np.concatenate(tables), np.concatenate(hashes).view(np.int64)
    del tables, hashes
    _require(len(table))
    # Sorting the hashes with their places in the low bits is much faster than a stable argsort.
    bits = len(table).bit_length()
    packed <<= bits
    packed |= np.arange(len(table))
    packed.sort()
    edges = np.flatnonzero(np.diff(packed >> bits)) + 1
    _require(len(edges) < _MAX_KEYS)
    return table.take(packed & (1 << bits) - 1, axis=0), [0, *edges.tolist(), len(table)]


def _lists(data: Array, table: Array, edges: list[int]) -> Iterator[tuple[bytes, Array, bytes]]:
    """For each key: the key, its rows, and its values as a FeatureList. Neighbouring keys are gathered together."""
    for _, group in groupby(pairwise(edges), lambda span: span[0] // _GATHERED_ENTRIES):
        spans = list(group)
        base = spans[0][0]
        rows, key_starts, key_ends, ends = np.ascontiguousarray(table[base : spans[-1][1]].T)
        keys, key_offsets = byte_ranges(data, key_starts, key_ends)
        values, offsets = byte_ranges(data, key_ends, ends)
        steps, rows = values.copy(), rows.copy()
        steps[offsets[:-1]] = _FIELD_1
        repeats = np.concatenate([[0], np.cumsum(rows[1:] == rows[:-1])])
        for first, end in ((first - base, end - base) for first, end in spans):
            copies, size = keys[key_offsets[first] : key_offsets[end]].tobytes(), key_ends[first] - key_starts[first]
            # Neither may two keys share a hash, nor a record have a key twice.
            _require(copies == copies[:size] * (end - first) and repeats[first] == repeats[end - 1])
            yield copies[:size], rows[first:end], steps[offsets[first] : offsets[end]].tobytes()


def _by_key(data: Array, bounds: Array) -> dict[str, SparseColumn]:
    _require(len(data) < 2**31)
    lists, rows_by_key = [], {}
    for key, rows, steps in _lists(data, *_sorted_entries(data, bounds)):
        rows_by_key[key] = rows
        lists.append(wire.field(1, wire.field(1, key) + wire.field(2, steps)))
    [(_, batch)] = decode_runs(Frames.from_payloads([wire.field(2, b"".join(lists))]))
    if batch is None:
        raise _NeedsDecoder
    return {name: SparseColumn(rows_by_key[name.encode()], each.steps) for name, each in batch.feature_lists.items()}
