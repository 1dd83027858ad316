"""The specs of a dataset: as given, or worked out from the manifest and the first records."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..core.scan import batches_of, scan
from ..core.source import AnySource
from ..errors import DataError, UsageError
from ..example.columns import Array, Batch, ListColumn
from ..example.schema import FeatureInfo, Kind, Schema
from ..example.shaping import Reject, Spec, objects, split_rows
from ..example.specs import Fixed, Ragged, Raw
from ..example.stats import FeatureSurvey
from ..run import Log, Run
from ..text import closest
from ..writing.steps import Change, edited_schema
from .block import Block
from .image_specs import Image, Mask, channels_of
from .packed_spec import Packed
from .sampling import sample
from .steps.batching import padded

Wanted: TypeAlias = Mapping[str, Spec] | Iterable[str] | None

_DTYPE_OF_KIND = {"int64": "int64", "float": "float32", "bytes": "bytes"}
_DEFAULT_OF_KIND = {"int64": None, "float": math.nan, "bytes": b""}


@dataclass(frozen=True)
class Features:
    """With `is_everything`, no feature was asked for by name, so one that turns up late must not go unseen."""

    specs: Mapping[str, Spec]
    list_specs: Mapping[str, Spec] = field(default_factory=dict)
    is_everything: bool = False
    stated: frozenset[str] = frozenset()  # the names whose specs were given, and not inferred
    sides: tuple[str, ...] = ()  # read only for the shapes of pixels in base64
    likely_meant: Mapping[str, str] = field(default_factory=dict)  # for names that the source's schema lacks

    @property
    def names(self) -> list[str] | None:
        return None if self.is_everything else [*stored_names(self.all_specs), *self.sides]

    @property
    def all_specs(self) -> dict[str, Spec]:
        return {**self.specs, **self.list_specs}

    @property
    def late_specs(self) -> dict[str, Spec]:
        return {name: spec for name, spec in self.all_specs.items() if spec.decodes_late}

    @property
    def pad_values(self) -> dict[str, Any]:
        specs = self.all_specs.items()
        return {name: spec.pad_value for name, spec in specs if spec.is_ragged or name in self.list_specs}

    def block_of(self, batch: Batch, log: Log) -> Block:
        if self.is_everything:
            self._refuse_unforeseen(batch)
        arrays, bad = self.shaped(batch, log)
        return Block.of(arrays, batch.rows, batch.place).without(bad)

    def shaped(
        self, batch: Batch, log: Log, misfit: Callable[[str, int], None] | None = None
    ) -> tuple[dict[str, Array], set[int]]:
        """The arrays, and the rows that were faults. With `misfit`, not fitting an inferred spec is no fault."""
        bad: set[int] = set()

        def reject(name: str, row: int, cause: str, hint: str | None) -> None:
            if misfit and name not in self.stated:
                misfit(name, row)
            elif row not in bad:
                bad.add(row)
                if name in self.likely_meant and not (name in batch.columns and batch.columns[name].kind):
                    hint = f"did you mean {self.likely_meant[name]!r}?"
                log.fault(DataError(f"feature {name!r} {cause}", batch.place(row), hint))

        self._refuse_mistaken(batch)
        arrays = {
            name: spec.shape_feature(name, batch.columns, batch.rows, partial(reject, name))
            for name, spec in self.specs.items()
        }
        for name, spec in self.list_specs.items():
            arrays[name] = _shape_list(spec, batch.feature_lists.get(name), batch.rows, partial(reject, name))
        return arrays, bad

    def _refuse_mistaken(self, batch: Batch) -> None:
        """Looked for in the wrong half of a SequenceExample, a feature would just seem absent."""
        for name in sorted(self.specs.keys() & batch.feature_lists.keys() - batch.columns.keys()):
            raise DataError(f"{name!r} is a feature list", batch.place(0), "ask for it in feature_lists")
        for name in sorted(self.list_specs.keys() & batch.columns.keys() - batch.feature_lists.keys()):
            raise DataError(f"{name!r} is no feature list", batch.place(0), "ask for it in features")

    def _refuse_unforeseen(self, batch: Batch) -> None:
        lists = {name: column for name, column in batch.feature_lists.items() if column.steps.kind}
        columns = {name: column for name, column in batch.columns.items() if column.kind}
        for found, known in (columns, self.specs), (lists, self.list_specs):
            for name in sorted(found.keys() - known.keys()):
                place = batch.place(int(found[name].present.argmax()))
                hint = "name the features you want; `recordio inspect` lists them all"
                raise DataError(f"feature {name!r} is in none of the first records", place, hint)


def _shape_list(spec: Spec, column: ListColumn | None, rows: int, reject: Reject) -> Array:
    offsets = np.zeros(rows + 1, np.int64) if column is None else column.offsets

    def reject_step(step: int, cause: str, hint: str | None) -> None:
        row = int(offsets.searchsorted(step, side="right")) - 1
        reject(row, f"at step {step - offsets[row]} {cause}", hint)

    steps = spec.shape_column(None if column is None else column.steps, int(offsets[-1]), reject_step)
    lists = split_rows(steps, offsets)
    if (no_steps := spec.no_steps()) is None:
        return lists
    return objects((padded(each.tolist(), spec.pad_value) if len(each) else no_steps for each in lists), rows)


def choose_features(
    source: AnySource, wanted: Wanted, wanted_lists: Wanted, log: Run, changes: Sequence[Change] = ()
) -> Features:
    """For the source's records as `changes` leave them."""
    is_everything = wanted is None and wanted_lists is None
    if is_everything or any(each is not None and not isinstance(each, Mapping) for each in (wanted, wanted_lists)):
        found, found_lists = _inferred(source, log, changes)
    else:
        found, found_lists = {}, {}
    if is_everything:
        features = Features(found, found_lists, is_everything)
    else:
        given = [_picked(each, {}) for each in (wanted, wanted_lists) if isinstance(each, Mapping)]
        stated = frozenset(name for each in given for name in each)
        features = Features(
            _picked(wanted, found_lists | found), _picked(wanted_lists, found | found_lists), False, stated
        )
        if not features.names:
            raise UsageError("no feature was asked for")
        _refuse_unfound_parts(features.specs, source, log, changes)
    if both := sorted(features.specs.keys() & features.list_specs.keys()):
        raise UsageError(f"{both[0]!r} is both a feature and a feature list", hint="ask for one of them")
    if not changes:  # they may have renamed or dropped it
        source.refuse_clashes(features.names)
        _refuse_misreading(features, source.schema)
        features = replace(features, likely_meant=_likely_meant(features.all_specs, source.schema))
    return replace(features, sides=_base64_sides(features, source, log))


def _likely_meant(specs: Mapping[str, Spec], schema: Schema) -> dict[str, str]:
    stored = (name for name, spec in specs.items() if name in spec.stored_names(name))
    unknown = [name for name in stored if name not in schema] if schema else []
    return {name: close for name in unknown if (close := closest(name, schema))}


def _base64_sides(features: Features, source: AnySource, log: Run) -> tuple[str, ...]:
    images = [name for name, spec in features.specs.items() if spec.decodes_late]
    if not images or features.is_everything or not source.stores_frames or source.total_size() is None:
        return ()
    sides: dict[str, None] = {}
    # The pass itself reports any fault.
    with suppress(DataError), closing(scan(source, log.quiet(), limit=1)) as first:
        for batch in (batch for frames in first for batch in batches_of(frames, Log())):
            for name in images:
                sides |= dict.fromkeys(features.specs[name].side_names(name, batch.columns))
    return tuple(name for name in sides if name not in features.all_specs)


def _refuse_misreading(features: Features, schema: Schema) -> None:
    for name in sorted(features.stated & features.specs.keys() & schema.keys()):
        spec, info = features.specs[name], schema[name]
        if spec.would_misread(info):
            cause = f"feature {name!r} is a packed {info.dtype} array, which {type(spec).__name__} would misread"
            raise UsageError(cause, hint="give the features as a list of names, and it is unpacked")


def check_specs(wanted: Wanted) -> None:
    for name, spec in wanted.items() if isinstance(wanted, Mapping) else ():
        if not isinstance(name, str) or not isinstance(spec, Spec):
            raise UsageError(f"features map names to Fixed, Ragged, Raw, Image or Mask, not {name!r} to {spec!r}")


def stored_names(wanted: Mapping[str, Spec] | Iterable[str]) -> list[str]:
    """The features that have to be read."""
    if not isinstance(wanted, Mapping):
        return list(wanted)
    specs = _with_companions(wanted)
    return list(dict.fromkeys(stored for name, spec in specs.items() for stored in spec.stored_names(name)))


def _with_companions(specs: Mapping[str, Spec]) -> dict[str, Spec]:
    companions = {name: other for spec in specs.values() for name, other in spec.companions().items()}
    return {**specs, **companions, **specs}


def _refuse_unfound_parts(specs: Mapping[str, Spec], source: AnySource, log: Run, changes: Sequence[Change]) -> None:
    """A record without objects may lack the features of boxes, so a wrong name would just give none."""
    made = {name: spec.stored_names(name) for name, spec in specs.items() if spec.is_composite}
    if not made or source.total_size() is None or all(set(parts) <= source.schema.keys() for parts in made.values()):
        return
    found = sample(source, log, [change.apply for change in changes]).features.keys() | source.schema.keys()
    for name, parts in made.items():
        if found and found.isdisjoint(parts):
            cause = f"feature {name!r} is made of {parts[0]!r}, which is in none of the first records"
            raise UsageError(cause, hint=f"there are: {', '.join(sorted(found))}")


def _picked(wanted: Wanted, found: Mapping[str, Spec]) -> dict[str, Spec]:
    check_specs(wanted)
    if isinstance(wanted, Mapping):
        return _with_companions(wanted)
    names = [wanted] if isinstance(wanted, str) else list(wanted or ())
    if unknown := [name for name in names if name not in found]:
        raise UsageError(f"there is no feature {unknown[0]!r}", hint=f"there are: {', '.join(found)}")
    return {name: found[name] for name in names}


def _inferred(source: AnySource, log: Run, changes: Sequence[Change]) -> tuple[dict[str, Spec], dict[str, Spec]]:
    found = sample(source, log, [change.apply for change in changes])
    seen, seen_lists = found.features, found.feature_lists
    specs = {name: _from_survey(each) for name, each in seen.items() if each.kind}
    for name, info in edited_schema(source.schema, changes).items():
        if info.shape is not None or info.dtype or info.encoding or name not in specs:
            specs[name] = _from_info(info, seen.get(name))
    return specs, {name: _from_survey(each) for name, each in seen_lists.items() if each.kind}


def _stored_spec(kind: Kind, shape: tuple[int, ...] | None, is_text: bool) -> Spec:
    dtype = "string" if kind == "bytes" and is_text else _DTYPE_OF_KIND[kind]
    if shape is not None and min(shape, default=1) > 0:
        return Fixed(dtype, shape, _DEFAULT_OF_KIND[kind])
    return Ragged(dtype, shape[1:] if shape and min(shape[1:], default=1) > 0 else ())


def _from_survey(seen: FeatureSurvey) -> Spec:
    assert seen.kind
    shape = None if seen.min_length != seen.max_length else () if seen.max_length == 1 else (seen.max_length,)
    return _stored_spec(seen.kind, shape, seen.is_text)


def _from_info(info: FeatureInfo, seen: FeatureSurvey | None) -> Spec:
    is_single = seen is None or seen.max_length <= 1
    if info.is_packed:
        return Packed(info)
    if info.shape and info.is_image and len(info.shape) == 4:
        return _stored_spec("bytes", info.shape[:1], is_text=False)
    if info.encoding == "mask" and is_single:
        return Mask()
    if info.encoding and is_single:
        return Image(channels=channels_of(info))
    if info.encoding:
        return Ragged("bytes")
    if info.dtype and info.kind == "bytes":
        is_known = info.shape is not None and info.shape.count(-1) <= 1 and 0 not in info.shape
        shape = info.shape if info.shape is not None and is_known else (-1,)
        is_float = info.dtype.startswith("float") and -1 not in shape
        return Raw(info.dtype, shape, default=_DEFAULT_OF_KIND["float"] if is_float else None)
    return _stored_spec(info.kind, info.shape, seen is not None and seen.is_text)
