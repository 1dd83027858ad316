"""Numbering the classes of a text column."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable

import numpy as np
import pyarrow.compute as pc

from ...errors import DataError
from ...example.columns import Column
from ...records import storage
from ..arrow_buffers import flags_of, numbers_of
from ..stored_types import shown
from .cells import Cells
from .table import Table

# More than this is a sign that the column is no label.
MAX_CLASSES = 100_000


def distinct(column: Column) -> list[str]:
    return list(pc.unique(Cells(column.values, column.item_offsets).arrow()).to_pylist())


def sorted_classes(found: Iterable[list[str]], name: str) -> list[str]:
    classes: set[str] = set()
    for names in found:
        classes.update(names)
        if len(classes) > MAX_CLASSES:
            cause = f"{name!r} has more than {MAX_CLASSES:,} different values, which is too many for a label"
            raise DataError(cause, hint="check --label, or list the classes with --label-map")
    return sorted(classes)


def lookalike_notes(classes: Iterable[str]) -> list[str]:
    """Two spellings of one class would become two labels."""
    seen: dict[str, str] = {}
    for name in classes:
        other = seen.setdefault(unicodedata.normalize("NFKC", name).casefold().strip().rstrip("."), name)
        if other != name:
            return [f"the classes {shown(other)} and {shown(name)} are spelled almost alike, but have different labels"]
    return []


def label_column(names: Column, classes: Cells, table: Table, faults: list[DataError]) -> Column:
    cells = Cells(names.values, names.item_offsets)
    ids = pc.index_in(cells.arrow(), value_set=classes.arrow())
    for item in np.flatnonzero(flags_of(ids.is_null())).tolist():
        cause = f"the class {shown(cells.text(item))} is not in the label map"
        faults.append(DataError(cause, table.place(names.row_of_item(item)), "add it to the --label-map file"))
    return Column("int64", numbers_of(ids, np.int32).astype(np.int64), names.offsets, names.present)


def read_label_map(path: str) -> list[str]:
    return storage.read_bytes(path).decode("utf-8-sig").split("\n")
