"""The statistics of each feature."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ...errors import Locator, Place
from ...example.columns import Array, Batch, Column, ListColumn
from ...example.logical import array_dtype, unpacked
from ...example.schema import FeatureInfo, Kind, Schema
from ...example.stats import FeatureSurvey, ValueRange, step_locator, union
from ...guess.base64_images import base64_images
from ...guess.names import is_label, is_mask, is_pixels_name
from ...guess.raw_shapes import PixelGuess, guess_pixels, likely_image_shapes
from ...guess.stated_shapes import StatedShapes, stated_shapes
from .contents import BASE64_PIXELS, Contents
from .numbers import Numbers, matrices, stored_sizes
from .repeats import Fingerprints
from .samples import MAX_TEXT_SIZE, ValueSample
from .tallies import ChangeCount, MatchCounts, Tally, count_rows, rows_of

MAX_CLASSES = 50_000
MAX_DISTINCT: dict[Kind, int] = {"bytes": 1000, "float": 256, "int64": 256}
_SAMPLED_IMAGES = 16
_NO_CHANGES, _NO_SAMPLE = ChangeCount(), ValueSample()


class Key(NamedTuple):
    name: str
    is_list: bool = False


@dataclass
class Values(FeatureSurvey):
    """Statistics of the values in a feature's cells of one kind."""

    distinct: Tally = field(init=False)
    size: int = 0
    numbers: Numbers = field(default_factory=Numbers)
    nans: int = 0
    infinities: int = 0
    layout: PixelGuess | None = None
    shaped_by: tuple[str, ...] = ()
    guessed_dtype: str | None = None
    order: ChangeCount = _NO_CHANGES
    sample: ValueSample = _NO_SAMPLE
    in_steps: bool = False
    empty: int = 0  # cells without a value
    fingerprints: list[Fingerprints] = field(default_factory=list)

    @cached_property
    def contents(self) -> Contents:
        return Contents()

    def merge(self, later: Values) -> None:
        super().merge(later)
        self.distinct.add(later.distinct.counts)
        self.size += later.size
        self.empty += later.empty
        if self.kind == "bytes":
            self.contents.merge(later.contents)
        self.numbers.merge(later.numbers)
        self.nans += later.nans
        self.infinities += later.infinities
        self.layout = self.layout or later.layout
        self.shaped_by = self.shaped_by or later.shaped_by
        self.guessed_dtype = self.guessed_dtype or later.guessed_dtype
        self.order = self.order.merged(later.order)
        self.sample = self.sample.merged(later.sample)
        self.fingerprints += later.fingerprints


@dataclass(slots=True)
class FeatureProfile:
    present: int = 0
    size: int = 0  # of its keys and values
    first_missing: Place | None = None
    steps: ValueRange | None = None
    kindless: int = 0  # cells that have the key but no kind
    by_kind: dict[Kind, Values] = field(default_factory=dict)
    matches: MatchCounts = field(default_factory=MatchCounts)

    @property
    def values(self) -> Values | None:
        """The values of its most common kind."""
        return max(self.by_kind.values(), key=attrgetter("cells"), default=None)

    def merge(self, later: FeatureProfile) -> None:
        self.present += later.present
        self.size += later.size
        self.first_missing = self.first_missing or later.first_missing
        self.steps = union(self.steps, later.steps)
        self.kindless += later.kindless
        self.matches.merge(later.matches)
        for kind, values in later.by_kind.items():
            if self.by_kind.setdefault(kind, values) is not values:
                self.by_kind[kind].merge(values)


class BatchContext(NamedTuple):
    """A batch, and what all its features share."""

    batch: Batch
    shape_columns: Mapping[str, Column]
    sample_keys: Array | None  # None if no values are sampled
    label_name: str | None


class _Finite(NamedTuple):
    """A feature's finite numbers, which wait to be summarized with those of the others."""

    feature: FeatureProfile
    values: Values
    numbers: Array


def profile_features(
    contexts: Mapping[Key, BatchContext], schema: Schema, earlier: Mapping[Key, FeatureProfile]
) -> dict[Key, FeatureProfile]:
    """`earlier` covers some previous records, and only saves work that merging would discard."""
    waiting: list[_Finite] = []
    features = {
        key: _profile(context, key, None if key.is_list else schema.get(key.name), earlier.get(key), waiting)
        for key, context in contexts.items()
    }
    for indices, matrix in matrices([each.numbers for each in waiting]):
        _add_numbers([waiting[index] for index in indices], matrix)
    return features


def _profile(
    context: BatchContext, key: Key, info: FeatureInfo | None, earlier: FeatureProfile | None, waiting: list[_Finite]
) -> FeatureProfile:
    batch, numbers = context.batch, context.shape_columns
    stored: Column | ListColumn = batch.feature_lists[key.name] if key.is_list else batch.columns[key.name]
    feature = FeatureProfile(int(np.count_nonzero(stored.present)))
    if feature.present < batch.rows:
        feature.first_missing = batch.place(int(stored.present.argmin()))
    if isinstance(stored, ListColumn):
        column, place = stored.steps, step_locator(stored, batch.place)
        feature.steps = ValueRange.of(np.diff(stored.offsets)[stored.present])
    else:
        column, place = stored, batch.place
    feature.kindless = 0 if column.kindless is None else int(np.count_nonzero(column.kindless))
    feature.size = feature.present * len(key.name.encode())
    values = Values.of(column, place)
    if values.kind is None:
        return feature
    feature.by_kind[values.kind] = values
    known = earlier.by_kind.get(values.kind) if earlier else None
    is_class = is_label(key.name, info)
    limit = MAX_CLASSES if is_class and values.kind != "float" else MAX_DISTINCT[values.kind]
    values.distinct = Tally(limit)
    if known and known.distinct.has_given_up:
        values.distinct.give_up()
    sampled = column
    if column.kind == "bytes":
        stated = None if key.is_list or not (numbers or info) else stated_shapes(key.name, column, info, numbers)
        is_raw = bool((info and info.dtype and not info.is_image) or (stated and not stated.mismatches.any()))
        _add_bytes(values, column, is_raw)
        if values.contents.types["text"]:
            values.contents.add_base64(base64_images(key.name, column, {} if key.is_list else numbers).values())
            values.shaped_by = stated.features if stated and BASE64_PIXELS in values.contents.types else ()
        if (dtype := array_dtype(info)) is not None:
            finite = _finite(values, sampled := unpacked(column, dtype), place, feature.matches)
            values.numbers = Numbers.of_rows(finite[None])[0] if len(finite) else Numbers()
        if values.contents.may_be_raw and stated:
            _add_stated_shapes(feature, stated, place)
        may_be_pixels = not info or (info.dtype in (None, "uint8") and not info.is_packed)
        if values.contents.may_be_raw and not (known and known.layout) and may_be_pixels:
            values.layout = _guess_layout(column, stated)
        if not key.is_list and _may_hold_images(key.name, values, info):
            values.fingerprints = [Fingerprints.of(batch, column, context.label_name)]
    else:
        waiting.append(_Finite(feature, values, finite := _finite(values, column, place, feature.matches)))
        values.size = 4 * (values.nans + values.infinities)
    is_counted = not values.distinct.has_given_up and (column.kind == "bytes" or len(finite) > 0)
    if is_class and values.is_scalar and not key.is_list and is_counted:
        values.order = ChangeCount.of(column.items())
    if context.sample_keys is not None:
        offsets = sampled.offsets[stored.offsets] if key.is_list else sampled.offsets
        is_scalar = sampled is stored and values.is_scalar and values.always_present
        cutoff = (known or values).sample.cutoff
        values.sample = ValueSample.of(sampled, offsets, context.sample_keys, cutoff, is_scalar)
    values.in_steps = key.is_list
    values.empty = 0 if values.min_length else values.cells - int(np.count_nonzero(column.lengths))
    feature.size += values.size
    return feature


def _may_hold_images(name: str, values: Values, info: FeatureInfo | None) -> bool:
    """Masks are left out, since empty ones are all alike."""
    contents = values.contents
    size = contents.sizes and contents.sizes.only
    has_pixels = is_pixels_name(name) or (
        contents.may_be_raw and (contents.has_shapes or (size and likely_image_shapes(size)))
    )
    return bool(contents.image_formats or has_pixels) and not is_mask(name, info)


def _finite(values: Values, column: Column, place: Locator, matches: MatchCounts) -> Array:
    """The column's finite numbers. The others are counted."""
    numbers = column.values
    if column.kind != "float" or np.count_nonzero(is_finite := np.isfinite(numbers)) == len(numbers):
        return numbers
    others = np.flatnonzero(~is_finite)
    values.nans = int(np.count_nonzero(np.isnan(numbers)))
    values.infinities = len(others) - values.nans
    matches.add_rows("not_finite", rows_of(column, others), place)
    return numbers[is_finite]


def _add_numbers(rows: list[_Finite], matrix: Array) -> None:
    uncounted = {}
    summaries = zip(rows, Numbers.of_rows(matrix), stored_sizes(matrix), strict=True)
    for row, ((feature, values, _), numbers, size) in enumerate(summaries):
        values.numbers = numbers
        values.size += size
        feature.size += size
        if values.distinct.has_given_up:
            continue
        if numbers.span and values.kind == "int64" and not numbers.power:  # each bin is one value
            offsets = numbers.bins.nonzero()[0]
            values.distinct.start_with(offsets + numbers.span.low, numbers.bins[offsets])
        else:
            uncounted[row] = values.distinct
    if uncounted:
        count_rows(matrix[list(uncounted)], list(uncounted.values()))


def _add_bytes(values: Values, column: Column, is_raw: bool) -> None:
    values.size = len(column.values)
    values.contents = contents = Contents.of(column, is_raw)
    is_short = not contents.sizes or contents.sizes.high <= MAX_TEXT_SIZE
    countable = not values.distinct.has_given_up and is_short and set(contents.types) <= {"text", "empty"}
    values.distinct.add(Counter(column.items().tolist()) if countable else None)


def _guess_layout(column: Column, stated: StatedShapes | None) -> PixelGuess | None:
    rows = (stated.rows if stated else np.flatnonzero(column.lengths == 1))[:_SAMPLED_IMAGES]
    items = map(column.item, column.offsets[rows])
    return guess_pixels((item, stated.shapes[number].tolist() if stated else None) for number, item in enumerate(items))


def _add_stated_shapes(feature: FeatureProfile, stated: StatedShapes, place: Locator) -> None:
    values = feature.by_kind["bytes"]
    values.shaped_by, values.guessed_dtype = stated.features, stated.guessed_dtype
    wrong = stated.mismatches
    detail = tuple(stated.shapes[wrong.argmax()].tolist()), stated.item_size, int(stated.sizes[wrong.argmax()])
    feature.matches.add_rows("raw_length", stated.rows[wrong], place, detail)
    if (stated.shapes == stated.shapes[0]).all():
        values.contents.add_shapes(Counter({tuple(stated.shapes[0].tolist()): len(stated.rows)}))
    else:
        shapes, counts = np.unique(stated.shapes, axis=0, return_counts=True)
        values.contents.add_shapes(Counter(dict(zip(map(tuple, shapes.tolist()), counts.tolist(), strict=True))))
