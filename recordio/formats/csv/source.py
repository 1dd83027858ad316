"""Delimited text, with one feature per column."""

from __future__ import annotations

import copy
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from types import EllipsisType
from typing import Self, TypeVar

import numpy as np

from ...core.scan import scan_batches, scan_chunks
from ...core.source import Names, Source
from ...core.spool import InputFile, rereadable
from ...core.table_folders import is_part_name
from ...errors import DataError, Place, UsageError
from ...example.coerce.numbers import note_lost_digits, note_too_long
from ...example.coerce.types import feature_info
from ...example.columns import Batch, Column
from ...example.schema import FeatureInfo
from ...records.inputs import Paths
from ...run import Log, Run
from ...text import option, quoted_excerpt
from ..common import labeller
from ..common.column_options import EVERY_COLUMN, ColumnOptions, as_text
from ..common.lines import SAMPLE_SIZE, LineReader, line_locator
from ..common.table_files import TableFiles
from ..common.tables import as_names, check_ordered, note_absent, spelled_as
from ..images.entries import path_of
from ..images.labels import LabelMap
from .blocks import MAX_ROW_SIZE, RowBlock, cut_blocks, report
from .decoder import Decoder
from .inference import ColumnTypes, TypeInference
from .layout import CsvHeader, refuse_title_above
from .numbers import marks_missing
from .options import CsvOptions, checked_delimiter
from .table import Table

R = TypeVar("R")

# Enough to recognise most text columns, which the rest of the sample can then ignore.
_FIRST_LOOK_ROWS = 64


class CsvSource(Source[InputFile, RowBlock]):
    """Types come from the first megabyte. A later row that contradicts them raises SchemaChanged."""

    def __init__(
        self,
        paths: Paths,
        log: Run,
        *,
        delimiter: str | None = None,
        no_quotes: bool = False,
        encoding: str | None = None,
        skip_rows: int = 0,
        no_header: bool | None = None,
        header: bool | EllipsisType = ...,
        names: Iterable[str] | None = None,
        features: Iterable[str] | None = None,
        type: Mapping[str, object] | None = None,
        default: Mapping[str, object] | None = None,
        require: Iterable[str] | None = None,
        na: Iterable[str] | None = None,
        decimal: str | None = None,
        label: str | None = None,
        label_map: LabelMap | None = None,
    ) -> None:
        common = ColumnOptions.of(type, default, label, label_map)
        # In pandas, None and 0 mean the opposite of what they would here.
        if header is not ... and not isinstance(header, bool):
            raise UsageError(f"header must be True or False, not {header!r}", hint="skip_rows skips a title")
        if header == no_header:
            raise UsageError("header and no_header contradict each other")
        check_ordered("names", names)
        self.options = CsvOptions(
            delimiter=checked_delimiter(delimiter),
            quotes=not no_quotes,
            no_header=no_header if header is ... else not header,
            names=as_names(names),
            features=as_names(features),
            types=common.types | ({label: "text"} if label and label_map else {}),
            defaults=common.defaults,
            required=as_names(require) or [],
            na=[as_text(marker).strip() for marker in as_names(na) or []],
            decimal=decimal,
            label=label,
            label_map=label_map,
        )
        self._reader = LineReader(encoding, skip_rows, lone_cr=True, limit=MAX_ROW_SIZE)
        files = TableFiles(paths, "csv", log)
        self.parts, self.folders, self._partitions = rereadable(files.parts), files.folders, files.partitions
        self.schema = {}
        self._labeller: labeller.Labeller | None = None
        self._layout: CsvHeader | None = None
        self._inference: TypeInference | None = None
        self._column_types = ColumnTypes({}, {}, ".", [])
        self._is_sampled_whole = False
        self._sample(log.quiet())
        files.note_unstored(self._layout.names if self._layout else (), log)
        self._doubt_header(log)

    def dependencies(self) -> list[str]:
        return [*super().dependencies(), *filter(None, [path_of(self.options.label_map)])]

    def chunks(self, parts: Sequence[InputFile], log: Log) -> Iterator[RowBlock]:
        for note in self._column_types.notes:
            log.note(note.replace("{count}", "{ count }"))
        for file in parts:
            with closing(self._reader.read(file, log)) as runs:
                for block in cut_blocks(runs, self.options, self._partitions, log):
                    self._check_columns(block.layout)
                    yield block

    def _check_columns(self, layout: CsvHeader) -> None:
        """Files may order their columns as they like."""
        first = self._layout or layout
        if layout.names == first.names:
            return
        theirs, ours = set(layout.names), set(first.names)
        odd = ours ^ theirs if self.options.features is None else set(self._column_types.types) - theirs
        if odd:
            cause = f"only one of this file and {first.path} has the column {quoted_excerpt(min(odd))}"
            place = Place(layout.path, line=layout.header_line or None)
            raise DataError(cause, place, f"name the columns that all files have with {option('features')}")

    def _doubt_header(self, log: Log) -> None:
        """Spark and Hive write none unless they are told to, and without numbers nothing gives that away."""
        layout, types = self._layout, self._column_types.types
        if not layout or not layout.header or self.options.no_header is not None:
            return
        is_part = is_part_name(layout.path) or re.match(r"part-[0-9]{5}-", os.path.basename(layout.path))
        is_unproven = self.options.label is None and self.options.features is None  # no option found a name in it
        if is_part and is_unproven and all(types.get(name) == "text" for name in layout.header):
            choice = f"say which it is with {option('header', True)} or {option('no_header', True)}"
            log.warn(f"the first row was taken as the header, but Spark and Hive often write none; {choice}")

    def _fitted_options(self, block: RowBlock) -> CsvOptions:
        options, layout = self.options, block.layout
        try:
            options = options.spelled_as(layout.names, layout.path)
        except UsageError:
            for name in options.label, *(options.features or ()), *options.types, *options.defaults, *options.required:
                if isinstance(name, str) and spelled_as(name, layout.names) not in layout.names:
                    refuse_title_above(name, block.text, layout)
            raise
        # The folders' names are all known, so their types need not be guessed from the first rows.
        partitions = layout.names[len(layout.names) - len(layout.constants) :]
        known = {name: self._partitions.types[name] for name in partitions if not options.type_of(name)}
        return replace(options, types=options.types | known)

    def _sample(self, log: Run) -> None:
        size = rows = 0
        for block in scan_chunks(self, log, lambda block: block, inline=True):
            if self._inference is None:
                self.options = self._fitted_options(block)
                self._layout, names = block.layout, self.options.chosen(block.layout.names, block.layout.path)
                self._inference = TypeInference(names, block.layout, self.options)
                self._column_types.types.update(dict.fromkeys(names))
            table = block.rows([])
            for piece in slice(_FIRST_LOOK_ROWS), slice(_FIRST_LOOK_ROWS, None):
                self._inference.add(self._inference.scanner().scan(table.select(piece), block.layout))
            if len(table) and not rows and block.layout.header:
                self._inference.refuse_second_header(table.place(0))
            size, rows = size + len(block.text.data), rows + len(table)
            if size >= SAMPLE_SIZE and rows:
                break
        else:
            self._is_sampled_whole = True
        self._apply_inference(log)

    def with_types(self, types: Mapping[str, str], run: Run) -> Self:
        """Cells have no types, so any can be text. A column that is plainly of another type stays as it is."""
        found, stated = self._column_types.types, self.options.types
        own = {name: each for name, each in stated.items() if each != self._partitions.types.get(name)}
        unstated = (found.keys() & types.keys()) - {*own, self.options.label} if EVERY_COLUMN not in own else set()
        fitting = {name: types[name] for name in unstated if types[name] != "int64"}
        typed = self._sampled_with({name: each for name, each in fitting.items() if each == "text"}, run)
        found = typed._column_types.types
        if numbers := {name: each for name, each in fitting.items() if found.get(name) in ("int64", "float32")}:
            typed = typed._sampled_with(numbers, run)
        # Beside missing values, pandas writes whole numbers as 3.0.
        if whole := {name: "int64" for name in unstated - fitting.keys() if found.get(name) == "float32"}:
            with suppress(DataError):
                trial = typed._sampled_with(whole, run)
                with closing(scan_batches(trial, Run(), len, inline=True)) as batches:
                    next(batches, None)
                return trial
        return typed

    def _sampled_with(self, types: Mapping[str, str], run: Run) -> Self:
        typed = copy.copy(self)
        typed.options = replace(self.options, types={**self.options.types, **types})
        typed._layout, typed._inference, typed._is_sampled_whole = None, None, False
        typed._column_types = ColumnTypes({}, {}, ".", [])
        typed._sample(run.quiet())
        return typed

    def with_full_schema(self, run: Run) -> Self:
        if self._inference is None or self._is_sampled_whole:
            return self
        full = copy.copy(self)
        full._inference = inference = copy.deepcopy(self._inference)
        for found in self._each_table(inference.scanner().scan, "checking types", run):
            inference.add(found)
        full._apply_inference(run)
        return full

    def _each_table(self, work: Callable[[Table, CsvHeader], R], phase: str, run: Run) -> Iterator[R]:
        """An extra pass over the valid rows. The others are left for the pass that converts."""
        run.progress.begin(phase, self.total_size())
        return scan_chunks(self, run.quiet(), lambda block: work(block.rows([]), block.layout))

    def _apply_inference(self, log: Run) -> None:
        if self._inference is None:
            return
        self._column_types = inferred = self._inference.column_types()
        self.schema = {name: feature_info(type_name, ()) for name, type_name in inferred.types.items() if type_name}
        if (label := self.options.label) not in self.schema or label is None:
            return
        info = self.schema.pop(label)
        if inferred.types[label] == "text":
            self._labeller = self._labeller or self._find_classes(label, log)
            inferred.notes.extend(self._labeller.notes)
            info = self._labeller.info
        self.schema |= {"label": info, "label_name": FeatureInfo("bytes", ())}

    def _find_classes(self, label: str, log: Run) -> labeller.Labeller:
        """Tables are often sorted by class, so a sample is not enough."""

        def distinct(table: Table, layout: CsvHeader) -> list[str]:
            column = Decoder(table, self._column_types, self.options).text(label, layout.names.index(label))
            return labeller.distinct(column, table.place)

        found = self._each_table(distinct, "finding classes", log)
        classes = labeller.Labeller(found, self.options.label_map, self.parts[0].path)
        for name in () if self.options.label_map else filter(marks_missing, classes.info.label_names or ()):
            classes.notes.append(f"{name!r} is a class of {label!r}; if it means no label, use {option('na', [name])}")
        return classes

    def decode(self, chunk: RowBlock, log: Log, names: Names = None) -> Batch:
        numbers = self._positions(chunk.layout, None if names is None else set(names))
        faults: list[DataError] = []
        decoder = Decoder(chunk.rows(faults), self._column_types, self.options, faults)
        columns = self._columns(decoder, numbers)
        report(faults, log)
        if faults:
            bad = [fault.place.line or 0 for fault in faults if fault.place]
            table = decoder.table.select(np.isin(decoder.table.lines, bad, invert=True))
            decoder = Decoder(table, self._column_types, self.options)
            columns = self._columns(decoder, numbers)
        table = decoder.table
        for name, column in columns.items():
            note_absent(name, len(table) - column.offsets[-1], log)
        for name, count in decoder.lost.items():
            note_lost_digits(name, count, log)
        for name, count in decoder.too_long.items():
            note_too_long(name, count, log)
        if "label" in columns:
            labeller.note_float_classes(columns["label"], self.options, log)
        log.note("{count} row(s) with nothing but delimiters were ignored", table.bare_rows)
        if chunk.is_last and len(table) > 1:
            _note_totals(table, log)
        return Batch(len(table), columns, line_locator(table.path, table.lines))

    def _positions(self, layout: CsvHeader, wanted: set[str] | None) -> dict[str, int]:
        def is_needed(name: str) -> bool:
            return wanted is None or name in wanted or name == self.options.label or self.options.requires(name)

        return {
            name: at for at, name in enumerate(layout.names) if name in self._column_types.types and is_needed(name)
        }

    def _columns(self, decoder: Decoder, numbers: dict[str, int]) -> dict[str, Column]:
        decoded, label = decoder.columns(numbers), self.options.label
        columns = {
            name: decoded[name] for name, type_name in self._column_types.types.items() if type_name and name in numbers
        }
        if label is not None and (values := columns.pop(label, None)) is not None:
            if self._labeller:
                numbered, faults = self._labeller.columns(values, decoder.table.place)
                decoder.faults += faults.values()
                columns |= numbered
            else:
                columns |= {"label": values, "label_name": decoder.text(label, numbers[label], values.present)}
        return columns


def _note_totals(table: Table, log: Log) -> None:
    first = next(filter(None, table.row(len(table) - 1)), "")
    if re.fullmatch(r"(?i)(grand )?(totals?|sum):?", first):
        log.note(f"the last row ({table.place(len(table) - 1)}) begins with {first!r}, but was kept as a record")
