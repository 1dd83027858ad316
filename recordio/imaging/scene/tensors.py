"""The numbers in a serialized TensorProto."""

from __future__ import annotations

from typing import Any

import numpy as np
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from ...example.columns import Array

_DTYPE, _SHAPE, _CONTENT = 1, 2, 4
_REAL_DTYPES = {1: "<f4", 2: "<f8", 3: "<i4", 4: "u1", 5: "<i2", 6: "i1", 9: "<i8", 10: "?", 17: "<u2", 19: "<f2"}


def tensor_array(data: bytes) -> Array | None:
    """What `tf.io.serialize_tensor` was given; None if `data` is anything else."""
    if not data.startswith(b"\x08"):
        return None
    try:
        fields = dict(_fields(data))
        shape = [dict(_fields(dimension)).get(1, 0) for _, dimension in _fields(fields[_SHAPE])]
        return np.frombuffer(fields[_CONTENT], _REAL_DTYPES[fields[_DTYPE]]).reshape(shape)
    except (DecodeError, KeyError, TypeError, ValueError):
        return None


def _fields(message: bytes) -> list[tuple[int, Any]]:
    fields: Any = UnknownFieldSet(Empty.FromString(message))
    return [(field.field_number, field.data) for field in fields]
