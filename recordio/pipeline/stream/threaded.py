"""Steps that run on worker threads: the user's functions, image decoding and prefetching."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import DataError
from ...example.columns import Array
from ...example.specs import Image, Mask
from ...runlog import RunLog
from ..engine import ordered_map, stop_point
from .block import Block, in_pieces
from .step import Run, Transform

# Enough to repay handing work to a thread, few enough to spread a short stream and to stop promptly.
_CALLS_A_TASK = 32
_PICTURES_A_TASK = 4


def _call_on_each(function: Callable[[Any], Any], block: Block) -> list[Any]:
    results: list[Any] = []
    for element in block.elements():
        stop_point()
        try:
            results.append(function(element))
        except Exception as error:
            error.add_note(f"while working on the element from {block.place(len(results))}")
            raise
    return results


@dataclass(frozen=True)
class Map(Transform):
    function: Callable[[Any], Any]
    threads: int

    def upstream_skip(self, skip: int, run: Run) -> int:
        return skip

    def apply(self, blocks: Iterator[Block], run: Run, skipped: int) -> Iterator[Block]:
        def work(block: Block) -> Block:
            return block.holding(_call_on_each(self.function, block))

        return ordered_map(work, in_pieces(blocks, _CALLS_A_TASK), self.threads, times=run.times["map"])


@dataclass(frozen=True)
class Filter(Transform):
    predicate: Callable[[Any], Any]

    def apply(self, blocks: Iterator[Block], run: Run, skipped: int) -> Iterator[Block]:
        def work(block: Block) -> Block:
            return block[np.flatnonzero(_call_on_each(lambda element: bool(self.predicate(element)), block))]

        return ordered_map(work, in_pieces(blocks, _CALLS_A_TASK), run.threads, times=run.times["filter"])

    def fingerprint(self) -> list[object]:
        return [*super().fingerprint(), ["filter"]]


@dataclass(frozen=True)
class Prefetch(Transform):
    capacity: int
    piece: int  # how many elements travel together

    def upstream_skip(self, skip: int, run: Run) -> int:
        return skip

    def apply(self, blocks: Iterator[Block], run: Run, skipped: int) -> Iterator[Block]:
        pieces = in_pieces(blocks, self.piece)
        return ordered_map(lambda block: block, pieces, 1, self.capacity // self.piece, run.times["prefetch"])


@dataclass(frozen=True)
class DecodePictures(Transform):
    pictures: Mapping[str, Image | Mask]

    def upstream_skip(self, skip: int, run: Run) -> int | None:
        return None if run.log.skips else skip

    def apply(self, blocks: Iterator[Block], run: Run, skipped: int) -> Iterator[Block]:
        def work(block: Block) -> Block:
            return decode_pictures(block, self.pictures, run.log)

        pieces = in_pieces(blocks, _PICTURES_A_TASK)
        return ordered_map(work, pieces, run.threads, 8 * run.threads, run.times["decode images"])


def decode_pictures(block: Block, pictures: Mapping[str, Image | Mask], log: RunLog) -> Block:
    decoded, bad = dict(block.arrays), set()
    for name, spec in pictures.items():
        files = block.arrays[name]
        is_even = isinstance(spec, Image) and spec.size and not any(isinstance(file, np.ndarray) for file in files)
        out = decoded[name] = _blank(spec, len(files)) if is_even else np.empty(len(files), object)
        for row, file in enumerate(files):
            try:
                if is_even:
                    _decode(spec, file, out[row])
                else:
                    out[row] = _decode_steps(spec, file) if isinstance(file, np.ndarray) else _decode(spec, file)
            except DataError as error:
                log.fault(DataError(f"feature {name!r}: {error.cause}", block.place(row), error.hint))
                bad.add(row)
    return Block(decoded).without(bad)


def _blank(spec: Image | Mask, count: int) -> Array:
    channels, dtype = (spec.channels, spec.dtype) if isinstance(spec, Image) else (1, "uint8")
    return np.empty((count, *(spec.size or (0, 0)), channels), dtype)


def _decode(spec: Image | Mask, file: bytes, out: Array | None = None) -> Array:
    from ...imaging import pixels

    if isinstance(spec, Mask):
        return pixels.decode_mask(file, spec.size)
    if spec.size is None:
        return pixels.decode_pixels(file, spec.channels).astype(spec.dtype, copy=False)
    out = _blank(spec, 1)[0] if out is None else out
    pixels.decode_into(file, out, spec.antialias)
    return out


def _decode_steps(spec: Image | Mask, files: Array) -> Array:
    """A feature list's pictures, such as the frames of a clip."""
    frames = [_decode(spec, file) for file in files]
    if len({frame.shape for frame in frames}) > 1:
        raise DataError("its pictures differ in size", hint="give the spec a size")
    return np.stack(frames) if frames else _blank(spec, 0)
