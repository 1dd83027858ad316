"""The figures of inspect's report as short phrases."""

from __future__ import annotations

import math
from itertools import pairwise
from typing import Any

from recordio.commands.inspect.document import Document
from recordio.commands.inspect.holding import shape_text
from recordio.text import human_size, plural, printable

_LEVELS = "▁▂▃▄▅▆▇█"
_ALL_WORDS_WIDTH = 30


def number(value: float, spread: float = math.inf) -> str:
    """It has enough digits to tell apart the ends of a range of width `spread`."""
    if isinstance(value, float) and 0 < 100 * spread < abs(value):
        value = round(value, max(1 - math.floor(math.log10(spread)), 0))
        return format(value, "," if abs(value) > 9999 else "").removesuffix(".0")
    if abs(value) >= 1e15 and isinstance(value, float):
        return f"{value:.3g}"
    if isinstance(value, int) or abs(value) >= 1000:
        return f"{round(value):,}" if abs(value) > 9999 else str(round(value))
    return f"{value:.4g}" if abs(value) >= 10 else f"{value:.3g}"


def percent(share: float) -> str:
    """Never rounds to 0% or to 100%."""
    return "<1%" if 0 < share < 0.01 else ">99%" if 0.99 < share < 1 else f"{share:.0%}"


def quoted(value: Any) -> str:
    return f'"{printable(value)}"' if isinstance(value, str) else number(value)


def extent(span: Document) -> str:
    return str(span["min"]) if span["min"] == span["max"] else f"{span['min']}–{span['max']}"


def type_of(feature: Document) -> str:
    """Such as `int64`, `float[4]` or, for 2 to 9 steps of one value, `int64[2–9][1]`."""
    spans = [span for span in (feature.get("steps"), feature["length"]) if span]
    lengths = "".join(f"[{extent(span)}]" for span in spans)
    return f"{'mixed' if 'kinds' in feature else feature['kind'] or 'none'}{'' if lengths == '[1]' else lengths}"


def sparkline(feature: Document) -> str:
    """Bins differ a little in width, so their heights show density."""
    histogram = feature.get("histogram")
    if not histogram or len(histogram["counts"]) < 2 or math.isinf(feature["max"] - feature["min"]):
        return ""
    edges, is_whole = histogram["edges"], isinstance(feature["min"], int)
    widths = [high - low for low, high in pairwise([*edges[:-1], edges[-1] + is_whole])]
    usual = max(widths)
    densities = [count / max(width, usual / 2) for count, width in zip(histogram["counts"], widths, strict=True)]
    highest = max(densities)
    levels = (round(density / highest * (len(_LEVELS) - 1)) for density in densities)
    return "".join(_LEVELS[level] if density else " " for level, density in zip(levels, densities, strict=True))


def phrases(feature: Document) -> list[str]:
    """What the values are. A line may break between phrases."""
    kinds = [f"{kind} in {count:,}" for kind, count in feature.get("kinds", {}).items()]
    if not feature.get("values"):
        return [*kinds, "no values"]
    logical = [printable(feature["logical"])] if "logical" in feature else []
    content = _bytes(feature) if feature["kind"] == "bytes" else []
    return [*logical, *content, *(_numbers(feature) if "histogram" in feature else []), *kinds]


def _numbers(feature: Document) -> list[str]:
    odd = [plural(feature["nans"], "NaN")] if feature["nans"] else []
    odd += [f"{feature['infinities']:,} infinite"] if feature["infinities"] else []
    if feature["min"] is None:
        return odd
    if (times := feature.get("times")) and all(times.values()):
        return [f"always {times['min']}"] if times["min"] == times["max"] else [times["min"], f"to {times['max']}"]
    low, high = feature["min"], feature["max"]
    if low == high:
        return [f"{number(low)} apart from {odd[0]}", *odd[1:]] if odd else [f"always {number(low)}"]
    mean = [] if feature["mean"] is None else [f"mean {number(feature['mean'], high - low)}"]
    middle = [_classes(feature)] if "classes" in feature else mean
    return [f"{number(low, high - low)} to {number(high, high - low)}", *middle, *odd]


def _classes(feature: Document) -> str:
    return f"{feature['distinct']:,} classes"


def _bytes(feature: Document) -> list[str]:
    content = feature["content"]
    others = [f"{content['others']:,} not {content['type']}"] if content["others"] else []
    if content["type"] == "empty":
        return ['always ""']
    if content["type"] == "text":
        return [*_text(feature), *others]
    is_even = content["size"]["min"] == content["size"]["max"]
    size = f"{'' if is_even else 'mean '}{human_size(content['mean_size'])}"
    if content["type"] == "binary":
        return ["binary", size]
    if content["type"] == "raw":
        shape = _shape(content, stored_first=content["channels_first"])
        layout = ["channels first"] if content["channels_first"] else []
        typed = f"{content['dtype']} {shape}".rstrip()
        what = f"raw pixels, likely {typed.removeprefix('uint8 ')}" if content["guessed"] else f"raw {typed}"
        return [what, *layout, size, *others]
    names = map(str.upper, content["formats"]) if content["type"] == "image" else content["dtypes"]
    return [f"{'/'.join(names)}{' tensor' * (content['type'] == 'tensor')} {_shape(content)}".rstrip(), size, *others]


def _shape(content: Document, stored_first: bool = False) -> str:
    if content["sides"]:
        sides = [extent(side) for side in content["sides"]]
    else:
        sides = [] if content["shape"] is None else shape_text(content["shape"]).split("×")
    sides = sides[-1:] + sides[:-1] if stored_first else sides
    return (" × " if any("–" in side for side in sides) else "×").join(sides)


def _text(feature: Document) -> list[str]:
    content, distinct = feature["content"], feature["distinct"]
    values = [each["value"] for each in feature.get("commonest") or feature.get("classes", [])]
    if distinct == 1:
        return [f"always {quoted(values[0])}"]
    if "classes" in feature:
        return ["text", _classes(feature)]
    if distinct == len(values) and len(", ".join(words := list(map(quoted, values)))) <= _ALL_WORDS_WIDTH:
        return words
    amount = f"{distinct:,} distinct" if distinct else f"{extent(content['size'])} bytes"
    return ["text", amount, f"e.g. {quoted(content['example'])}"]


def bar(share: float, width: int) -> str:
    """Any share above zero gets at least half a cell."""
    halves = math.ceil(2 * width * share)
    return "━" * (halves // 2) + "╸" * (halves % 2)
