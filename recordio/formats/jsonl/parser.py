"""One line of JSON as a record's features."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Any

from ..._kernel.wire import FEATURE_LISTS_KEY, PAYLOAD_KEY
from ...errors import DataError
from ...run import Log
from ...text import option, quoted_excerpt
from ..common.column_options import is_row_lengths
from ..common.lines import Lines, check_utf8
from ..common.partitions import Partitions
from . import values
from .values import NOT_FINITE, NULL, Typed

_CONSTANTS = {"NaN": NOT_FINITE["nan"], "Infinity": NOT_FINITE["inf"], "-Infinity": NOT_FINITE["-inf"]}
SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_ONE_PER_LINE = "each line must be one whole object, or the file one array of them; `jq -c .` reformats objects"


@dataclass(slots=True)
class ParsedLine:
    """`is_plain` is set by any value in a form that `cat` does not print."""

    line: int
    features: dict[str, Typed] = field(default_factory=dict)
    feature_lists: dict[str, list[Typed]] | None = None
    payload: bytes | None = None
    flags: set[str] = field(default_factory=set)  # the features that are only true and false
    is_plain: bool = False
    gaps: dict[str, list[int]] = field(default_factory=dict)  # the objects of a list that lack a key


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) != len(pairs):
        names = [name for name, _ in pairs]
        repeated = next(name for name, first in zip(names, [*members, None], strict=False) if name != first)
        raise DataError(f"the key {quoted_excerpt(repeated)} appears twice in one object")
    return members


decode_json = json.JSONDecoder(object_pairs_hook=_without_repeats, parse_constant=_CONSTANTS.__getitem__).decode


class LineParser:
    """`parents` are the objects that contain `wanted` keys, but are not wanted themselves.

    `other_type` is that of the keys that are not in `types`.
    """

    def __init__(
        self, types: dict[str, str], features: list[str] | None, partitions: Partitions, other_type: str | None = None
    ) -> None:
        self._partitions = partitions
        self.types, self._other_type = types, other_type
        self.wanted = None if features is None else frozenset(features)
        self.parents = frozenset(name[:at] for name in features or () for at, mark in enumerate(name) if mark == "/")

    def type_of(self, name: str, value: Any = None) -> str | None:
        """`other_type` goes on to an object's members, so that they stay features of their own."""
        if name in self.types or not self._other_type or is_row_lengths(name):
            return self.types.get(name)
        while type(value) is list:
            value = next((item for item in value if item is not None and item != []), None)
        is_object = type(value) is dict and values.marked_item(value) is None and not values.marked_empty(value)
        return None if is_object else self._other_type

    def constants(self, path: str) -> dict[str, Any]:
        """The file's partitions, as `cat` would print them."""
        stated = {name: each for name in self._partitions.types if (each := self.type_of(name))}
        return {name: [value] for name, value in self._partitions.values(path, stated).items()}

    def parse_all(self, text: Lines, log: Log) -> list[ParsedLine]:
        check_utf8(text)
        records, constants = [], self.constants(text.path)
        for number, line in enumerate(text.data.splitlines(), text.first):
            try:
                if line.strip():
                    records.append(self.parse(line, number, constants))
            except DataError as error:
                log.fault(DataError(error.cause, text.place(number), error.hint))
        return records

    def parse(self, raw: bytes, number: int, constants: dict[str, Any]) -> ParsedLine:
        line = raw.decode()
        try:
            document = decode_json(line)
            if type(document) is not dict:
                raise DataError(
                    f"the line holds {quoted_excerpt(line.strip())}, which is not an object", hint=_ONE_PER_LINE
                )
            if SURROGATE.search(raw):
                json.dumps(document, ensure_ascii=False).encode()  # fails if one has no partner
            return self._record(constants | document if constants else document, ParsedLine(number))
        except json.JSONDecodeError as error:
            hint = _ONE_PER_LINE if error.pos >= len(line.rstrip()) or error.msg == "Extra data" else None
            fault = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
            cause = f"the line is not JSON: {fault} at column {error.colno}"
            raise DataError(f"{cause}, near {quoted_excerpt(line[max(error.pos - 10, 0) :])}", hint=hint) from None
        except RecursionError:
            raise DataError(values.TOO_DEEP) from None
        except UnicodeEncodeError:
            raise DataError("a string holds half of a surrogate pair, which is not a character") from None
        except ValueError:
            raise DataError("a number has more digits than can be read") from None

    def _record(self, document: dict[str, Any], record: ParsedLine) -> ParsedLine:
        if len(document) == 1 and PAYLOAD_KEY in document:
            item = document[PAYLOAD_KEY]
            item = item.encode() if type(item) is str else values.marked_item(item) if type(item) is dict else None
            if isinstance(item, bytes):
                record.payload = item
                return record
        if FEATURE_LISTS_KEY in document:
            record.feature_lists = self._feature_lists(document.pop(FEATURE_LISTS_KEY))
        for name, value in document.items():
            if self.wanted is not None and name not in self.wanted:
                if name in self.parents:
                    self._add(record, name, value, 1, False)
            elif self.type_of(name) or (feature := values.printed_feature(name, value)) is None:
                self._add(record, name, value, 1, True)
            elif record.features.setdefault(name, feature) is not feature:
                raise _clash(name)
        return record

    def _feature_lists(self, lists: Any) -> dict[str, list[Typed]]:
        if type(lists) is not dict or any(type(steps) is not list for steps in lists.values()):
            raise DataError(f"{FEATURE_LISTS_KEY} must be an object with a list of steps under each name")
        wanted = (name for name in lists if self.wanted is None or name in self.wanted)
        return {name: [_step(name, step) for step in lists[name]] for name in wanted}

    def _add(self, record: ParsedLine, name: str, value: Any, depth: int, is_wanted: bool, lists: int = 0) -> None:
        """Objects, and lists of them, become features named outer/inner.

        Within `lists` of objects, `value` has an entry for each object, which is None if that lacks the key.
        """
        if depth > values.MAX_DEPTH:
            raise DataError(values.TOO_DEEP)
        stated = self.type_of(name, value)
        record.is_plain |= stated is None or type(value) is not list
        if value is None:
            feature: Typed = NULL, []
        elif type(value) is dict and (empty := values.marked_empty(value)):
            feature = stated or empty[0], []
        elif stated == "text":
            feature = values.stated_feature(name, value if type(value) is list else [value], stated)
        elif lists and (lengths := values.uneven_lengths(value)):
            # As for Parquet, and as tf.io.RaggedFeature wants them.
            path = f"{name}/row_lengths_{lists}"
            self._add(record, path, lengths, depth + 1, is_wanted or path in (self.wanted or ()))
            self._add(record, name, [item for each in value for item in each or ()], depth + 1, is_wanted, lists + 1)
            return
        else:
            items = values.flattened(name, value if type(value) is list else [value], depth)
            if type(next((item for item in items if item is not None), None)) is dict:
                self._add_members(record, name, value if type(value) is dict else items, depth, is_wanted, lists)
                return
            if not is_wanted:
                return
            gaps = [at for at, item in enumerate(items) if item is None] if lists else []
            if 0 < len(gaps) < len(items):
                record.gaps[name], items = gaps, [item for item in items if item is not None]
            if items and not stated and all(type(item) is bool for item in items):
                record.flags.add(name)
            if gaps and name not in record.gaps:
                feature = NULL, []
            else:
                feature = values.stated_feature(name, items, stated) if stated else values.plain_feature(name, items)
                feature = values.with_gaps(feature, gaps) if gaps else feature
        if is_wanted and record.features.setdefault(name, feature) is not feature:
            raise _clash(name)

    def _add_members(self, record: ParsedLine, name: str, value: Any, depth: int, is_wanted: bool, lists: int) -> None:
        """Of an object, or of a list of them."""
        for key in value if type(value) is dict else values.keys_of(name, value):
            path = f"{name}/{key}"
            if not (wanted := is_wanted or path in (self.wanted or ())) and path not in self.parents:
                continue
            if type(value) is dict:
                self._add(record, path, value[key], depth + 1, wanted)
                continue
            # Stated as text, None would be spelled out.
            missing = "" if self.type_of(path, [each.get(key) for each in value if each]) == "text" else None
            inner = [(each or {}).get(key, missing) for each in value]
            self._add(record, path, inner, depth + 1, wanted, lists or 1)


def _clash(name: str) -> DataError:
    return DataError(f"two values would both be the feature {name!r}", hint=f"rename one, or use {option('features')}")


def _step(name: str, step: Any) -> Typed:
    return values.printed_feature(name, step) or values.plain_feature(
        name, values.flattened(name, step if type(step) is list else [step], 2)
    )
