"""A shuffle buffer: each arriving element takes the place of a random one, which goes on."""

from __future__ import annotations

import hashlib
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ... import _kernel
from ...example.columns import Array
from ..engine import stop_point
from .block import Block
from .step import Run, Transform


@dataclass(frozen=True)
class Shuffle(Transform):
    size: int
    seed: int

    def _seed_text(self, run: Run) -> str:
        return "/".join(map(str, (self.seed, *run.epoch)))

    def upstream_run(self, run: Run) -> Run:
        return replace(run, file_seed=self._seed_text(run))

    def apply(self, blocks: Iterator[Block], run: Run, skipped: int) -> Iterator[Block]:
        text = f"{self._seed_text(run)}@{run.share.start if run.share else 0}"
        # One raw number an element: the order depends neither on block sizes nor on NumPy's version.
        bits = np.random.PCG64(int.from_bytes(hashlib.sha256(text.encode()).digest()))
        store, slots, leaving = _Store(), _Slots(self.size), np.zeros(0, np.int64)
        block_size = 1
        for block in blocks:
            stop_point()
            block_size = max(block_size, len(block))
            arriving = slots.fill(store.add(block, self.size + 2 * max(block_size, run.batch_size)))
            _kernel.swap_rows(slots.rows, arriving, bits.random_raw(len(arriving)) % np.uint64(self.size))
            leaving = np.concatenate([leaving, arriving])
            if ready := len(leaving) - len(leaving) % run.batch_size:
                yield store.remove(leaving[:ready])
                leaving = leaving[ready:]
        leaving = np.concatenate([leaving, slots.rows[np.argsort(bits.random_raw(len(slots.rows)), kind="stable")]])
        step = -(-block_size // run.batch_size) * run.batch_size
        yield from (store.remove(leaving[start : start + step]) for start in range(0, len(leaving), step))

    def fingerprint(self) -> list[object]:
        return [*super().fingerprint(), ["shuffle", self.size, self.seed]]


class _Slots:
    """The buffer itself: which row of the store each slot holds."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._filled = array("q")

    @property
    def rows(self) -> Array:
        return np.frombuffer(self._filled, np.int64)

    def fill(self, rows: Array) -> Array:
        """Returns the rows for which there was no empty slot."""
        room = self._size - len(self._filled)
        if room:
            self._filled.frombytes(rows[:room].tobytes())
        return rows[room:]


class _Store:
    """Its own copy of each waiting element, since a view would pin the whole chunk that it came in."""

    def __init__(self) -> None:
        self._arrays: dict[Any, Array] = {}
        self._free = np.zeros(0, np.int64)
        self._used = self._capacity = 0

    def add(self, block: Block, expected_most: int) -> Array:
        reused = min(len(block), len(self._free))
        fresh = np.arange(self._used, self._used + len(block) - reused)
        if self._used + len(fresh) > self._capacity:
            self._grow(block, max(self._used + len(fresh), min(8 * (self._used + len(fresh)), expected_most)))
        rows, self._free = np.concatenate([self._free[:reused], fresh]), self._free[reused:]
        self._used += len(fresh)
        for name, values in block.arrays.items():
            self._arrays[name][rows] = values
        return rows

    def remove(self, rows: Array) -> Block:
        self._free = np.concatenate([self._free, rows])
        return Block({name: values.take(rows, axis=0) for name, values in self._arrays.items()})

    def _grow(self, like: Block, capacity: int) -> None:
        for name, values in like.arrays.items():
            larger = np.empty((capacity, *values.shape[1:]), values.dtype)
            if self._used:
                larger[: self._used] = self._arrays[name][: self._used]
            self._arrays[name] = larger
        self._capacity = capacity
