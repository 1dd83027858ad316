"""Protobuf messages whose type is not known: serialized tensors, and the field tree of any other."""

from __future__ import annotations

import struct
from collections import defaultdict
from typing import Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from ..._kernel.texts import as_text

MAX_DEPTH = 8
MAX_FIELDS = 200

_VARINT, _FIXED64, _DELIMITED, _GROUP, _FIXED32 = 0, 1, 2, 3, 5
_PREVIEW_SIZE = 60
_TENSOR_DTYPES = {
    1: "float32",
    2: "float64",
    3: "int32",
    4: "uint8",
    5: "int16",
    6: "int8",
    7: "string",
    8: "complex64",
    9: "int64",
    10: "bool",
    14: "bfloat16",
    17: "uint16",
    18: "complex128",
    19: "float16",
    22: "uint32",
    23: "uint64",
}
_TENSOR_FIELDS = range(1, 19)
_EVENT_FIELDS = (
    *("wall_time", "step", "file_version", "graph_def", "summary", "log_message", "session_log"),
    *("tagged_run_metadata", "meta_graph_def", "source_metadata"),
)


def is_text(data: bytes) -> bool:
    return as_text(data) is not None


def preview(data: bytes) -> str:
    """The start of text, or of other bytes with escapes."""
    text = data.decode() if is_text(data) else repr(data[: _PREVIEW_SIZE + 1])[2:-1]
    return text if len(text) <= _PREVIEW_SIZE else text[:_PREVIEW_SIZE] + "…"


def _fields(data: bytes) -> list[tuple[int, int, Any]] | None:
    """Each field's number, wire type and value; None if this is no message."""
    try:
        unknown: Any = UnknownFieldSet(Empty.FromString(data))
    except DecodeError:
        return None
    fields = [(each.field_number, each.wire_type, each.data) for each in unknown]
    # Groups have long been out of use, so one is a sign of bytes that parse by chance.
    return None if any(wire_type == _GROUP for _, wire_type, _ in fields) else fields


def tensor_type(data: bytes) -> tuple[str, tuple[int, ...]] | None:
    """The dtype and shape of what `tf.io.serialize_tensor` made."""
    match _fields(data):
        case [(1, 0, dtype), (2, 2, shape), *rest] if dtype in _TENSOR_DTYPES:
            dimensions = _fields(shape)
        case _:
            return None
    if dimensions is None or not all(number in _TENSOR_FIELDS for number, _, _ in rest):
        return None
    sides = []
    for number, wire_type, dimension in dimensions:
        match _fields(dimension) if (number, wire_type) == (2, _DELIMITED) else None:
            case [(1, 0, side)]:
                sides.append(side)
            case []:
                sides.append(0)
            case _:
                return None
    return _TENSOR_DTYPES[dtype], tuple(sides)


def describe_payloads(payloads: list[bytes]) -> dict[str, Any]:
    """What these payloads are, with one tree for the fields of all that are messages."""
    by_content: defaultdict[str, list[bytes]] = defaultdict(list)
    for payload in payloads:
        by_content[_content([payload]) if payload else "message"].append(payload)
    fields = _Tree().branches(by_content.get("message", []), depth=1)
    is_event_file = any(each["number"] == 3 and str(each.get("example")).startswith("brain.Event:") for each in fields)
    for each in fields:
        if is_event_file and each["number"] <= len(_EVENT_FIELDS):
            each["name"] = _EVENT_FIELDS[each["number"] - 1]
    contents = [
        {"type": content, "records": len(alike), "example": preview(alike[0])} for content, alike in by_content.items()
    ]
    known_as = "TensorBoard events" if is_event_file else None
    return {"examined": len(payloads), "known_as": known_as, "contents": contents, "fields": fields}


def _content(values: list[bytes]) -> str:
    """Short text often parses as a message by chance, but a message seldom lacks control bytes."""
    all_text = all(map(is_text, values))
    # A line feed is also the tag of field 1.
    if all_text and not all(value.startswith(b"\n") for value in filter(None, values)):
        return "text"
    if any(values) and all(_fields(value) is not None for value in values):
        return "message"
    return "text" if all_text else "bytes"


class _Tree:
    def __init__(self) -> None:
        self.room = MAX_FIELDS

    def branches(self, messages: list[bytes], depth: int) -> list[dict[str, Any]]:
        values: defaultdict[tuple[int, int], list[Any]] = defaultdict(list)
        for message in messages:
            for number, wire_type, value in _fields(message) or ():
                values[number, wire_type].append(value)
        keys = sorted(values)[: self.room]
        self.room -= len(keys)
        return [{"number": key[0], "count": len(values[key])} | self.node(key[1], values[key], depth) for key in keys]

    def node(self, wire_type: int, values: list[Any], depth: int) -> dict[str, Any]:
        if wire_type == _VARINT:
            signed = [value - 2**64 if value >= 2**63 else value for value in values]
            return {"type": "varint", "min": min(signed), "max": max(signed)}
        if wire_type != _DELIMITED:
            size, code = (8, "<d") if wire_type == _FIXED64 else (4, "<f")
            [as_float] = struct.unpack(code, values[0].to_bytes(size, "little"))
            return {"type": f"fixed{8 * size}", "example": f"{as_float:.{size * 3 // 2}g}"}
        content = _content(values)
        if content != "message":
            return {"type": content, "example": preview(next(filter(None, values), b""))}
        cut = depth == MAX_DEPTH or not self.room
        return {"type": content, "fields": None if cut else self.branches(values, depth + 1)}
