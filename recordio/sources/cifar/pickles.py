"""CIFAR's Python edition, unpickled so that it can build arrays and call nothing else."""

from __future__ import annotations

import pickle
from typing import IO, Any

import numpy as np

from ...errors import DataError, Place, RecordIOError
from ...example.columns import Array

PICTURE_SIZE = 3072

# Taken from an array's own recipes, since NumPy has moved these functions between modules.
_RECONSTRUCT, _FROM_BUFFER = (np.zeros(1).__reduce_ex__(protocol)[0] for protocol in (2, 5))
_ALLOWED: dict[tuple[str, str], Any] = {
    ("numpy", "ndarray"): np.ndarray,
    ("numpy", "dtype"): np.dtype,
    **{(f"numpy.{core}.multiarray", "_reconstruct"): _RECONSTRUCT for core in ("core", "_core")},
    **{(f"numpy.{core}.numeric", "_frombuffer"): _FROM_BUFFER for core in ("core", "_core")},
    # How Python 3 writes bytes in protocol 2.
    ("_codecs", "encode"): lambda text, _codec: str.encode(text, "latin-1"),
}


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in _ALLOWED:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, and only NumPy arrays are allowed")
        return _ALLOWED[module, name]


def load_dict(file: IO[bytes], path: str) -> dict[str, Any]:
    try:
        loaded = _ArrayUnpickler(file, encoding="bytes").load()
        return {as_text(key): value for key, value in loaded.items()}
    except RecordIOError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise DataError(f"not a CIFAR pickle: {error}", path) from None


def as_text(value: object) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def label_array(batch: dict[str, Any], key: str, rows: int, path: str) -> Array:
    if key not in batch:
        raise DataError(f"the pickle has no {key!r}", path, "check --variant")
    labels = np.array(batch[key], object)
    if labels.shape != (rows,) or not all(type(label) is int and abs(label) < 2**63 for label in labels):
        raise DataError(f"{key!r} is not one integer for each of the {rows:,} pictures", path)
    return labels.astype(np.int64)


def picture_array(batch: dict[str, Any], path: str) -> Array:
    """One row of planar pixels for each picture."""
    data = batch.get("data")
    if not isinstance(data, np.ndarray) or data.ndim == 0:
        raise DataError("the pickle has no 'data' array", path)
    if data.dtype == np.uint8 and data.shape[1:] == (PICTURE_SIZE,):
        return np.ascontiguousarray(data)
    # Repackers also store arrays of arrays, or of Python integers.
    rows = np.empty((len(data), PICTURE_SIZE), np.uint8)
    for number, picture in enumerate(data):
        try:
            if np.shape(picture) not in ((PICTURE_SIZE,), (1, PICTURE_SIZE)):
                raise ValueError(f"its shape is {np.shape(picture)}")
            rows[number] = np.frombuffer(bytes(np.ravel(picture).tolist()), np.uint8)
        except (TypeError, ValueError) as error:
            raise DataError(f"the picture is not a row of 3,072 bytes: {error}", Place(path, record=number)) from None
    return rows
