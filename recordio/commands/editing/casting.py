"""Storing a feature as another type. A value that the type can't hold is a fault, and lost digits are noted."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...core.source import AnySource
from ...errors import UsageError
from ...example.coerce.numbers import count_lost_digits, note_lost_digits, overflows, to_float32
from ...example.columns import Array, Column, offsets_from
from ...example.revising import Revision, item_counts, revised, with_items
from ...example.schema import FeatureInfo, Kind, Schema
from ...formats.common.tables import note_absent
from ...formats.tfrecord.source import RecordSource
from ...records.framing import Frames
from ...run import Log
from ...text import option, quoted_excerpt

_KINDS: dict[str, Kind] = {"int64": "int64", "float32": "float", "float64": "bytes", "text": "bytes"}
_EXACT_IN_FLOAT64 = 2**53


def type_change(source: AnySource, types: Mapping[str, str], log: Log) -> TypeChange:
    for name, type_name in types.items():
        info = source.schema.get(name, FeatureInfo("bytes"))
        # Sets may differ in a feature's kind, which each record states, but not in what its values mean.
        for each in source.mixture.sets if isinstance(source, RecordSource) else ():
            if name in each.schema and _meaning(each.schema[name]) != _meaning(info):
                hint = "rewrite each set by itself"
                raise UsageError(f"{option('type')}: the inputs store {name!r} in different ways", hint=hint)
        if info.encoding or (info.dtype or "").startswith("complex"):
            what = "image files" if info.is_image else f"{info.encoding or info.dtype} arrays"
            raise UsageError(f"{option('type')} casts numbers and text, but {name!r} holds {what}")
        if info.label_names and type_name != "int64":
            log.warn(f"as {type_name}, {name!r} keeps its ids but loses the names of its classes")
        if info.logical and info.logical != type_name:
            log.note(f"{name!r} is now plain {type_name}, and no longer {info.logical}")
    return TypeChange(dict(types), {name: source.schema[name] for name in types if name in source.schema})


def _meaning(info: FeatureInfo) -> tuple[object, ...]:
    return info.dtype, info.encoding, info.logical == "uint64"


class _Numbers(NamedTuple):
    """Numbers of any dtype, divided into records by `offsets`."""

    values: Array
    offsets: Array
    present: Array


@dataclass(frozen=True)
class TypeChange:
    types: dict[str, str]
    stored: Schema

    calls_user_code = False
    drops_records = False
    dependencies = ()

    def edit_schema(self, schema: Schema) -> Schema:
        edited = dict(schema)
        for name, type_name in self.types.items():
            old, dtype = schema.get(name), "float64" if type_name == "float64" else None
            if old or dtype or schema:
                shape = old.shape if old and old.shape is not None else (-1,) if dtype else None
                names = old.label_names if old and type_name == "int64" else None
                edited[name] = FeatureInfo(_KINDS[type_name], shape, dtype, label_names=names)
        return edited

    def apply(self, frames: Frames, log: Log) -> Frames:
        return revised(frames, self._revise, log)

    def _revise(self, revision: Revision) -> None:
        for name, type_name in self.types.items():
            if name in revision.list_names:
                raise UsageError(f"{option('type')} can't cast {name!r}, which is a feature list of SequenceExamples")
            column, info = revision.columns.get(name), self.stored.get(name, FeatureInfo("bytes"))
            if column and column.kind and _type_of(column, info) != type_name:
                cast = _Cast(revision, name, type_name)
                new = cast.stored(cast.numbers(column, info))
                revision.set(name, replace(new, kindless=column.kindless), column.present)


def _type_of(column: Column, info: FeatureInfo) -> str:
    if column.kind == "bytes":
        return "text" if not info.dtype else info.dtype if info.dtype == "float64" else f"raw {info.dtype}"
    return "float32" if column.kind == "float" else "uint64" if info.logical == "uint64" else "int64"


@dataclass(frozen=True)
class _Cast:
    revision: Revision
    name: str
    type_name: str

    def _refuse(self, offsets: Array, items: Array, values: Array, problem: str) -> None:
        found = np.flatnonzero(items)
        rows, firsts = np.unique(np.searchsorted(offsets, found, side="right") - 1, return_index=True)
        for row, value in zip(rows.tolist(), values[found[firsts]], strict=True):
            shown = quoted_excerpt(value.decode(errors="backslashreplace")) if isinstance(value, bytes) else str(value)
            self.revision.fault(row, f"feature {self.name!r}: {shown} {problem}")

    def numbers(self, column: Column, info: FeatureInfo) -> _Numbers:
        if column.kind != "bytes":
            values = column.values.view(np.uint64) if _type_of(column, info) == "uint64" else column.values
            return _Numbers(values, column.offsets, column.present)
        if not info.dtype:
            return self._parsed(column)
        dtype = np.dtype(np.uint8 if info.dtype == "bool" else info.dtype).newbyteorder("<")
        is_whole = column.item_sizes % dtype.itemsize == 0
        self._refuse(column.offsets, ~is_whole, column.item_sizes, f"bytes are no array of {info.dtype}")
        column = with_items(column, is_whole)
        return _Numbers(
            column.values.view(dtype), column.item_offsets[column.offsets] // dtype.itemsize, column.present
        )

    def _parsed(self, column: Column) -> _Numbers:
        """By the rules for a CSV file's cells, so that a single value such as NA is a missing one."""
        from ...formats.csv.cells import Cells
        from ...formats.csv.numbers import read_numbers

        texts, is_whole = column.items(), self.type_name == "int64"
        cells = Cells(np.minimum(column.values, 0x7F), column.item_offsets)  # Arrow needs valid UTF-8
        values, present, rejected = read_numbers(cells, cells.sizes > 0, whole=is_whole, decimal=".", stated=True)
        rejected = rejected | (~present & np.repeat(column.lengths > 1, column.lengths))
        self._refuse(column.offsets, rejected, texts, f"can't be read as {self.type_name}")
        if not is_whole:
            self._check_large(column.offsets, texts, np.where(present, values, 0))
        is_missing = item_counts(column, ~present & ~rejected) > 0
        note_absent(self.name, int(is_missing.sum()), self.revision.log)
        return _Numbers(values[present], offsets_from(present)[column.offsets], column.present & ~is_missing)

    def _check_large(self, offsets: Array, texts: Array, values: Array) -> None:
        is_too_large, lost = np.zeros(len(texts), np.bool_), 0
        for item in np.flatnonzero(np.abs(values) >= _EXACT_IN_FLOAT64).tolist():
            text = texts[item].strip().lstrip(b"+-")
            is_too_large[item] = np.isinf(values[item]) and not text.isalpha()
            lost += text.isdigit() and not is_too_large[item] and int(text.lstrip(b"0")) != abs(int(values[item]))
        self._refuse(offsets, is_too_large, texts, f"is too large for {self.type_name}")
        self._note_lost(lost if self.type_name == "float64" else 0)

    def _note_lost(self, count: int) -> None:
        self.revision.log.warn(f"{{count}} value(s) of {self.name!r} lost precision as {self.type_name}", count)

    def stored(self, numbers: _Numbers) -> Column:
        values, offsets, present = numbers
        if self.type_name == "text":
            return Column.of_byte_items(values.astype("S32").tolist(), offsets, present)
        if self.type_name == "int64":
            return Column("int64", self._whole(values, offsets), offsets, present)
        with np.errstate(invalid="ignore"):
            wide = values.astype(np.float64)
        if self.type_name == "float64":
            self._note_lost(_count_changed(values, wide))
            item_offsets = offsets_from(np.diff(offsets)[present] * wide.itemsize)
            return Column("bytes", wide.astype("<f8").view(np.uint8), offsets_from(present), present, item_offsets)
        self._refuse(offsets, overflows(wide), values, "is too large for float32")
        narrow = to_float32(values)
        lost = count_lost_digits(wide) if values.dtype.kind == "f" else _count_changed(values, narrow)
        note_lost_digits(self.name, lost, self.revision.log)
        return Column("float", narrow, offsets, present)

    def _whole(self, values: Array, offsets: Array) -> Array:
        with np.errstate(invalid="ignore"):
            if values.dtype.kind == "f":
                wide = values.astype(np.float64)
                self._refuse(offsets, wide != np.rint(wide), values, "is not a whole number")
                self._refuse(offsets, (wide < -(2.0**63)) | (wide >= 2.0**63), values, "is too large for int64")
            elif values.dtype == np.uint64:
                self._refuse(offsets, overflows(values), values, "is too large for int64")
            return values.astype(np.int64)


def _count_changed(values: Array, floats: Array) -> int:
    """Compared as Python's numbers, since NumPy would round the integers too."""
    large = np.abs(floats) >= 2.0 ** np.finfo(floats.dtype).nmant
    if values.dtype.kind == "f":
        return 0
    return sum(old != new for old, new in zip(values[large].tolist(), floats[large].tolist(), strict=True))
