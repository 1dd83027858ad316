"""Keeping, dropping and renaming features. A record that no edit touches keeps its bytes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TypeVar

import numpy as np

from .._kernel import messages
from .._kernel.wire import FEATURE_LISTS_KEY
from ..errors import DataError, Place, UsageError
from ..records.framing import Frames
from ..run import Log
from ..text import option
from .codec import decode_runs, unfit_record
from .columns import Batch
from .revising import joined, rebuilt
from .schema import Schema, merge_schemas
from .values import join_payload

T = TypeVar("T")


class Edits:
    """All names are the input's. `features` and `drop` apply first, and then all renames at once."""

    calls_user_code = False
    drops_records = False
    dependencies = ()

    def __init__(
        self, features: Iterable[str] | None = None, drop: Iterable[str] = (), rename: Mapping[str, str] | None = None
    ) -> None:
        self.features = None if features is None else frozenset(features)
        self.drop = frozenset(drop)
        self.rename = dict(rename or {})
        for name in (*(self.features or ()), *self.drop, *self.rename, *self.rename.values()):
            if not name or name == FEATURE_LISTS_KEY or name != name.encode(errors="replace").decode():
                raise UsageError(f"{name!r} can't be a feature's name")
        if both := sorted(self.drop & (self.features or frozenset())):
            raise UsageError(f"{both[0]!r} is in both {option('features')} and {option('drop')}")
        if lost := [name for name in self.rename if self.new_name(name) is None]:
            hint = f"{option('features')} and {option('drop')} take the input's names, not the new ones"
            raise UsageError(f"{lost[0]!r} is to be renamed, but is not kept", hint=hint)

    def new_name(self, name: str) -> str | None:
        is_kept = name not in self.drop and (self.features is None or name in self.features)
        return self.rename.get(name, name) if is_kept else None

    def edit_schema(self, schema: Schema) -> Schema:
        return merge_schemas({new: info} for name, info in schema.items() if (new := self.new_name(name)))[0]

    def apply(self, frames: Frames, log: Log) -> Frames:
        return joined([self._edit_run(run, batch, log) for run, batch in decode_runs(frames)] or [frames])

    def _edit_run(self, run: Frames, batch: Batch | None, log: Log) -> Frames:
        if batch is None or self._has_shared_name(batch.columns) or self._has_shared_name(batch.feature_lists):
            return self._through_protobuf(run, log)
        touched = np.zeros(len(run), np.bool_)
        has_keys = [
            (name, each.present if each.kindless is None else each.present | each.kindless)
            for name, each in batch.columns.items()
        ]
        for name, has_key in (*has_keys, *((name, each.present) for name, each in batch.feature_lists.items())):
            if self.new_name(name) != name:
                touched |= has_key
            elif self._is_target(name):
                self._note_merge(name, int(has_key.sum()), log)
        columns = {new: each for name, each in batch.columns.items() if (new := self.new_name(name)) is not None}
        lists = {name: self.new_name(name) for name in batch.feature_lists}
        return rebuilt(run, replace(batch, columns=columns), touched, lists)

    def _has_shared_name(self, old_names: Iterable[str]) -> bool:
        names = [new for new in map(self.new_name, old_names) if new is not None]
        return len(set(names)) < len(names)

    def _is_target(self, name: str) -> bool:
        return name not in self.rename and name in self.rename.values()

    def _note_merge(self, name: str, records: int, log: Log) -> None:
        log.note(f"{{count}} record(s) had a feature {name!r} already, which the renamed one now joins", records)

    def _through_protobuf(self, run: Frames, log: Log) -> Frames:
        """Features are copied serialized: going through Python's floats would change some NaNs."""
        payloads, rows = [], []
        for row, payload in enumerate(run.payloads()):
            message = messages.parse(payload)
            if message is None:
                log.fault(unfit_record(run.slice(row, row + 1)))
                continue
            context, lists = message.context.feature, message.feature_lists.feature_list
            rows.append(row)
            new_context, new_lists = (self._renamed(each, run.place(row), log) for each in (context, lists))
            if all(self.new_name(name) == name for name in (*context, *lists)):
                payloads.append(bytes(payload))
                continue
            features = {name: feature.SerializeToString() for name, feature in new_context.items()}
            steps = {name: [step.SerializeToString() for step in each.feature] for name, each in new_lists.items()}
            payloads.append(join_payload(features, steps if message.HasField("feature_lists") else None))
        place = run.place
        return Frames.from_payloads(payloads, lambda row: place(rows[row]))

    def _renamed(self, features: Mapping[str, T], place: Place, log: Log) -> dict[str, T]:
        origins: dict[str, str] = {}
        for name in sorted(features):
            if (new := self.new_name(name)) is None:
                continue
            if (other := origins.setdefault(new, name)) != name:
                cause = f"the record has both {other!r} and {name!r}, which would both be named {new!r}"
                raise DataError(cause, place, f"remove one with {option('drop')}, or rename it too")
            if self._is_target(name):
                self._note_merge(name, 1, log)
        return {new: features[name] for new, name in origins.items()}
