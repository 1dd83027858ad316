"""Elements as batches: stacked, and padded where their shapes may differ."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import DataError, Locator, UsageError
from ...example.columns import Array
from ...example.shaping import holds_number, objects
from ..block import Block, regrouped
from .step import Pass, Step, Transform


@dataclass(frozen=True)
class Batching(Transform):
    size: int
    drop_remainder: bool
    collator: Collator
    ignores_file_order = False

    def upstream_skip(self, skip: int, run: Pass) -> int:
        return self.size * skip

    def apply(self, blocks: Iterator[Block], run: Pass, skipped: int) -> Iterator[Block]:
        for block in regrouped(blocks, self.size):
            if len(block) == self.size or not self.drop_remainder:
                yield self.batch_of(block)

    def known_length(self, run: Pass) -> int | None:
        records = self.upstream.known_length(run)
        return records and (records + (0 if self.drop_remainder else self.size - 1)) // self.size

    def batch_of(self, block: Block) -> Block:
        return block.holding([self.collator.collate(block)])

    def for_writing(self) -> Step:
        from .grouping import Grouping

        return Grouping(self.upstream.for_writing() or self.upstream, self.size, self.drop_remainder, self.collator)

    def fingerprint(self) -> list[object]:
        return [*super().fingerprint(), ["batch", self.size, self.drop_remainder]]


@dataclass(frozen=True)
class Collator:
    pad_values: Mapping[str, Any]  # features that are always padded; None pads with 0 or b""
    pads_all: bool

    def collate(self, block: Block) -> Any:
        if not block.is_columnar:
            elements = list(block.elements())
            self._warn_of_lost_pad_values(elements[0])
            return self._collate(elements, "", block.place)
        return {
            name: self._stack(array.tolist(), name, block.place) if holds_arrays(array) else array
            for name, array in block.features.items()
        }

    def _warn_of_lost_pad_values(self, element: Any) -> None:
        for name, value in self.pad_values.items() if self.pads_all else ():
            if value and not (isinstance(element, Mapping) and name in element):
                cause = f"after map there is no {name!r}, so its pad_value is not used; rename it after batch"
                warnings.warn(cause, stacklevel=1)

    def _collate(self, elements: Sequence[Any], name: str, place: Locator) -> Any:
        """What `map` returned: dicts and tuples are batched member by member."""
        layouts = [_layout(element) for element in elements]
        if odd := [row for row, layout in enumerate(layouts) if layout != layouts[0]]:
            raise DataError(f"the element's keys or parts differ from those of {place(0)}", place(odd[0]))
        first = elements[0]
        if isinstance(first, Mapping):
            return {key: self._collate([element[key] for element in elements], key, place) for key in first}
        if isinstance(first, tuple):
            return tuple(self._collate(members, name, place) for members in zip(*elements, strict=True))
        if first is None:
            raise DataError(f"{_title(name)} is None", place(0), "does the map function return its result?")
        if isinstance(first, bytes | str):
            return objects(elements, len(elements))
        return self._stack(list(map(_as_array, elements)), name, place)

    def _stack(self, arrays: list[Array], name: str, place: Locator) -> Array:
        shapes = [array.shape for array in arrays]
        if len(set(shapes)) == 1:
            return np.stack(arrays)
        has_one_rank = len(set(map(len, shapes))) == 1
        if has_one_rank and (self.pads_all or name in self.pad_values):
            return padded(arrays, self.pad_values.get(name))
        odd = next(row for row, shape in enumerate(shapes) if shape != shapes[0])
        cause = f"{_title(name)} has shape {shapes[odd]}, but {shapes[0]} in {place(0)}"
        hint = "give an Image or Mask a size, or pad with batch(..., pad=True)" if has_one_rank else None
        raise DataError(cause, place(odd), hint)


def holds_arrays(array: Array) -> bool:
    return array.dtype.hasobject and array.ndim == 1 and len(array) > 0 and isinstance(array[0], np.ndarray)


def padded(arrays: Sequence[Array], value: Any) -> Array:
    """Arrays of one rank, stacked, with `value` after the end of each axis."""
    shapes = np.array([array.shape for array in arrays])
    # An empty Python list would make all the others float.
    dtype = np.result_type(*{array.dtype for array in arrays if array.size} or [arrays[0].dtype])
    out = np.empty((len(arrays), *shapes.max(axis=0)), dtype)
    if value is not None and dtype.kind in "biu" and not holds_number(dtype, value):
        raise UsageError(f"the pad_value {value!r} does not fit {dtype}", hint="change the type after batch")
    out.fill(value if value is not None else b"" if dtype.hasobject else 0)
    if (shapes[:, 1:] == shapes[0, 1:]).all():
        out[np.arange(out.shape[1]) < shapes[:, :1]] = concatenated(arrays)
    else:
        for target, array in zip(out, arrays, strict=True):
            target[tuple(map(slice, array.shape))] = array
    return out


def concatenated(arrays: Sequence[Array]) -> Array:
    """An empty Python list would send the others' integers through float64."""
    return np.concatenate([array for array in arrays if array.size] or arrays)


def _layout(element: Any) -> object:
    if isinstance(element, Mapping):
        return element.keys()
    return len(element) if isinstance(element, tuple) else None if element is None else "leaf"


def _as_array(element: Any) -> Array:
    array = np.asarray(element)
    # NumPy's own strings lose trailing zeros.
    return np.array(element, object) if array.dtype.kind in "SU" else array


def _title(name: str) -> str:
    return f"feature {name!r}" if name else "the element"
