"""Telling an input's format. Whatever may be a TFRecord file, however damaged, is read as one."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import takewhile

from .. import storage
from ..errors import StorageError, UsageError
from ..records.compression import SNIFF_SIZE, starts_with_record
from ..records.other_content import guess_content
from ..records.sniff import is_false_text, may_hold_records, read_head
from ..records.zstd import without_zst
from ..run import Log
from ..storage import names, system
from ..text import option
from .annotation_kind import annotated_file, annotated_folder
from .format import Format
from .json_kind import is_json_table
from .registry import RECORDS, built_in_formats, find_format, plugin_formats
from .table_folders import format_by_ending, is_bookkeeping, walk_table
from .tar_kind import is_cifar_archive, is_tar_name

_RECORDS_NAME = re.compile(r"(?i)\.tfrec(ords?)?(-\d+-of-\d+|@\d+|-?[*?][*?of-]*)?(\.(gz|gzip|z|zlib))?\Z")
_SHARD_COUNT = re.compile(r"@(\d{1,6})(?=(\.[\w.]+)?\Z)")
_MOST_FILES_OPENED = 32  # in folders, whose readers check each file themselves
_MOST_FOLDERS_LISTED = 16


def detect_format(paths: Sequence[str], given: Collection[str], log: Log) -> Format | None:
    """`given` names the options that were set. None if nothing tells, as with a pipe."""
    if given and (asked := [each for each in built_in_formats() if _requires(each, given)]):
        return asked[0]
    judge = _Judge(log, given)
    found: dict[str, tuple[Format, str]] = {}
    for path in [path for path in paths if not is_bookkeeping(os.path.basename(path))] or paths:
        for format, file in judge.input(path):
            if format is None or format.name == RECORDS:
                return format
            found.setdefault(format.name, (format, file))
    if len(found) > 1:
        (first, a), (second, b), *_ = found.values()
        cause = f"the inputs differ in format: {a} is {first.name}, but {b} is {second.name}"
        raise UsageError(cause, hint=f"read one kind at a time, or read all as one with {option('format')}")
    return next((format for format, _ in found.values()), None)


def _requires(format: Format, given: Collection[str]) -> bool:
    return any(each.required and each.name in given for each in format.options)


def _by_magic(head: bytes, formats: Sequence[Format]) -> Format | None:
    return next((each for each in formats if each.source and each.has_magic(head)), None)


def _by_name(path: str, formats: Sequence[Format]) -> Format | None:
    path = without_zst(path)
    named = [each for each in formats if each.has_name_pattern(path)] or [
        each for each in formats if each.ending_of(path)
    ]
    return next((each for each in named if each.source), None)


class _Judge:
    def __init__(self, log: Log, given: Collection[str]) -> None:
        self._log, self._given = log, given
        self._has_encoding = "encoding" in given  # UTF-16 without a byte order mark does not look like text
        self._opened = self._listed = 0
        self._listing = cache(storage.listing_if_allowed)
        self._plugins = cache(self._load_plugins)

    def input(self, spec: str) -> Iterator[tuple[Format | None, str]]:
        """The format of each file that `spec` stands for."""
        if spec == storage.STANDARD_STREAM:
            yield None, spec
        elif _RECORDS_NAME.search(spec) or names.set_of_manifest(spec):
            yield find_format(RECORDS), spec
        elif storage.is_folder(spec):
            yield from self._whole_folder(spec)
        elif storage.exists(spec):
            yield from self._file(spec)
        elif storage.is_pattern(spec) and (matches := storage.glob(spec)):
            matches = [path for path in matches if not is_bookkeeping(os.path.basename(path))] or matches
            files = [path for path in matches if not storage.is_folder(path)]
            for path in files or matches:
                yield from self._file(path) if files else self._table(path)
        elif self._has_manifest(re.sub(r"@\d+\Z", "", spec)) and not _is_arrayrecord(spec):
            yield find_format(RECORDS), spec
        elif shards := self._shards(spec):
            for path in shards:
                yield from self._file(path)
        else:  # its reader says what is missing, or knows a form such as NAME=PATH
            name = without_zst(spec)
            yield next((each for each in built_in_formats() if each.source and each.ending_of(name)), None), spec

    def _shards(self, spec: str) -> list[str]:
        """The files that there are of a set such as `name@4`, `name@4.csv` or `name.csv`."""
        folder, name = os.path.split(re.sub(_SHARD_COUNT, "", spec))
        if (listing := self._listing(folder)) is None:
            first = re.sub(_SHARD_COUNT, lambda match: f"-00000-of-{int(match[1]):05d}", spec)
            return [first] if first != spec and storage.is_within_reach(first) else []
        shards = filter(None, map(names.parse_shard, listing))
        return [system.join(folder, str(each)) for each in shards if each.stem + each.ending == name]

    def _has_manifest(self, path: str) -> bool:
        sidecars = names.manifest_path(path), names.marker_path(path)
        if (listing := self._listing(os.path.dirname(sidecars[0]))) is None:
            return any(map(storage.exists, sidecars))
        return any(os.path.basename(sidecar) in listing for sidecar in sidecars)

    def _file(self, path: str) -> Iterator[tuple[Format | None, str]]:
        if _RECORDS_NAME.search(path):
            yield find_format(RECORDS), path
        elif (head := _head(path)) is None:
            yield None, path
        elif starts_with_record(head) or (self._has_manifest(_set_of(path)) and not _is_arrayrecord(path)):
            yield find_format(RECORDS), path
        elif head or is_tar_name(path) or _is_arrayrecord(path):  # these are never empty, unless they were cut
            yield self._by_content(path, head), path

    def _by_content(self, path: str, head: bytes) -> Format | None:
        if marked := _by_magic(head, built_in_formats()):
            return marked
        if may_hold_records(path, head):
            return find_format(RECORDS)
        # Any bytes are lines to a reader of text, so it might never notice that they are no text.
        if is_false_text(path, head) and not self._has_encoding:
            return None
        named = _by_name(path, built_in_formats())
        if named and named.name == "coco" and is_json_table(path):
            return find_format("jsonl")
        if named is None or named.name == "text":
            named = self._annotated(annotated_file(path, "images" in self._given), named)
        if is_tar_name(without_zst(path)) and not is_cifar_archive(path, head):
            return find_format("webdataset")
        return named or _by_magic(head, self._plugins()) or _by_name(path, self._plugins())

    def _annotated(self, name: str | None, plain: Format | None) -> Format | None:
        """An option that only the plain format has shows that the annotations are not wanted."""
        if not name:
            return plain
        format = find_format(name)
        others = {each.name for each in plain.options_for("read")} if plain else set()
        return format if others.difference(each.name for each in format.options).isdisjoint(self._given) else plain

    def _load_plugins(self) -> list[Format]:
        formats, broken = plugin_formats()
        for error in broken.values():
            self._log.warn(error.headline, error.headline not in self._log.warnings)
        return formats

    def _whole_folder(self, folder: str) -> Iterable[tuple[Format | None, str]]:
        format = self._folder(folder)
        if format is None or format.name == "images":
            format = self._annotated(annotated_folder(folder, self._listing), format)
        return [(format, folder)] if format else self._table(folder) or [(None, folder)]

    def _table(self, folder: str) -> list[tuple[Format, str]]:
        """The table's format and a file of it. Nothing if any file may be something else, such as a damaged shard."""
        if any(name.endswith(".json") for name in self._listing(system.join(folder, names.META_FOLDER)) or ()):
            return []
        found: dict[str, str] = {}
        for number, path in enumerate(walk_table(folder, [])):
            name = format_by_ending(path)
            if _RECORDS_NAME.search(path):
                return []
            if number < _MOST_FILES_OPENED or not (name or "parquet" in found):
                if not (head := _head(path)):
                    continue
                name = "parquet" if head.startswith(b"PAR1") else name
                is_known = name or names.is_sidecar_name(path) or guess_content(head[:SNIFF_SIZE])
                is_false = is_false_text(path, head) and not self._has_encoding
                if not is_known or is_false or may_hold_records(path, head):
                    return []
                if path.endswith(".json") and name not in found and not is_json_table(path):
                    continue
            if name:
                found.setdefault(name, path)
        # Notes and summaries often lie beside a table, and its reader counts them.
        ranked = (["parquet"], ["csv", "jsonl"], ["text"])
        best = next((kinds for kinds in ranked if not found.keys().isdisjoint(kinds)), [])
        return [(find_format(name), found[name]) for name in best if name in found]

    def _folder(self, folder: str) -> Format | None:
        self._listed += 1
        listing = storage.list_folder(folder)
        files = [name for name, is_folder in listing.items() if not is_folder and name[0] != "."]
        others = [name for name in files if not is_tar_name(name) and not _is_arrayrecord(name)]
        shards = filter(names.parse_shard, others)
        if any(map(_RECORDS_NAME.search, files)) or not all(map(format_by_ending, shards)):
            return find_format(RECORDS)
        if names.META_FOLDER in listing and any(self._has_manifest(system.join(folder, name)) for name in others):
            return find_format(RECORDS)
        readers = [each for each in built_in_formats() if each.reads_folders]
        claims = {name: _by_name(name, readers) for name in files}
        tars = list(filter(is_tar_name, files))
        if tars and not is_cifar_archive(tars[0], _head(system.join(folder, tars[0])) or b""):
            claims |= dict.fromkeys(tars, find_format("webdataset"))
        # Those that nothing claims come first: one of them may be a shard.
        for name in sorted(files, key=lambda name: claims[name] is not None)[: _MOST_FILES_OPENED - self._opened]:
            self._opened += 1
            head = _head(path := system.join(folder, name)) or b""
            is_unknown = not claims[name] and not names.is_sidecar_name(name) and not guess_content(head[:SNIFF_SIZE])
            if may_hold_records(path, head):
                return find_format(RECORDS)
            if (head and is_unknown) or is_false_text(path, head):
                return None
        if claimed := [each for each in readers if each in claims.values()]:
            return claimed[0]
        inner = [name for name, is_folder in listing.items() if is_folder and not names.is_sidecar_name(name)]
        # Pascal VOC has folders of images beside this one.
        return self._subfolders(folder, [name for name in inner if name.lower() == "annotations"], inner)

    def _subfolders(self, folder: str, *groups: list[str]) -> Format | None:
        """By the first group that tells anything. Its folders must agree, or the reader would see only some."""
        for group in groups:
            listed = takewhile(lambda _: self._listed < _MOST_FOLDERS_LISTED, group)
            formats = filter(None, (self._folder(system.join(folder, name)) for name in listed))
            if found := {each.name: each for each in formats}:
                return found.popitem()[1] if len(found) == 1 else None
        return None


def _is_arrayrecord(path: str) -> bool:
    """By name. It is the one other format that has manifests."""
    return find_format("arrayrecord").has_name_pattern(path)


def _head(path: str) -> bytes | None:
    """None for a pipe, whose name is no proof, and whose first bytes a look would take away."""
    try:
        return None if storage.size_of(path) is None else read_head(path)
    except StorageError:  # the reader reports it, and its policy may be to go on
        return b""


def _set_of(path: str) -> str:
    shard = names.parse_shard(path)
    return shard.stem if shard and not shard.ending else path
