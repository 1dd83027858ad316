"""Constants of the record and Example formats that both kernels share; kernel.h has the same."""

from typing import Any, TypeAlias

# Any contiguous buffer: bytes, a memoryview, a NumPy array or a result of the C kernel.
Buffer: TypeAlias = Any

HEADER_SIZE = 12
FOOTER_SIZE = 4
FRAMING_SIZE = HEADER_SIZE + FOOTER_SIZE

KIND_NONE, KIND_BYTES, KIND_FLOAT, KIND_INT64 = range(4)
CELL_ABSENT, CELL_PRESENT, CELL_KINDLESS = range(3)
STOP_INCOMPLETE, STOP_BAD_LENGTH, STOP_BAD_PAYLOAD, STOP_TOO_LONG = range(4)
STYLE_JSON, STYLE_CSV, STYLE_CANONICAL = range(3)
# A CSV column holds single values where it can, or always lists, or the steps of a feature list.
FORM_SINGLE, FORM_LIST, FORM_STEPS = range(3)

FEATURE_LISTS_KEY = "@feature_lists"
PAYLOAD_KEY = "@payload"

_MASK_DELTA = 0xA282EAD8


def mask(crc: int) -> int:
    return ((crc >> 15 | crc << 17) + _MASK_DELTA) & 0xFFFFFFFF


def field(number: int, content: bytes) -> bytes:
    """A length-delimited protobuf field."""
    head = bytearray([number << 3 | 2])
    size = len(content)
    while size >= 0x80:
        head.append(size & 0x7F | 0x80)
        size >>= 7
    head.append(size)
    return bytes(head) + content
