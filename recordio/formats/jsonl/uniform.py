"""The fast path, for lines with the same structure and nothing to report. It reads one key at a time.

Anything else is left to the general parser, which reads one line at a time and is several times slower.
"""

from __future__ import annotations

from collections import Counter
from itertools import chain
from typing import Any

import numpy as np

from ...errors import DataError, Place
from ...example.coerce.numbers import FLOAT32_OVERFLOW, FLOAT64_WHOLE_LIMIT
from ...example.columns import Array
from ..common.lines import Lines
from .key_types import KeyTypes
from .key_values import KeyValues
from .parser import SURROGATE, LineParser, decode_json
from .values import MAX_DEPTH

_SPECIAL_KEYS = {"@payload", "@feature_lists", "base64", "bytes", "float", "int64"}
_HEAD_SIZE, _MIN_ARROW_SIZE = 8 << 10, 256 << 10
_TYPE_NAMES = {(int,): "int64", (bool,): "int64", (float,): "float32", (int, float): "float32", (str,): "text"}


class _NotUniform(Exception):
    pass


class UniformLines:
    def __init__(self, text: Lines, parser: LineParser) -> None:
        self._parser = parser
        self._text = text
        self._is_plain = False
        self._needs_plain = False  # null, [] and mixed numbers mean something else in `cat`'s form
        self.features: dict[str, KeyValues] = {}
        if printed := self._as_printed():
            self.features = printed
            self.lines = text.first + np.arange(len(next(iter(printed.values())).present))
            return
        lines = text.data.splitlines()
        self.lines = np.array([number for number, line in enumerate(lines, text.first) if line.strip()])
        documents = list(map(decode_json, map(bytes.decode, filter(bytes.strip, lines))))
        if parser.parents or set(map(type, documents)) != {dict} or SURROGATE.search(text.data):
            raise _NotUniform
        if constants := parser.constants(text.path):
            documents = [constants | each for each in documents]
        self._add_objects("", documents, 1)
        if self._needs_plain and not self._is_plain:
            raise _NotUniform

    @classmethod
    def of(cls, text: Lines, parser: LineParser) -> UniformLines | None:
        try:
            return cls(text, parser)
        except (_NotUniform, DataError, ValueError, OverflowError, RecursionError):
            return None

    def _as_printed(self) -> dict[str, KeyValues] | None:
        """If the first lines look like `cat`'s, they tell the keys and types to expect."""
        text, parser = self._text, self._parser
        if len(text.data) < _MIN_ARROW_SIZE or parser.wanted is not None or parser.constants(text.path):
            return None
        end = text.data.find(b"\n", _HEAD_SIZE, _MIN_ARROW_SIZE - 1) + 1
        if not text.data.endswith(b"]}\n", 0, end):
            return None
        head = UniformLines.of(text._replace(data=text.data[:end]), parser)
        if not head or head._is_plain:
            return None
        from .printed_columns import printed_columns

        return printed_columns(text.data, {name: each.type_name for name, each in head.features.items()})

    def key_types(self) -> KeyTypes:
        def first(present: Array) -> Place:
            return self._text.place(int(self.lines[present.argmax()]))

        seen = {name: {values.type_name: first(values.present)} for name, values in self.features.items()}
        whole = {
            name: seen[name]["int64"]
            for name, each in self.features.items()
            if each.type_name == "int64" and not each.is_flag
        }
        return KeyTypes(seen, self._text.place(int(self.lines[0])) if self._is_plain else None, set(), whole)

    def _add_objects(self, prefix: str, objects: list[dict[str, Any]], depth: int) -> None:
        counts = Counter(chain.from_iterable(objects))
        is_sparse = len(counts) * len(objects) > 8 * counts.total()
        if is_sparse or depth > MAX_DEPTH or not _SPECIAL_KEYS.isdisjoint(counts):
            raise _NotUniform
        for key, count in counts.items():
            if prefix or self._parser.wanted is None or key in self._parser.wanted:
                cells = [each.get(key) for each in objects]
                self._needs_plain |= cells.count(None) > len(cells) - count
                self._add(prefix + key, cells, depth)

    def _add(self, name: str, cells: list[Any], depth: int) -> None:
        found = [cell for cell in cells if cell is not None]
        types, stated = set(map(type, found)), self._parser.type_of(name, found)
        self._is_plain |= bool(types - {list})
        if types == {dict} and not stated:
            self._add_objects(name + "/", [cell or {} for cell in cells], depth + 1)
            return
        present = np.array([cell is not None for cell in cells])
        lengths = present.astype(np.int64)
        if types == {list}:
            lengths[present] = list(map(len, found))
            found = list(chain.from_iterable(found))
            types = set(map(type, found))
            self._is_plain |= bool in types
            self._needs_plain |= len(types) > 1 or not lengths[present].all()
        type_name = next((each for kinds, each in _TYPE_NAMES.items() if types == set(kinds)), None)
        if (type_name, stated) == ("int64", "float32"):
            type_name = stated
        if type_name is None or stated not in (None, type_name) or name in self.features:
            raise _NotUniform
        self.features[name] = KeyValues(
            type_name, _items(found, type_name, int in types), lengths, present, types == {bool} and not stated
        )


def _items(found: list[Any], type_name: str, has_ints: bool) -> Any:
    if type_name == "text":
        return list(map(str.encode, found))
    items = np.array(found, np.int64 if type_name == "int64" else np.float64)
    if type_name == "float32" and np.any(np.abs(items) >= (FLOAT64_WHOLE_LIMIT if has_ints else FLOAT32_OVERFLOW)):
        raise _NotUniform
    return items
