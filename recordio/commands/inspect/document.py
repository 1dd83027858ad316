"""The report as plain data: what `--json` prints, and what the table is drawn from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ...example.logical import array_dtype, is_time, number_text
from ...example.schema import FeatureInfo
from ...example.stats import ValueRange
from ...guess.names import is_label
from ...text import without_secrets
from .distributions import bin_counts, category_counts, quantile_edges, sampled_numbers
from .features import Key, Values
from .findings import find_all
from .holding import content_of
from .protos import describe_payloads
from .reporter import Finding
from .scan import Inspection

Document: TypeAlias = dict[str, Any]

REPORT_VERSION = 1
HISTOGRAM_BINS = 10
_COMMONEST = 10
_MAX_FLOAT_CLASSES = 20
_MAX_UNNAMED_CLASSES = 100
_SAVED_CATEGORIES = 20


def report(inspection: Inspection) -> Document:
    findings = list(map(finding_document, find_all(inspection)))
    return describe(inspection) | {"findings": findings, "ignored": [], "against": None}


def describe(inspection: Inspection) -> Document:
    profile, sizes = inspection.profile, [read.file.size for read in inspection.files]
    total_size = sum(feature.size for feature in profile.features.values())
    described = {key: _feature(inspection, key, total_size) for key in sorted(profile.features)}
    return {
        "version": REPORT_VERSION,
        "records": inspection.records,
        "sampled": inspection.sampled,
        "skipped": inspection.skipped,
        "payload": inspection.payload,
        "payloads": {each: profile.payloads[each] for each in ("example", "sequence_example", "other")},
        "format": inspection.input.format.name,
        "bytes": None if None in sizes else sum(size or 0 for size in sizes),
        "files": [
            {"path": read.file.path, "bytes": read.file.size, "records": read.records, "compression": read.compression}
            for read in inspection.files
        ],
        "manifests": list(map(without_secrets, inspection.manifests)),
        "tfds": [{"name": each.name, "version": each.version} for each in inspection.tfds.values()],
        "features": {key.name: each for key, each in described.items() if not key.is_list and each["kind"]},
        "kindless": [key.name for key, each in described.items() if not key.is_list and not each["kind"]],
        "feature_lists": {key.name: each for key, each in described.items() if key.is_list},
        "other_payloads": describe_payloads(profile.specimens) if profile.payloads["other"] else None,
    }


def finding_document(finding: Finding) -> Document:
    path, record, _, offset = finding.place or (None,) * 4
    place = {"path": path, "record": record, "offset": offset} if finding.place else None
    texts = {
        "message": without_secrets(finding.message),
        "command": finding.command and without_secrets(finding.command),
    }
    document = {"code": finding.code, **texts, "features": list(finding.features), "place": place}
    return document | ({"drift": finding.drift} if finding.drift else {})


def _range(span: ValueRange | None) -> Document | None:
    return {"min": span.low, "max": span.high} if span else None


def plain(value: Any) -> Any:
    """Text as text, and a float32 with the digits that it has."""
    if isinstance(value, float):
        return float(str(np.float32(value)))
    return value.decode() if isinstance(value, bytes) else value


def _plain_numbers(numbers: Sequence[Any], info: FeatureInfo | None) -> list[Any]:
    is_narrow = len(numbers) and isinstance(numbers[0], float) and not (info and info.dtype == "float64")
    return list(map(plain, numbers) if is_narrow else numbers)


def _feature(inspection: Inspection, key: Key, total_size: int) -> Document:
    feature, info = inspection.profile.features[key], inspection.info(key)
    values, in_full = feature.values, inspection.profile.has_samples
    document: Document = {
        "kind": values.kind if values else None,
        "present": feature.present,
        "length": _range(values.lengths if values else None),
        "bytes": feature.size,
        "share": round(feature.size / max(total_size, 1), 6),
    }
    if key.is_list:
        document["steps"] = _range(feature.steps)
    if len(feature.by_kind) > 1:
        document["kinds"] = {kind: each.cells for kind, each in sorted(feature.by_kind.items())}
    if info and info.shape is not None:
        document["stated_shape"] = list(info.shape)
    if info and info.logical:
        document["logical"] = info.logical
    if values:
        document["values"], document["empty"] = values.items, values.empty
        if values.kind == "bytes":
            document["content"] = _content(key.name, values, info)
        if values.kind != "bytes" or array_dtype(info) is not None:
            document |= _numbers(values, info)
        # Of other numbers, the table shows only the histogram.
        if in_full or values.kind == "bytes" or is_label(key.name, info):
            document |= _distinct(key.name, values, info)
    if values and in_full:
        document["distribution"] = _distribution(document, values, info)
    return document


def _distribution(feature: Document, values: Values, info: FeatureInfo | None) -> Document | None:
    """What a later set is compared with."""
    classes = feature.get("classes", ()) if values.kind == "int64" else ()
    is_class = 0 < len(classes) <= _MAX_UNNAMED_CLASSES or any(each["name"] for each in classes)
    if "histogram" in feature and not is_class and feature.get("logical") != "bool":
        if not (numbers := sampled_numbers(values)):
            return None
        edges = quantile_edges(numbers)
        counts = bin_counts(numbers, edges)[1:-1]
        return {"records": len(numbers), "edges": _plain_numbers(edges, info), "counts": counts}
    if values.kind == "bytes" and ("histogram" in feature or feature["content"]["type"] not in ("text", "empty")):
        return None
    tally = category_counts(values)
    ranked = sorted(tally.items(), key=lambda item: (-item[1], item[0]))[:_SAVED_CATEGORIES]
    return {"records": tally.total(), "values": [value for value, _ in ranked], "counts": [n for _, n in ranked]}


def _numbers(values: Values, info: FeatureInfo | None) -> Document:
    numbers = values.numbers
    exact_edges, counts = numbers.histogram(HISTOGRAM_BINS)
    edges = _plain_numbers(exact_edges, info)
    low, high = (edges[0], edges[-1]) if edges else (None, None)
    are_times = info and is_time(info.logical) and numbers.span
    return {
        "min": low,
        "max": high,
        "mean": numbers.total / numbers.count if numbers.count and math.isfinite(numbers.total) else None,
        "nans": values.nans,
        "infinities": values.infinities,
        "histogram": {"edges": edges, "counts": counts},
    } | ({"times": {"min": number_text(edges[0], info), "max": number_text(edges[-1], info)}} if are_times else {})


def _content(name: str, values: Values, info: FeatureInfo | None) -> Document:
    contents, holding = values.contents, content_of(name, values, info)
    document: Document = {"type": holding.type, "others": holding.others, "size": _range(contents.sizes)}
    document["mean_size"] = values.size / values.items if values.items else None
    if holding.type == "text":
        document["example"] = contents.example
    if holding.type == "image":
        document["formats"] = {each: contents.types[each] for each in contents.image_formats}
    if holding.type == "tensor":
        document["dtypes"] = dict(contents.tensor_dtypes.most_common())
    if holding.type == "raw":
        document |= {"dtype": holding.dtype, "channels_first": holding.channels_first, "guessed": holding.guessed}
    if holding.type in ("image", "tensor", "raw"):
        ranked = contents.shapes.counts.most_common(_COMMONEST) if contents.shapes.counts else []
        document["shape"] = None if holding.shape is None else list(holding.shape)
        document["sides"] = list(map(_range, contents.sides)) if contents.sides else None
        document["shapes"] = [{"shape": list(shape), "count": count} for shape, count in ranked]
    return document


def _distinct(name: str, values: Values, info: FeatureInfo | None) -> Document:
    counts = values.distinct.counts
    if counts is None:
        return {"distinct": None}
    # A float label is a class only if it takes few values; else it is a regression target.
    if not counts or not is_label(name, info) or (values.kind == "float" and len(counts) > _MAX_FLOAT_CLASSES):
        ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:_COMMONEST]
        return {"distinct": len(counts), "commonest": [{"value": plain(value), "count": n} for value, n in ranked]}
    names = dict(enumerate(info.label_names or ())) if info and values.kind == "int64" else {}
    classes = [
        {"value": plain(value), "name": names.get(value), "count": counts[value]} for value in sorted({*counts, *names})
    ]
    return {"distinct": len(counts), "classes": classes}
