"""Numbering the classes of a text column, by the same rules as for images."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from ...errors import DataError, Locator
from ...example.columns import Column
from ...example.schema import FeatureInfo
from ...example.stats import first_not_utf8
from ...run import Log, Run
from ...text import option
from ..csv.cells import Cells
from ..images.labels import LabelMap, number_classes, unknown_class
from .arrow_buffers import flags_of, numbers_of
from .column_options import ColumnOptions

# More than this is a sign that the column is not a label.
MAX_CLASSES = 100_000


def distinct(column: Column, place: Locator) -> list[str]:
    if (item := first_not_utf8(column)) is not None:
        raise DataError("the label is not UTF-8 text", place(column.row_of_item(item)))
    return list(pc.unique(Cells(column.values, column.item_offsets).arrow()).to_pylist())


class Labeller:
    def __init__(self, found: Iterable[list[str]], label_map: LabelMap | None, path: str) -> None:
        labels: set[str] = set()
        for some in found:
            labels.update(some)
            if len(labels) > MAX_CLASSES and label_map is None:
                cause = f"the label has more than {MAX_CLASSES:,} different values"
                raise DataError(cause, path, f"check {option('label')}, or list the classes with {option('label_map')}")
        log = Run()
        classes = number_classes(labels, label_map, 0, path, log)
        self.notes = log.summary()
        self.info = FeatureInfo("int64", (), label_names=classes.label_names)
        self._label_map = label_map
        self._spellings = Cells.of(list(classes.numbers))
        self._numbers = np.array(list(classes.numbers.values()), np.int64)
        self._names = Cells.of([classes.names[number] for number in classes.numbers.values()])

    def columns(self, written: Column, place: Locator) -> tuple[dict[str, Column], dict[int, DataError]]:
        """`label` and `label_name`, and by row a fault for each unknown class. Those rows' values are arbitrary."""
        cells = Cells(written.values, written.item_offsets)
        found = pc.index_in(cells.arrow(), value_set=self._spellings.arrow())
        is_unknown, faults = flags_of(found.is_null()), {}
        for item in np.flatnonzero(is_unknown).tolist():
            row = written.row_of_item(item)
            faults[row] = unknown_class(cells.text(item), place(row), self._label_map)
        if not len(self._numbers):
            return {}, faults
        indexes = np.where(is_unknown, 0, numbers_of(found, np.int32))
        names = self._names.take(indexes)
        return {
            "label": Column("int64", self._numbers[indexes], written.offsets, written.present),
            "label_name": replace(written, values=names.data, item_offsets=names.offsets),
        }, faults


def note_float_classes(label: Column, options: ColumnOptions, log: Log) -> None:
    """Beside missing values, pandas writes whole numbers as 3.0."""
    if not (name := options.label) or options.type_of(name) or label.kind != "float":
        return
    if len(label.values) and (label.values == np.rint(label.values)).all():
        log.note(f"the label is stored as floats, such as 1.0; for class ids, use {option('type', {name: 'int64'})}")
