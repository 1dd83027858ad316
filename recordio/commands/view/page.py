"""The page: one HTML file that runs no script and fetches nothing."""

from __future__ import annotations

import base64
import io
import statistics
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from itertools import groupby
from string import Template

from PIL import Image

from ...guess.annotations import LabelledBox, LabelledPoint
from ...text import plural, printable
from .paint import Colour, box_colours, clipped, fitted, mask_layer, mask_legend
from .tiles import Gallery, Tile

# Images up to this side are kept exactly, and enlarged as square pixels.
_ICON_SIDE = 128
_MASK_FRAME = (320, 320)
_NAME_WIDTH, _NAME_HEIGHT = 0.2, 0.09  # a box's name, roughly, as fractions of the image
_MOST_NAMES_STACKED = 2
_MOST_BOXES_COMPARED = 12


def html_page(gallery: Gallery) -> bytes:
    tiles, colours = gallery.tiles, box_colours(gallery.tiles)
    shown = {"masks": any(tile.mask is not None for tile in tiles), "boxes": any(tile.boxes for tile in tiles)}
    shown["keypoints"] = any(tile.keypoints for tile in tiles)
    switches = (f'<label><input type="checkbox" id="{name}" checked> {name}</label>' for name in shown if shown[name])
    legend = (f'<span class="key" style="{_tint(colour)}">{each}</span>' for each, colour in mask_legend(tiles).items())
    aspect = min(max(statistics.median(tile.thumbnail.width / tile.thumbnail.height for tile in tiles), 0.7), 2.5)
    has_rows = (gallery.request.per_class or 0) > 2  # each class starts one
    page = Template(files(__package__).joinpath("page.html").read_text("utf-8")).substitute(
        title=escape(gallery.title),
        subtitle=escape(gallery.subtitle),
        controls="".join([*legend, *switches]),
        columns=_columns(gallery),
        aspect=f"{aspect:.4f}",
        figures="\n".join(
            _figure(tile, gallery.caption(tile), colours, aspect, starts_row=has_rows and not position)
            for _, group in groupby(tiles, lambda tile: tile.chosen_for)
            for position, tile in enumerate(group)
        ),
    )
    return page.encode()


def _columns(gallery: Gallery) -> str:
    if gallery.request.size:
        return f"min({gallery.request.size}px, 100%)"
    are_icons = max(max(tile.thumbnail.size) for tile in gallery.tiles) <= _ICON_SIDE // 2
    return f"minmax(min({150 if are_icons else 250}px, 100%), 1fr)"


def _figure(tile: Tile, caption: str, colours: dict[str, Colour], frame_aspect: float, starts_row: bool) -> str:
    is_icon = max(tile.thumbnail.size) <= _ICON_SIDE
    url = _data_url(tile.thumbnail, "png" if is_icon else "jpeg")
    layers = [f'<img class="{"icon" if is_icon else "photo"}" alt="record {tile.number}" src="{url}">']
    if mask := mask_layer(tile, fitted(tile.thumbnail.size, _MASK_FRAME)):
        layers.append(f'<img class="mask" alt="" src="{_data_url(mask, "png")}">')
    for number, box in enumerate(tile.boxes):
        earlier = tile.boxes[max(number - _MOST_BOXES_COMPARED, 0) : number]
        layers.append(_box(box, colours[box.name], _neighbours(box, earlier)))
    layers += [_point(point, colours[point.name]) for point in tile.keypoints]
    stretch = tile.thumbnail.width / tile.thumbnail.height / frame_aspect
    extent = f"width:{min(stretch, 1):.3%};height:{min(1 / stretch, 1):.3%}"
    facts = [(printable(tile.source), f"{tile.format}, {plural(tile.shape[2], 'channel')}"), *tile.facts.items()]
    rows = "".join(f"<dt>{escape(name)}</dt><dd>{escape(text)}</dd>" for name, text in facts)
    start = ' class="first"' if starts_row else ""
    return (
        f'<figure{start}><div class="frame"><div class="image" style="{extent}">{"".join(layers)}</div></div>'
        f'<figcaption><b title="{escape(caption)}">{escape(caption)}</b><details>'
        f"<summary>#{tile.number} · {tile.size_text}</summary><dl>{rows}</dl></details></figcaption></figure>"
    )


def _neighbours(box: LabelledBox, earlier: Sequence[LabelledBox]) -> int:
    """How many names are already where this box's would go. Boxes often share a corner."""
    return sum(
        bool(each.name) and abs(each.ymin - box.ymin) < _NAME_HEIGHT and abs(each.xmin - box.xmin) < _NAME_WIDTH
        for each in earlier
    )


def _box(box: LabelledBox, colour: Colour, neighbours: int) -> str:
    left, top, right, bottom = clipped(box)
    extent = f"left:{left:.2%};top:{top:.2%};width:{right - left:.2%};height:{bottom - top:.2%}"
    name = f"<span>{escape(printable(box.name))}</span>" if box.name else ""
    sides = " high" * (top < 0.12) + " far" * (left > 0.6)
    extent += f";--row:{min(neighbours, _MOST_NAMES_STACKED)}" if neighbours else ""
    return f'<div class="box{sides}" style="{extent};{_tint(colour)}">{name}</div>'


def _point(point: LabelledPoint, colour: Colour) -> str:
    style = f"left:{point.x:.2%};top:{point.y:.2%};{_tint(colour)}"
    return f'<div class="point{" hidden" * point.is_hidden}" style="{style}"></div>'


def _tint(colour: Colour) -> str:
    return f"--tint:#{bytes(colour).hex()}"


def _data_url(image: Image.Image, file_format: str) -> str:
    file = io.BytesIO()
    image.save(file, file_format, quality=88, subsampling=0)
    return f"data:image/{file_format};base64,{base64.b64encode(file.getvalue()).decode()}"
