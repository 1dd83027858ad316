"""inspect's report as lines of text. Lines are wrapped or shortened only on a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import click
from rich.cells import cell_len, set_cell_size

from recordio.commands.inspect.document import HISTOGRAM_BINS, Document
from recordio.errors import Place
from recordio.storage.names import parse_shard
from recordio.text import human_size, natural_key, plural, printable

from .inspect_findings import finding_lines
from .inspect_phrases import bar, number, percent, phrases, quoted, sparkline, type_of

_PAYLOADS = {"example": "Example", "sequence_example": "SequenceExample", "other": "other record"}
_UNLIMITED = 1 << 30
_MIN_VALUES_WIDTH = 21
_MIN_EXAMPLE_WIDTH = 12
_MAX_CLASSES = 20
_EXTREME_CLASSES = 5
_BAR_WIDTH = 10


def render(document: Document, width: int | None, colour: bool, show_codes: bool = False) -> Iterator[str]:
    page = _Page(document, width, colour)
    described = [*document["features"].items(), *document["feature_lists"].items()]
    blocks = [
        page.heading(),
        page.table(),
        page.kindless(),
        *(page.classes(name, feature["classes"]) for name, feature in described if _has_own_classes(name, document)),
        page.other_payloads(),
        finding_lines(document, page.width, page.style, show_codes),
    ]
    for index, lines in enumerate(filter(None, map(list, blocks))):
        yield from [""] if index else []
        yield from (line.rstrip(" ") for line in lines)


def _title(paths: list[str]) -> tuple[str, str]:
    shards = list(map(parse_shard, paths))
    sets = {shard and shard._replace(number=0) for shard in shards}
    if len(paths) > 1 and len(sets) == 1 and (first := shards[0]):
        some = f" ({len(paths):,} of its shards)" if len(paths) < first.total else ""
        return f"{first.stem}@{first.total}{first.ending}", some
    return str(Place(paths[0])), f" and {plural(len(paths) - 1, 'more file')}" if paths[1:] else ""


def _has_own_classes(name: str, document: Document) -> bool:
    """A label's text version, such as `label_name`, would only repeat the label's chart."""
    feature = document["features"].get(name) or document["feature_lists"][name]
    classes = feature.get("classes", [])
    if len(classes) < 2 or feature["kind"] != "bytes":
        return len(classes) > 1
    charts = (other.get("classes", []) for other in document["features"].values())
    named = ({(each["name"], each["count"]) for each in chart if each["count"]} for chart in charts)
    return {(each["value"], each["count"]) for each in classes} not in named


def _cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, max(width - 1, 0)) + "…"


def _fit(text: str, width: int) -> str:
    return set_cell_size(_cut(text, width), width)


def _flow(pieces: list[str], width: int, separator: str) -> list[str]:
    # No character is wider than two cells.
    if pieces and 2 * len(whole := separator.join(pieces)) <= width:
        return [whole]
    lines: list[str] = []
    for piece in pieces:
        room = width - cell_len(lines[-1] + separator) if lines else 0
        # An example is not worth a line of its own.
        if piece.startswith("e.g.") and cell_len(piece) > room:
            lines[-1] += separator + _cut(piece, room) if room >= _MIN_EXAMPLE_WIDTH else ""
        elif cell_len(piece) <= room:
            lines[-1] += separator + piece
        else:
            lines.append(piece)
    return [_cut(line, width) for line in lines]


class _Page:
    def __init__(self, document: Document, width: int | None, colour: bool) -> None:
        self.document = document
        self.width = max(width or _UNLIMITED, 40)
        self.grid_width = min(width or 80, 100)
        self.colour = colour

    def style(self, text: str, **how: Any) -> str:
        return click.style(text, **how) if self.colour and text.strip() else text

    def heading(self) -> Iterator[str]:
        document, files = self.document, self.document["files"]
        name, rest = _title([file["path"] for file in files])
        yield self.style(printable(name), bold=True) + rest
        counts = [plural(count, _PAYLOADS[each]) for each, count in document["payloads"].items() if count]
        if document["payloads"]["other"] == document["records"]:
            counts = [plural(document["records"], "record")]
        facts = [f"sampled: the first {', '.join(counts)}" if document["sampled"] else ", ".join(counts)]
        facts += [f"{document['skipped']:,} skipped"] if document["skipped"] else []
        facts += [] if document["bytes"] is None else [human_size(document["bytes"])]
        codecs = sorted({file["compression"] for file in files} - {None})
        stored = " and ".join("uncompressed" if codec == "none" else codec for codec in codecs)
        facts += [stored if document["format"] == "records" else f"read as {document['format']}"]
        facts += ["with a manifest"] if document["manifests"] else []
        facts += [printable(f"TFDS {each['name']} {each['version']}") for each in document["tfds"]]
        yield from _flow(facts, self.width, " · ")

    def table(self) -> Iterator[str]:
        sections = {"feature": self.document["features"], "feature list": self.document["feature_lists"]}
        sections = {title: features for title, features in sections.items() if features}
        everything = [item for features in sections.values() for item in features.items()]
        if not everything:
            return
        type_width = max(4, *(len(type_of(feature)) for _, feature in everything))
        rest = type_width + len("  " + "  present  size  ")
        longest = max(cell_len(printable(name)) for name in [*sections, *(name for name, _ in everything)])
        name_width = min(longest, max(self.width - rest - _MIN_VALUES_WIDTH, 12))
        for index, (title, features) in enumerate(sections.items()):
            yield from [""] if index else []
            yield self.style(f"{title:{name_width}}  {'type':{type_width}}  present  size  values", dim=True)
            for name in sorted(features, key=natural_key):
                yield from self.row(printable(name), features[name], name_width, type_width, name_width + rest)

    def kindless(self) -> Iterator[str]:
        if names := [printable(name) for name in self.document["kindless"]]:
            yield from _flow([f"Keys that never have a value: {names[0]}", *names[1:]], self.width, ", ")

    def row(self, name: str, feature: Document, name_width: int, type_width: int, indent: int) -> Iterator[str]:
        if cell_len(name) > name_width:
            yield self.style(name, bold=True)
            name = ""
        examples = self.document["records"] - self.document["payloads"]["other"]
        present = f"{percent(feature['present'] / examples):>7}"
        cells = [
            self.style(_fit(name, name_width), bold=True),
            self.style(f"{type_of(feature):{type_width}}", fg="yellow" if "kinds" in feature else None),
            self.style(present, fg="yellow") if feature["present"] < examples else present,
            f"{percent(feature['share']):>4}",
        ]
        room = max(self.width - indent, 12)
        pieces, spark = phrases(feature), sparkline(feature)
        if spark:
            spark = f"{spark:{HISTOGRAM_BINS}} "
            fits = len(spark) + cell_len(pieces[0]) <= room
            lines = _flow([spark + pieces[0], *pieces[1:]], room, ", ") if fits else [spark, *_flow(pieces, room, ", ")]
            lines[0] = self.style(spark, fg="cyan") + lines[0][len(spark) :]
        else:
            lines = _flow(pieces, room, ", ")
        yield "  ".join([*cells, lines[0]])
        yield from (" " * indent + line for line in lines[1:])

    def classes(self, name: str, classes: list[Document]) -> Iterator[str]:
        total, most = sum(each["count"] for each in classes), max(each["count"] for each in classes)
        title = f"{len(classes):,} classes"
        if len(classes) > _MAX_CLASSES:
            ranked = sorted(classes, key=lambda each: -each["count"])
            classes = ranked[:_EXTREME_CLASSES] + ranked[-_EXTREME_CLASSES:]
            title += f"; the {_EXTREME_CLASSES} largest and the {_EXTREME_CLASSES} smallest"
        yield self.style(printable(name), bold=True) + self.style(f": {title}", dim=True)
        values = [printable(v) if isinstance(v := each["value"], str) else number(v) for each in classes]
        digits = 0 if isinstance(classes[0]["value"], str) else max(map(len, values))
        labels = [
            f"{value:>{digits}} {printable(each['name'] or '')}".rstrip() or '""'
            for value, each in zip(values, classes, strict=True)
        ]
        figures = [f"{each['count']:>{len(f'{most:,}')},} {percent(each['count'] / total):>4}" for each in classes]
        rest = len(figures[0]) + _BAR_WIDTH + 5
        label_width = min(max(map(cell_len, labels)), self.width - rest)
        cells = [
            f"  {_fit(label, label_width)}  {figure} "
            + self.style(f"{bar(each['count'] / most, _BAR_WIDTH):{_BAR_WIDTH}}", fg="cyan")
            for label, figure, each in zip(labels, figures, classes, strict=True)
        ]
        in_two = len(cells) > _EXTREME_CLASSES and 2 * (label_width + rest) + 2 <= self.grid_width
        height = (len(cells) + 1) // 2 if in_two else len(cells)
        yield from ("  ".join(cells[row::height]) for row in range(height))

    def other_payloads(self) -> Iterator[str]:
        if not (other := self.document["other_payloads"]):
            return
        total = self.document["payloads"]["other"]
        basis = f" (from {other['examined']:,} of {total:,})" if other["examined"] < total else ""
        title = other["known_as"] or "payloads that are not Examples"
        yield self.style(title[0].upper() + title[1:], bold=True) + self.style(basis, dim=True)
        for each in sorted(other["contents"], key=lambda each: each["type"] == "message"):
            count = plural(each["records"], "record")
            if each["type"] == "message":
                yield f"{count} of protobuf" + (", with these fields:" if other["fields"] else "")
            else:
                yield _cut(f"{count} of {each['type']}, e.g. {quoted(each['example'])}", self.width)
        rows = list(_tree_rows(other["fields"], ""))
        widths = [max((cell_len(row[column]) for row in rows), default=0) for column in range(3)]
        for branch, kind, count, values in rows:
            start = f"{branch:{widths[0]}}  {kind:{widths[1]}}  "
            line = _cut(f"{start}{count:>{widths[2]}}  {values}", self.width)
            begin, end = len(start), len(start) + widths[2]
            yield line[:begin] + self.style(line[begin:end], dim=True) + line[end:]


def _tree_rows(fields: list[Document], stems: str) -> Iterator[tuple[str, str, str, str]]:
    for field in fields:
        is_last = field is fields[-1]
        if "min" in field:
            values = " to ".join(map(number, dict.fromkeys([field["min"], field["max"]])))
        elif "example" in field:
            values = f"e.g. {field['example'] if field['type'].startswith('fixed') else quoted(field['example'])}"
        else:
            values = "too deep or too wide to show" if field["fields"] is None else ""
        branch = f"{stems}{'└' if is_last else '├'} {field['number']} {field.get('name', '')}".rstrip()
        yield branch, field["type"], f"×{field['count']:,}", values
        yield from _tree_rows(field.get("fields") or [], stems + ("  " if is_last else "│ "))
