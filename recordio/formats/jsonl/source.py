"""JSON Lines as records: plain objects, or what `cat` prints."""

from __future__ import annotations

import copy
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import Self

import numpy as np

from ...core.json_kind import ARRAY_OF_OBJECTS
from ...core.scan import scan_chunks
from ...core.source import Names, SchemaChanged, Source
from ...core.spool import InputFile, rereadable
from ...errors import DataError
from ...example.coerce.numbers import note_float_losses
from ...example.coerce.types import feature_info
from ...example.columns import Batch
from ...example.schema import FeatureInfo
from ...example.values import serialize_record
from ...records.framing import Frames
from ...records.inputs import Paths
from ...run import Log, Run
from ...text import option
from ..common.column_edits import ColumnEdits
from ..common.column_options import EVERY_COLUMN, ColumnOptions
from ..common.lines import SAMPLE_SIZE, LineReader, Lines, check_is_text
from ..common.table_files import TableFiles
from ..common.tables import as_names, check_names, note_absent, note_filled
from ..images.entries import path_of
from ..images.labels import LabelMap
from .array import array_items
from .key_types import KeyTypes
from .parser import LineParser, ParsedLine
from .printed import record_of
from .uniform import UniformLines
from .values import EMPTY, NULL

# Records with more keys than this between them are sparse by design, and no absence is worth a note.
_DENSE_KEYS = 200


class JsonlSource(Source[InputFile, Lines]):
    """Keys and types come from the first lines. A later line that adds to them raises SchemaChanged."""

    def __init__(
        self,
        paths: Paths,
        log: Run,
        *,
        features: Iterable[str] | None = None,
        type: Mapping[str, object] | None = None,
        default: Mapping[str, object] | None = None,
        label: str | None = None,
        label_map: LabelMap | None = None,
        encoding: str | None = None,
    ) -> None:
        wanted, options = as_names(features), ColumnOptions.of(type, default, label, label_map)
        self._reader = LineReader(encoding, lone_cr=True)
        files = TableFiles(paths, "jsonl", log)
        self.parts, self.folders, self._partitions = rereadable(files.parts), files.folders, files.partitions
        self._edits: ColumnEdits | None = None
        path = self.parts[0].path
        if EVERY_COLUMN in {*options.types, *options.defaults} and EVERY_COLUMN in self._first_keys(log):
            options = replace(options, wildcard=None)
        self._start(wanted, options, log)
        named = {*(wanted or ()), *options.named_columns}
        if not named <= self._known_keys().keys() and not self._is_read_whole:
            self._read_key_types(log)  # the key may first appear further on
        if not named <= self._known_keys().keys():
            known = self._known_keys() | self._first_keys(log)
            spelled = wanted and check_names("features", wanted, known, path)
            self._start(spelled, options := options.spelled_as(known, path), log, math.inf)
            check_names("features", spelled or (), self._known_keys(), path)
            check_names("type", filter(options.types.__contains__, options.named_columns), self._known_keys(), path)
        self._adopt_key_types(log)
        files.note_unstored(self._key_types.seen, log)
        if self._edits:
            self._edits.note_classes(log)

    def _start(self, wanted: list[str] | None, options: ColumnOptions, run: Run, size: float | None = None) -> None:
        self._options = options
        other_type = options.types.get(options.wildcard) if options.wildcard else None
        self._parser = LineParser(options.types, options.with_label(wanted), self._partitions, other_type)
        self._key_types = KeyTypes()
        self._is_read_whole = False
        # Tables are often sorted by class, so a sample is not enough for a label.
        self._read_key_types(run, size or (SAMPLE_SIZE if options.label is None else math.inf))

    def dependencies(self) -> list[str]:
        return [*super().dependencies(), *filter(None, [path_of(self._options.label_map)])]

    def _known_keys(self) -> dict[str, None]:
        names = [*self._key_types.seen, *sorted(self._key_types.list_names)]
        outer = [name[:at] for name in self._key_types.seen for at, mark in enumerate(name) if mark == "/"]
        return dict.fromkeys(names + outer)

    def _first_keys(self, run: Run) -> dict[str, None]:
        """The keys of the first lines, wanted or not."""
        everything, lenient = copy.copy(self), run.quiet().lenient()
        everything._start(None, ColumnOptions({}, {}, None, None), lenient)
        return everything._known_keys()

    def chunks(self, parts: Sequence[InputFile], log: Log) -> Iterator[Lines]:
        for file in parts:
            with closing(self._reader.pieces(file, log)) as pieces:
                head = next(pieces, b"")
                if ARRAY_OF_OBJECTS.match(head[:4096].decode("utf-8-sig", "replace")):
                    yield from array_items(chain([head], pieces), file.path)
                    continue
                for text in self._reader.lines(chain([head], pieces), file.path):
                    if text.first == 1:
                        check_is_text(text)
                    yield text

    def _count(self, text: Lines, log: Log) -> KeyTypes:
        uniform = UniformLines.of(text, self._parser)
        return uniform.key_types() if uniform else KeyTypes.of(self._parser.parse_all(text, log), text)

    def with_types(self, types: Mapping[str, str], run: Run) -> Self:
        """JSON has one kind of number, and a folder's name no type at all."""
        parser, typed = self._parser, copy.copy(self)
        numbers = {name for name, each in self._types.items() if each in ("int64", "float32")}
        numbers = {name for name in numbers if name != self._options.label and not self._options.type_of(name)}
        chosen = {
            name: types[name]
            for name in numbers & types.keys()
            if not self._key_types.is_flag(name) and (name in self._partitions.types or "float" in types[name])
        }
        options = replace(self._options, types=chosen | parser.types)
        typed._start(None if parser.wanted is None else sorted(parser.wanted), options, run)
        typed._adopt_key_types(run)
        return typed

    def with_full_schema(self, run: Run) -> Self:
        if self._is_read_whole:
            return self
        full = copy.copy(self)
        full._key_types = copy.deepcopy(self._key_types)
        full._read_key_types(run)
        full._adopt_key_types(run)
        return full

    def _read_key_types(self, run: Run, size: float = math.inf) -> None:
        run.progress.begin("checking types", self.total_size())
        quiet = run.quiet()
        # Parsing holds the GIL, so threads would gain nothing.
        for text in scan_chunks(self, quiet, lambda text: text, inline=True):
            self._key_types.add(self._count(text, quiet))
            if (size := size - len(text.data)) <= 0:
                return
        self._is_read_whole = True

    def _adopt_key_types(self, run: Run) -> None:
        key_types = self._key_types
        self._types = {name: key_types.type_of(name) for name in key_types.seen}
        self.schema = {name: feature_info(type_name, None) for name, type_name in self._types.items() if type_name}
        self.schema |= dict.fromkeys(filter(key_types.is_flag, self.schema), FeatureInfo("int64", logical="bool"))

        def each_chunk(work: Callable[[Frames | Batch], list[str]]) -> Iterator[list[str]]:
            run.progress.begin("finding classes", self.total_size())
            return scan_chunks(self, run.quiet(), lambda chunk: work(self._unedited(chunk, Log())), inline=True)

        self._edits = ColumnEdits(self._options, self.schema, self._types, self.parts[0].path, each_chunk)
        self.schema = self._edits.schema

    def decode(self, chunk: Lines, log: Log, names: Names = None) -> Frames | Batch:
        records = self._unedited(chunk, log)
        return self._edits.apply(records, log) if self._edits else records

    def _unedited(self, chunk: Lines, log: Log) -> Frames | Batch:
        uniform = UniformLines.of(chunk, self._parser)
        if uniform and not self._key_types.first_conflict(uniform.key_types()):
            types = {name: self._types.get(name) or values.type_name for name, values in uniform.features.items()}
            if all(_can_widen(values.type_name, types[name]) for name, values in uniform.features.items()):
                return self._uniform_batch(uniform, types, chunk, log)
        return self._any_frames(chunk, log)

    def _uniform_batch(self, uniform: UniformLines, types: dict[str, str], text: Lines, log: Log) -> Batch:
        columns = {name: values.column(types[name]) for name, values in uniform.features.items()}
        for name, values in uniform.features.items():
            if types[name] == "float32":
                note_float_losses(name, values.items, log)
        self._note({name: int(column.present.sum()) for name, column in columns.items()}, len(uniform.lines), log)
        return Batch(len(uniform.lines), columns, text.locator(uniform.lines))

    def _any_frames(self, chunk: Lines, log: Log) -> Frames:
        records = self._parser.parse_all(chunk, log)
        if first_conflict := self._key_types.first_conflict(KeyTypes.of(records, chunk)):
            raise SchemaChanged(*first_conflict, f"state the key's type with {option('type')}")
        if self._key_types.plain_since:
            records = [record for record in records if self._conform(record, chunk, log)]
        floats: defaultdict[tuple[str, str], list[float]] = defaultdict(list)
        for record in records:
            for name, gaps in record.gaps.items():
                note_filled(name, record.features[name][0], len(gaps), log)
            for name, (type_name, values) in record.features.items():
                if type_name in ("float32", "float64"):
                    floats[name, type_name] += values
        for (name, type_name), values in floats.items():
            note_float_losses(name, values, log, type_name)
        self._note(Counter(chain.from_iterable(record.features for record in records)), len(records), log)
        lines = np.array([record.line for record in records])
        return Frames.from_payloads(map(_payload, records), chunk.locator(lines))

    def _conform(self, record: ParsedLine, text: Lines, log: Log) -> bool:
        """Gives each feature its key's type, and drops nulls. False for a record that can't be made to fit."""
        for name, (found, values) in list(record.features.items()):
            wanted = self._types.get(name)
            if found == wanted:
                continue
            if found == NULL or wanted is None:
                del record.features[name]
            elif found == EMPTY or _can_widen(found, wanted):
                for at in record.gaps.get(name, ()):
                    values[at] = math.nan
                record.features[name] = wanted, values
            else:
                cause = f"{name!r} is {found} here, but {wanted} at {self._key_types.seen[name][wanted]}"
                hint = f"choose one type, as in {option('type', {name: 'text'})}"
                log.fault(DataError(cause, text.place(record.line), hint))
                return False
        return True

    def _note(self, counts: Mapping[str, int], rows: int, log: Log) -> None:
        """`counts` has the number of records with each feature."""
        for name in counts:
            if not self._types.get(name) and len(types := self._key_types.types_of(name)) > 1:
                remedy = f"to give it one type, use {option('type', {name: 'text' if 'text' in types else 'float32'})}"
                log.note(f"{name!r} is {' or '.join(types)} from one record to another, as in the input; {remedy}")
        if self._key_types.plain_since and len(self.schema) <= _DENSE_KEYS:
            for name in (name for name, type_name in self._types.items() if type_name):
                if self._options.default_of(name) is None:
                    note_absent(name, rows - counts.get(name, 0), log)


def _can_widen(found: str, wanted: str) -> bool:
    return found == wanted or (found, wanted) == ("int64", "float32")


def _payload(line: ParsedLine) -> bytes:
    return serialize_record(record_of(line)) if line.payload is None else line.payload
