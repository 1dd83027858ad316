"""A change that turns TFDS's packed arrays into plain typed arrays, which every format's writer knows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..errors import DataError
from ..example.columns import Batch, Column
from ..example.recoding import recoded
from ..example.schema import Schema
from ..guess.packed import unpack
from ..records.framing import Frames
from ..run import Log


class Unpacking:
    """16-bit images stay PNG files, which any program reads rightly."""

    calls_user_code = False
    drops_records = False
    dependencies = ()

    def __init__(self, schema: Schema, names: Sequence[str] | None) -> None:
        self.packed = {
            name: info
            for name, info in schema.items()
            if info.is_packed and (not info.is_image or info.dtype == "float32") and (not names or name in names)
        }

    def edit_schema(self, schema: Schema) -> Schema:
        return {name: replace(info, encoding=None) if name in self.packed else info for name, info in schema.items()}

    def apply(self, frames: Frames, log: Log) -> Frames:
        return recoded(frames, self.packed, self._recode, log)

    def _recode(self, batch: Batch, first: int) -> tuple[dict[str, Column], dict[int, DataError]]:
        columns, faults = {}, {}
        for name, column in batch.columns.items():
            if column.kind != "bytes":
                continue
            arrays: list[bytes | None] = [None] * len(batch)
            for row in np.flatnonzero(column.present).tolist():
                try:
                    array = unpack(column.row(row) or [], self.packed[name])
                    arrays[row] = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
                except DataError as error:
                    faults[row] = DataError(f"feature {name!r}: {error.cause}", batch.place(row))
            columns[name] = Column.of_bytes(arrays)
        return columns, faults
