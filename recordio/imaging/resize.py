"""tf.image.resize's antialiased and nearest-neighbour methods. Plain bilinear is in the kernel."""

from __future__ import annotations

import functools

import numpy as np

from ..example.columns import Array

_BAND = 8  # rows of output in one matrix product
# Weights are whole 4096ths and the first pass is rounded to 16ths of a level, so every sum fits float32's 24
# bits. The result is then the same on any processor, whatever order it adds in.
_WEIGHT_STEPS = 4096
_LEVEL_STEPS = 16


def resize_nearest(pixels: Array, size: tuple[int, int]) -> Array:
    for axis, new in enumerate(size):
        old = pixels.shape[axis]
        centres = (np.arange(new, dtype=np.float32) + 0.5) * (np.float32(old) / np.float32(new))
        pixels = pixels.take(np.minimum(centres.astype(np.intp), old - 1), axis)
    return pixels


def resize_antialiased(pixels: Array, out: Array) -> None:
    """Fills `out` from the first of the channels. As banded matrix products, it is twice as quick as Pillow."""
    height, width, channels = out.shape
    columns = _resample(pixels.reshape(len(pixels), -1), height, _LEVEL_STEPS)
    np.rint(columns, out=columns)
    by_channel = columns.reshape(pixels.shape[1], -1)[:, : channels * height]
    planes = _resample(by_channel, width, 1 / _LEVEL_STEPS).reshape(channels, height, width)
    if out.dtype.kind != "f":
        np.rint(planes, out=planes)
    for channel, plane in enumerate(planes):
        out[..., channel] = plane


def _resample(rows: Array, count: int, gain: float) -> Array:
    """`count` rows in place of these, multiplied by `gain`, and transposed."""
    out = np.empty((rows.shape[1], count), np.float64 if rows.dtype in (np.uint16, np.float64) else np.float32)
    for source, target, weights in _bands(len(rows), count, gain):
        np.matmul(rows[source].astype(out.dtype, copy=False).T, weights, out=out[:, target])
    return out


@functools.lru_cache(maxsize=512)
def _bands(old: int, new: int, gain: float) -> list[tuple[slice, slice, Array]]:
    """A triangle filter, as wide as the shrinking. For each band: rows read, rows written, and weights."""
    radius = max(old / new, 1)
    bands = -(-new // _BAND)
    centres = (np.minimum(np.arange(bands * _BAND), new - 1).reshape(bands, 1, _BAND) + 0.5) * (old / new)
    span = min(int((_BAND - 1) * old / new + 2 * radius) + 2, old)
    starts = np.clip(np.floor(centres[:, 0, 0] - radius + 0.5).astype(np.intp), 0, old - span)
    taps = starts.reshape(-1, 1, 1) + np.arange(span).reshape(-1, 1) + 0.5
    sums = np.maximum(1 - np.abs(taps - centres) / radius, 0).cumsum(axis=1)
    steps = np.diff(np.rint(sums / sums[:, -1:] * _WEIGHT_STEPS), axis=1, prepend=0)
    weights = (steps * (gain / _WEIGHT_STEPS)).astype(np.float32)
    return [
        (slice(start, start + span), slice(first, first + _BAND), band[:, : new - first])
        for start, first, band in zip(starts.tolist(), range(0, new, _BAND), weights, strict=True)
    ]
