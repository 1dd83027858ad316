"""Steps that run on worker threads: the user's functions, and prefetching."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...engine import ordered_map, stop_point
from ...run import Run
from ..block import Block, in_pieces, sliced
from .decoding import LateDecodingError
from .step import Pass, SingleInputStep, Stream, Transform

# Enough to repay handing work to a thread, few enough to spread a short stream and to stop promptly.
_CALLS_PER_TASK = 32
_KEPT_PER_CHECKPOINT = 1024
_DROPPED_BEFORE_WARNING = 100_000  # after `repeat()`, the input has no end to wait for


def _call_on_each(function: Callable[[Any], Any], block: Block, log: Run) -> tuple[Block, list[Any]]:
    """The block without the records that were skipped, and a result for each of the others."""
    results, bad = [], []
    for row, element in enumerate(block.elements()):
        stop_point()
        try:
            results.append(function(element))
        except LateDecodingError as error:
            log.fault(error)
            bad.append(row)
        except Exception as error:
            error.add_note(f"while working on the element from {block.place(row)}")
            raise
    return block.without(bad), results


@dataclass(frozen=True)
class Map(Transform):
    function: Callable[[Any], Any]
    threads: int
    is_one_to_one = True
    works_on_stored = True

    def upstream_skip(self, skip: int, run: Pass) -> int:
        return skip

    def function_for(self, block: Block) -> Callable[[Any], Any]:
        """What is called once on each element of the block, in their order."""
        return self.function

    def apply(self, blocks: Iterator[Block], run: Pass, skipped: int) -> Iterator[Block]:
        def work(block: Block) -> Block:
            block, results = _call_on_each(self.function_for(block), block, run.log)
            return block.holding(results)

        return ordered_map(work, in_pieces(blocks, _CALLS_PER_TASK), self.threads, times=run.times["map"])


def _warn_if_text(dropped: Block, log: Run) -> None:
    """Python compares bytes with a str without complaint, and never finds them equal."""
    element = next(iter(dropped.elements()))
    if isinstance(element, dict) and any(isinstance(value, bytes) for value in dict.values(element)):
        log.warn('filter has kept nothing so far; if it tests text, note that text is bytes: b"cat", not "cat"')


@dataclass(frozen=True)
class Filter(SingleInputStep):
    predicate: Callable[[Any], Any]
    works_on_stored = True

    def open(self, run: Pass, skip: int = 0) -> Stream:
        given, taken = run.checkpoints.latest(self, run.epoch_number, skip)
        with closing(self.upstream.open(run, taken)) as blocks, closing(self._kept(blocks, run, given, taken)) as kept:
            yield from sliced(kept, skip - given)

    def _kept(self, blocks: Iterator[Block], run: Pass, given: int, taken: int) -> Stream:
        def work(block: Block) -> tuple[Block, Block]:
            called, results = _call_on_each(lambda element: bool(self.predicate(element)), block, run.log)
            return block, called[np.flatnonzero(results)]

        pieces, marked, tested = in_pieces(blocks, _CALLS_PER_TASK), given, None
        with closing(ordered_map(work, pieces, run.threads, times=run.times["filter"])) as results:
            for tested, block in results:
                given, taken = given + len(block), taken + len(tested)
                if not given and taken - len(tested) < _DROPPED_BEFORE_WARNING <= taken:
                    _warn_if_text(tested, run.log)
                # A checkpoint holds for one order of the files, and a mix may read this step in another too.
                if given - marked >= _KEPT_PER_CHECKPOINT and not run.file_seed:
                    run.checkpoints.add(self, run.epoch_number, marked := given, taken)
                yield block
        if not given and tested:
            _warn_if_text(tested, run.log)

    def fingerprint(self) -> list[object]:
        return [*self.upstream.fingerprint(), ["filter"]]


@dataclass(frozen=True)
class Prefetch(Transform):
    capacity: int
    piece: int  # how many elements travel together
    is_one_to_one = True
    works_on_stored = True

    def upstream_skip(self, skip: int, run: Pass) -> int:
        return skip

    def apply(self, blocks: Iterator[Block], run: Pass, skipped: int) -> Iterator[Block]:
        pieces = in_pieces(blocks, self.piece)
        return ordered_map(lambda block: block, pieces, 1, self.capacity // self.piece, run.times["prefetch"])
