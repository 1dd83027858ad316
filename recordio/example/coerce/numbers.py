"""Which numbers overflow int64 or float32, which lose precision, and how both are reported."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from ...errors import DataError, Place
from ...run import Log
from ...text import option
from ..columns import Array

FLOAT32_OVERFLOW = 2.0**128 - 2.0**103  # the smallest number that rounds to infinity
FLOAT64_WHOLE_LIMIT = 2.0**53  # from here on, float64 lacks some whole numbers
_FEW = 16
_MIN_EXPONENT = -46  # smaller numbers round to zero
# By decimal exponent, the factor that puts six digits before the point.
_SIX_DIGIT_SCALES = 10.0 ** (5 - np.arange(_MIN_EXPONENT, 39))


def fits_int64(number: float) -> bool:
    return -(2**63) <= number < 2**63


def to_float32(values: Array) -> Array:
    with np.errstate(over="ignore", under="ignore", invalid="ignore"):
        return values.astype(np.float32)


def overflows(values: Array) -> Array:
    """Which uint64s are too large for int64, or which finite float64s are too large for float32."""
    if values.dtype.kind == "u":
        return values > np.iinfo(np.int64).max
    infinite = np.isinf(to_float32(values))
    return np.asarray(infinite & np.isfinite(values) if infinite.any() else infinite)


def loses_digits(values: Array) -> Array:
    """Which float64s print differently once stored as float32: 16777217 and 0.123456789, but not 0.1."""
    narrow = to_float32(values)
    lost: Array = (narrow != values) & np.isfinite(narrow)
    rows = np.flatnonzero(lost)
    with np.errstate(all="ignore"):
        inexact = np.abs(values.take(rows))
        scale = _SIX_DIGIT_SCALES.take((np.log10(inexact) - _MIN_EXPONENT).astype(np.intp), mode="clip")
        # Most values with more than nine digits are settled here, in one pass.
        nine_digits = inexact * scale * 1000
        short = np.flatnonzero(np.abs(np.rint(nine_digits) - nine_digits) < 2e-3)
        short = short[narrow[rows[short]] != 0]  # a value that underflows has lost every digit
        rows, scale = rows[short], scale[short]
        wanted, stored = values[rows] * scale, narrow[rows] * scale
        for _ in 6, 7, 8, 9:  # significant digits
            lost[rows[np.abs(np.rint(stored) - wanted) < 1e-6]] = False
            wanted, stored = wanted * 10, stored * 10
    return lost


def any_loses_digits(values: Array) -> bool:
    """For one record's values, which are often too few to pay for NumPy's calls. None may overflow."""
    if len(values) > _FEW:
        return bool(loses_digits(values).any())
    pairs = zip(values.tolist(), values.astype(np.float32), strict=True)
    return any(value == value and value != float(narrow) and value != float(str(narrow)) for value, narrow in pairs)


def count_lost_digits(values: Array) -> int:
    return int(np.count_nonzero(loses_digits(values.reshape(-1))))


def _type_hint(name: str, type_name: str) -> str:
    return f"{option('type', {name: 'float64' if type_name == 'float32' else 'text'})} stores the values exactly"


def note_lost_digits(name: str, count: int, log: Log, hint: str | None = None) -> None:
    """`hint` says how to keep the values exact. The default suits formats that have the `type` option."""
    if count:
        log.warn(
            f"{{count}} value(s) of {name!r} lost precision as float32; {hint or _type_hint(name, 'float32')}", count
        )


def is_too_long_for_float(whole: int | str) -> bool:
    """Whether even float64 would change this whole number, as it does most ids of 17 digits or more."""
    return Decimal(whole) not in (Decimal(float(whole)), Decimal(repr(float(whole))))


def note_too_long(name: str, count: int, log: Log) -> None:
    log.warn(f"{{count}} whole number(s) of {name!r} are too long for a float; {_type_hint(name, 'float64')}", count)


def note_float_losses(name: str, numbers: Sequence[float] | Array, log: Log, type_name: str = "float32") -> None:
    """For numbers as they were read, of which some may be whole."""
    wide = np.array(numbers, np.float64)
    large = np.flatnonzero(np.abs(wide) >= FLOAT64_WHOLE_LIMIT).tolist()
    long = [at for at in large if not isinstance(numbers[at], float) and is_too_long_for_float(int(numbers[at]))]
    note_too_long(name, len(long), log)
    if type_name == "float32":
        wide[long] = 0
        note_lost_digits(name, count_lost_digits(wide), log)


def overflow_error(
    name: str,
    value: object,
    type_name: str,
    place: Place | None = None,
    hint: str | None = None,
    error: type[DataError] = DataError,
) -> DataError:
    """`hint` is as in `note_lost_digits`."""
    digits = str(value)
    shown = digits if len(digits) <= 40 else digits[:39] + "…"
    return error(f"{shown} in {name!r} is too large for {type_name}", place, hint or _type_hint(name, type_name))
