"""Setting records' labels from a CSV file, whose rows name the records by a key feature."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from ...core.scan import scan_batches
from ...errors import DataError, UsageError
from ...example.columns import Array, Batch, Column
from ...example.revising import Revision, revised, with_rows, with_values
from ...example.schema import FeatureInfo, Schema
from ...formats.images.entries import Entry, stored_text
from ...formats.images.label_table import read_labels
from ...formats.images.labels import Classes, number_classes
from ...guess.names import FILE_NAMES
from ...records.framing import Frames
from ...run import Log
from ...text import listed, option
from .class_table import WHOLE, KnownClasses, known_classes, label_names, text_of
from .classes import REPEATS
from .preview import LabelFeatures, Preview


@dataclass(frozen=True)
class LabelChange:
    key: str
    labels: LabelFeatures
    by_key: dict[str, int]
    classes: KnownClasses
    is_single: bool  # whether no record keeps a list of labels
    dependencies: Sequence[str]

    calls_user_code = False
    drops_records = False

    def edit_schema(self, schema: Schema) -> Schema:
        edited = dict(schema)
        for name, new in zip(self.labels, (FeatureInfo("int64"), FeatureInfo("bytes")), strict=True):
            if name and (schema or self.classes.is_complete):
                old = schema.get(name, new).shape
                edited[name] = replace(new, shape=old if old in ((), (1,)) else () if self.is_single else None)
        if self.labels.ids and self.classes.is_complete:
            edited[self.labels.ids] = replace(edited[self.labels.ids], label_names=label_names(self.classes))
        return edited

    def apply(self, frames: Frames, log: Log) -> Frames:
        return revised(frames, self._revise, log)

    def _revise(self, revision: Revision) -> None:
        keys = _keys(revision.columns.get(self.key), len(revision.touched))
        rows = np.array([key in self.by_key for key in keys], np.bool_)
        path = self.dependencies[0]
        revision.log.note(f"{{count}} record(s) have no row in {path}, and were left as they are", int((~rows).sum()))
        ids = [self.by_key[key] for key in keys if key in self.by_key]
        is_changed = np.zeros(len(rows), np.bool_)
        if self.labels.ids:
            is_changed |= _set(revision, self.labels.ids, rows, Column.of_numbers(np.array(ids, np.int64)))
        if self.labels.text:
            names = [stored_text(self.classes.names.get(number, str(number))) for number in ids]
            is_changed |= _set(revision, self.labels.text, rows, Column.of_bytes(names))
        revision.log.note(f"{{count}} record(s) got a new label from {path}", int(is_changed.sum()))
        if is_changed.any() and (repeats := REPEATS.get(self.labels.name)):
            self._follow(revision, repeats, is_changed)

    def _follow(self, revision: Revision, repeats: LabelFeatures, rows: Array) -> None:
        ids = revision.columns[self.labels.name]
        new = ids.values[ids.offsets[:-1][rows]]
        for name in filter(None, repeats):
            if (column := revision.columns.get(name)) and column.kind in ("int64", "bytes"):
                numbers = np.repeat(new, column.lengths[rows]).tolist()
                texts = [stored_text(self.classes.names.get(number, str(number))) for number in numbers]
                values = column.items().copy()
                values[np.repeat(rows, column.lengths)] = numbers if column.kind == "int64" else np.array(texts, object)
                revision.set(name, with_values(column, values), rows)


def _set(revision: Revision, name: str, rows: Array, new: Column) -> Array:
    """Gives each of the `rows` one value of `new`, and returns those that had another."""
    old = revision.columns.get(name)
    is_changed = rows.copy()
    if old and old.kind == new.kind:
        single = rows & (old.lengths == 1)
        is_changed[single] = old.items()[old.offsets[:-1][single]] != new.items()[single[rows]]
    elif old and old.kind:
        for row in np.flatnonzero(old.present).tolist():
            revision.fault(row, f"feature {name!r} is {new.kind} in the first records, but not in this one")
    revision.set(name, with_rows(old if old and old.kind == new.kind else None, rows, new), is_changed)
    return is_changed


def _keys(column: Column | None, rows: int) -> list[str | None]:
    keys = np.full(rows, None, object)
    if column and column.kind in ("int64", "bytes"):
        single = column.lengths == 1
        values = column.items()[column.offsets[:-1][single]].tolist()
        keys[single] = list(map(text_of if column.kind == "bytes" else str, values))
    found: list[str | None] = keys.tolist()
    return found


def label_change(preview: Preview, path: str, column: str | None, key: str | None, label: str | None) -> LabelChange:
    key = _key_feature(preview, key)
    labels = _label_features(preview, label)
    if key in labels:
        raise UsageError(f"{key!r} can't be both the key and the label")

    def keys_of(batch: Batch) -> list[str | None]:
        return _keys(batch.columns.get(key), len(batch))

    with closing(scan_batches(preview.source, preview.run.quiet(), keys_of, names=[key])) as results:
        keys = dict.fromkeys(each for some in results for each in some)
    entries = [Entry("", each) for each in keys if each is not None]
    read_labels(entries, path, column, preview.run, key)
    written = {entry.name: entry.label for entry in entries if entry.label is not None}
    is_new, is_whole_set = labels.name not in preview.schema, len(written) == len(keys)
    known = KnownClasses({}, True) if is_new else known_classes(preview, labels)
    known = known._replace(first=int(labels.ids == "image/class/label") if is_new else known.first)
    classes, numbers = _numbered(set(written.values()), known, labels, is_new or is_whole_set, path, preview.run)
    by_key = {each: numbers[spelling] for each, spelling in written.items()}
    return LabelChange(key, labels, by_key, classes, is_new or is_whole_set, [path])


def _key_feature(preview: Preview, key: str | None) -> str:
    key = key or next((name for name in FILE_NAMES if name in preview.schema), None)
    if key is None:
        raise UsageError(f"{option('labels_csv')} needs {option('key')}, the feature by which its rows name records")
    if (info := preview.require(key, "key")).kind == "float" or info.dtype or info.encoding:
        raise UsageError(f"{option('key')}: a key is a whole number or text, and {key!r} is neither")
    return key


def _label_features(preview: Preview, chosen: str | None) -> LabelFeatures:
    if chosen and chosen not in preview.schema:
        preview.run.note(f"the records have no feature {chosen!r}, so it was added")
        return LabelFeatures(chosen, f"{chosen}_name")
    found = preview.labels(chosen)
    if found and not preview.boxes_labelled_by(found.name):
        return found
    if chosen or (found and "image/encoded" not in preview.schema):
        cause = f"{option('labels_csv')} labels whole records, but {found and found.name!r} labels boxes"
        raise UsageError(cause, hint=f"name another feature with {option('label')}")
    if "image/encoded" not in preview.schema:
        return LabelFeatures("label", "label_name")
    if "image/class/label" in preview.schema:
        return preview.labels("image/class/label") or LabelFeatures("image/class/label", None)
    return LabelFeatures("image/class/label", "image/class/text")


def _numbered(
    spellings: set[str], known: KnownClasses, labels: LabelFeatures, may_start_afresh: bool, path: str, log: Log
) -> tuple[KnownClasses, dict[str, int]]:
    """The classes, and the id for each label as the file spells it. Old classes keep their ids."""
    if not labels.ids:  # these ids are never stored
        names = dict(enumerate(sorted(spellings | known.without_id)))
        return KnownClasses(names, False), {name: number for number, name in names.items()}
    ids = {name: each[0] for name, each in Classes({}, known.names).ids_by_name().items()}
    others = sorted(spellings - ids.keys())
    own = number_classes(others, None, known.first, path, log.quiet())
    if others and all(WHOLE.fullmatch(re.sub(r"\A\+|\.0*\Z", "", each)) for each in others):
        if known.are_numbers:
            names = known.names | {number: str(number) for number in own.numbers.values()}
            return known._replace(names=names), ids | own.numbers
        if unknown := [name for name, number in own.numbers.items() if number >= 0 and number not in known.names]:
            raise DataError(f"the label {unknown[0]} is neither the name nor the id of a class of {labels.ids!r}", path)
        return known, ids | own.numbers
    if may_start_afresh and spellings.isdisjoint(ids):
        own = number_classes(others, None, known.first, path, log)
        return KnownClasses(own.names, True, known.first), own.numbers
    if others and known.are_numbers:
        hint = f"write the labels as numbers, or first name the classes with {option('label_map')}"
        raise DataError(f"the label {others[0]!r} is a name, but the classes of {labels.ids!r} have none", path, hint)
    new = {name: number for number, name in enumerate(others, max(known.names, default=0) + 1)}
    log.note(f"{path} adds classes, which get the next ids: {listed(list(map(repr, others)))}", bool(others))
    return known._replace(names=known.names | {number: name for name, number in new.items()}), ids | new
