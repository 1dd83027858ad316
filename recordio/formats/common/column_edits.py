"""Filling in defaults and numbering the label, for tables whose values have types before they are read."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

import numpy as np

from ..._kernel import texts
from ...core.scan import batches_of
from ...errors import DataError, UsageError
from ...example.codec import encode
from ...example.coerce.numbers import note_float_losses
from ...example.coerce.types import TYPES, feature_info
from ...example.columns import DTYPES, Batch, Column, offsets_from
from ...example.edits import Edits
from ...example.logical import as_logical, is_time, number_text, numbers_in
from ...example.recoding import recoded
from ...example.schema import FeatureInfo, Schema
from ...records.framing import Frames, unplaced
from ...run import Log
from ...text import option
from .column_options import LABEL_FEATURES, ColumnOptions, is_row_lengths, with_default
from .labeller import Labeller, distinct, note_float_classes

# Applies a function to all the unedited records, in an extra pass.
EachChunk = Callable[[Callable[[Frames | Batch], list[str]]], Iterable[list[str]]]


class ColumnEdits:
    """`columns` are all that are read. Those that have no values are not in `schema`."""

    def __init__(
        self, options: ColumnOptions, schema: Schema, columns: Collection[str], path: str, each_chunk: EachChunk
    ) -> None:
        options.refuse_overwriting(columns, path)
        self.schema = dict(schema)
        self.defaults: dict[str, Column] = {}  # each as one row
        for name in columns:
            if (default := options.default_of(name)) is not None:
                self._add_default(name, default, options)
        self._options, self._label = options, options.label
        self._labeller: Labeller | None = None
        self._label_info = info = None if options.label is None else self.schema.pop(options.label, None)
        if options.label is None:
            return
        if info is None or _type_of(info) is None:
            cause = f"{option('label')} names {options.label!r}, which holds neither numbers nor text throughout"
            raise UsageError(cause, path)
        if _type_of(info) == "text" or options.label_map is not None:
            self._labeller = Labeller(each_chunk(self._classes_in), options.label_map, path)
            info = replace(self._labeller.info, shape=info.shape)
        self.schema |= {"label": info, "label_name": FeatureInfo("bytes", info.shape)}

    def _add_default(self, name: str, default: str, options: ColumnOptions) -> None:
        info, stated = self.schema.get(name), options.type_of(name)
        if (info and _type_of(info) is None) or is_row_lengths(name):
            if name in options.defaults:
                raise UsageError(f"{name!r} holds images, arrays or lengths, so it can't have a default")
            return
        words = {word: number for number, word in enumerate((info and info.label_names) or ())}
        words |= {"false": 0, "true": 1} if info and info.logical == "bool" else {}
        default = str(words.get(default, words.get(default.lower(), default)))
        is_fixed = bool(stated or (info and (info.label_names or is_time(info.logical))))
        type_name, default = with_default(name, _type_of(info) if info else stated, default, is_fixed)
        if info is None or type_name != _type_of(info):
            info = feature_info(type_name, info.shape if info else None)
        row = _row_of(default, type_name, math.prod(map(abs, info.shape or ())))
        try:
            as_logical(row.values, info, name)
        except DataError:  # such as -1 among unsigned numbers
            info = replace(info, logical=None)
        self.schema[name], self.defaults[name] = info, row

    def note_classes(self, log: Log) -> None:
        for note in self._labeller.notes if self._labeller else ():
            log.note(note.replace("{count}", "{ count }"))

    def apply(self, records: Frames | Batch, log: Log) -> Frames | Batch:
        if not self.defaults and self._label is None:
            return records
        old_label = [] if self._label in (None, *LABEL_FEATURES) else [str(self._label)]
        if isinstance(records, Batch):
            columns, faults = self._new_columns(records, notes := Log())
            if not faults:
                log.absorb(notes)
                kept = {name: column for name, column in records.columns.items() if name not in old_label}
                return replace(
                    records, columns=kept | {name: columns[name] for name in columns if name not in old_label}
                )
            records = encode(records)
        read = {*self.defaults, *([] if self._label is None else [self._label])}
        records = recoded(records, sorted(read), lambda batch, _: self._new_columns(batch, log), log)
        return Edits(drop=old_label).apply(records, log) if old_label and len(records) else records

    def _new_columns(self, batch: Batch, log: Log) -> tuple[dict[str, Column], dict[int, DataError]]:
        columns, faults = {}, {}
        for name, default in self.defaults.items():
            if (column := _filled(name, batch, default, log)) is not None:
                columns[name] = column
                continue
            for row in range(len(batch)):
                cause = f"{name!r} is {batch.columns[name].kind} here, but its default is {default.kind}"
                faults[row] = DataError(cause, batch.place(row), f"give it one type with {option('type')}")
        written = None if self._label is None else columns.get(self._label, batch.columns.get(self._label))
        if written is not None and written.kind and self._labeller:
            numbered, unknown = self._labeller.columns(self._as_text(written), batch.place)
            columns, faults = columns | numbered, faults | unknown
        elif written is not None and written.kind:
            note_float_classes(written, self._options, log)
            columns |= {"label": written, "label_name": self._as_text(written)}
        return columns, faults

    def _classes_in(self, records: Frames | Batch) -> list[str]:
        name, found = str(self._label), []
        for batch in batches_of(records, Log(), [name]):
            column = _filled(name, batch, self.defaults[name], Log()) if name in self.defaults else None
            if (column := column or batch.columns.get(name)) and column.kind:
                found += distinct(self._as_text(column), batch.place)
        return found

    def _as_text(self, column: Column) -> Column:
        """Numbers as their class's name, or as people write them."""
        info = self._label_info
        if (column := numbers_in("label", column, info, unplaced)).kind == "bytes":
            return column
        names = (info and info.label_names) or ()

        def text_of(value: float) -> str:
            if isinstance(value, int):
                return names[value] if 0 <= value < len(names) else number_text(value, info) or str(value)
            return repr(value) if column.values.itemsize == 8 else texts.float_text(value)

        values, which = np.unique(column.values, return_inverse=True)
        words = [text_of(value).encode() for value in values.tolist()]
        return Column.of_byte_items([words[each] for each in which.tolist()], column.offsets, column.present)


def _type_of(info: FeatureInfo) -> str | None:
    """Its name in TYPES."""
    if info.encoding or info.dtype:
        return "float64" if (info.dtype, info.encoding) == ("float64", None) else None
    return {"int64": "int64", "float": "float32", "bytes": "text"}[info.kind]


def _row_of(default: str, type_name: str, count: int) -> Column:
    if type_name == "text":
        return Column.of_lists("bytes", [[default.encode(errors="surrogateescape")] * count])
    if type_name == "float64":
        return Column.of_bytes([np.full(count, float(default), "<f8").tobytes()])
    return Column.of_lists(TYPES[type_name], [[int(default) if type_name == "int64" else float(default)] * count])


def _filled(name: str, batch: Batch, default: Column, log: Log) -> Column | None:
    """The column with the default in each row that lacks it. None if they differ in kind."""
    if (column := batch.columns.get(name)) is None or not column.kind:
        nothing = np.zeros(0, DTYPES[default.kind])
        column = Column(default.kind, nothing, np.zeros(len(batch) + 1, np.int64), np.zeros(len(batch), np.bool_))
    if (column.kind, default.kind) == ("int64", "float"):
        note_float_losses(name, column.values, log)
        column = replace(column, kind="float", values=column.values.astype(np.float32))
    if column.kind != default.kind:
        return None
    if column.present.all():
        return column
    gaps, count = column.offsets[:-1][~column.present], int(default.offsets[1])
    offsets, sizes = offsets_from(np.where(column.present, column.lengths, count)), column.item_sizes
    if column.kind == "bytes":
        sizes = np.insert(sizes, gaps.repeat(count), np.tile(default.item_sizes, len(gaps)))
        gaps = column.item_offsets[gaps]
    values = np.insert(column.values, gaps.repeat(len(default.values)), np.tile(default.values, len(gaps)))
    return Column(column.kind, values, offsets, np.ones(len(batch), np.bool_), offsets_from(sizes))
