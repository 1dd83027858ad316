"""JSON values as features."""

from __future__ import annotations

import base64
import json
import math
from typing import Any, TypeAlias

from ...errors import DataError
from ...example.coerce.numbers import FLOAT32_OVERFLOW, fits_int64, overflow_error
from ...text import option, quoted_excerpt

MAX_DEPTH = 32
TOO_DEEP = f"the line is nested more deeply than the limit, {MAX_DEPTH} levels"

# A feature's type and values. Besides the names in TYPES, the type may be NULL, or EMPTY for a bare [].
Typed: TypeAlias = tuple[str, list[Any]]
NULL, EMPTY = "null", "empty"

# Compared by identity, to distinguish them from the infinity that a number such as 1e999 overflows to.
NOT_FINITE = {"nan": math.nan, "inf": math.inf, "-inf": -math.inf}

_TYPE_OF_KIND = {"int64": "int64", "float": "float32", "bytes": "text"}


def _as_text_hint(name: str) -> str:
    return f"{option('type', {name: 'text'})} stores it as text, and {option('features')} can leave it out"


def marked_item(value: dict[str, Any]) -> bytes | float | None:
    """What {"base64": …} or {"float": "nan"} stands for; None for any other object."""
    if len(value) != 1:
        return None
    if isinstance(text := value.get("base64"), str):
        try:
            return base64.b64decode(text, validate=True)
        except ValueError:
            raise DataError(f"{quoted_excerpt(text)} is not base64") from None
    return NOT_FINITE.get(text) if isinstance(text := value.get("float"), str) else None


def marked_empty(value: dict[str, Any]) -> Typed | None:
    """The empty list that {"int64": []} stands for; None for any other object."""
    if len(value) == 1:
        ((kind, items),) = value.items()
        if items == [] and kind in _TYPE_OF_KIND:
            return _TYPE_OF_KIND[kind], []
    return None


def printed_feature(name: str, value: Any) -> Typed | None:
    """The feature, if `value` is in the form that `cat` prints."""
    if value is None:
        return NULL, []
    if type(value) is not list:
        return marked_empty(value) if type(value) is dict else None
    types = set(map(type, value))
    if dict in types:
        value = [marked_item(item) if type(item) is dict else item for item in value]
        types = set(map(type, value))
    if types == {int}:
        return "int64", _checked_ints(name, value)
    if types == {float}:
        return "float32", _checked_floats(name, value, "float32")
    if types and types <= {str, bytes}:
        return "text", [item.encode() if type(item) is str else item for item in value]
    return None


def _checked_ints(name: str, values: list[int]) -> list[int]:
    if values and not (fits_int64(min(values)) and fits_int64(max(values))):
        raise overflow_error(name, next(value for value in values if not fits_int64(value)), "int64")
    return values


def _checked_floats(name: str, values: list[float], type_name: str) -> list[float]:
    limit = FLOAT32_OVERFLOW if type_name == "float32" else math.inf
    for value in values:
        if abs(value) >= limit and value is not NOT_FINITE["inf"] and value is not NOT_FINITE["-inf"]:
            raise overflow_error(name, *(("a number", "float64") if math.isinf(value) else (value, "float32")))
    return values


def plain_feature(name: str, items: list[Any]) -> Typed:
    """From numbers, or from text. True and false are 1 and 0."""
    types = set(map(type, items))
    if not types:
        return EMPTY, []
    if types <= {int, bool}:
        return "int64", _checked_ints(name, list(map(int, items)) if bool in types else items)
    if types <= {int, float}:
        return stated_feature(name, items, "float32")
    if types <= {str, bytes}:
        return stated_feature(name, items, "text")
    if types == {type(None)}:
        return NULL, []
    what = "has null among its values" if type(None) in types else "mixes kinds of value"
    raise DataError(f"{name!r} {what}, which no feature can hold", hint=_as_text_hint(name))


def stated_feature(name: str, items: list[Any], type_name: str) -> Typed:
    if type_name == "text":
        return "text", list(map(_as_bytes, items))
    try:
        numbers: list[Any] = list(map(_as_int if type_name == "int64" else _as_float, items))
    except (TypeError, ValueError, OverflowError):
        raise DataError(f"{name!r} holds a value that is not {type_name}", hint=_as_text_hint(name)) from None
    if type_name == "int64":
        return type_name, _checked_ints(name, numbers)
    return type_name, _checked_floats(name, numbers, type_name)


def _as_int(item: Any) -> int:
    if type(item) is float and not (item.is_integer() and abs(item) < 2**53):
        raise ValueError(item)
    return int(item)


def _as_float(item: Any) -> float:
    """A long whole number stays as it is, so that the loss of its last digits can be reported."""
    number = float(item)
    return item if type(item) is int and number != item else number


def _as_bytes(item: Any) -> bytes:
    if type(item) is dict and isinstance(marked := marked_item(item), bytes):
        return marked
    if type(item) is bytes:
        return item
    return (item if type(item) is str else json.dumps(item, ensure_ascii=False)).encode()


def flattened(name: str, value: list[Any], depth: int) -> list[Any]:
    """The items of a list, or of lists of equal lengths within it, with marked items read."""
    while (types := set(map(type, value))) == {list} and len(set(map(len, value))) == 1:
        value, depth = [item for inner in value for item in inner], depth + 1
        if depth > MAX_DEPTH:
            raise DataError(TOO_DEEP)
    if list in types:
        what = "has lists of unequal lengths" if types <= {list, type(None)} else "mixes lists with other values"
        raise DataError(f"{name!r} {what} within a list", hint=_as_text_hint(name))
    if dict not in types:
        return value
    return [item if type(item) is not dict or (read := marked_item(item)) is None else read for item in value]


def keys_of(name: str, objects: list[Any]) -> list[str]:
    """Of a list of objects, any of which may be null."""
    if any(each is not None and type(each) is not dict for each in objects):
        raise DataError(f"the items of {name!r} are not all objects", hint=_as_text_hint(name))
    return list(dict.fromkeys(key for each in objects for key in each or ()))


def uneven_lengths(value: list[Any]) -> list[int] | None:
    """The lengths of some lists, with null as an empty one, unless they are all the same or not all lists."""
    if list not in (types := set(map(type, value))) or not types <= {list, type(None)}:
        return None
    lengths = [len(each or ()) for each in value]
    return lengths if len(types) > 1 or len(set(lengths)) > 1 else None


def with_gaps(typed: Typed, gaps: list[int]) -> Typed:
    """`gaps` are the positions, in the result, of the values that stand for none."""
    type_name, found = typed[0], iter(typed[1])
    filler, missing = {"text": b"", "int64": 0}.get(type_name, math.nan), set(gaps)
    return type_name, [filler if at in missing else next(found) for at in range(len(typed[1]) + len(gaps))]
