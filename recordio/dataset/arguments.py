"""Checking a step's arguments when it is made, and not later on a worker thread."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from typing import Any

from ..errors import UsageError


def at_least(least: int, value: Any, name: str) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise UsageError(f"{name} must be a whole number from {least}, not {value!r}")
    return operator.index(value)


def check_function(function: Callable[..., Any], taker: str, *parameters: str) -> None:
    """`taker` is going to call the function with one argument for each of the `parameters`."""
    wanted = f"{taker} takes a function of ({', '.join(parameters)})"
    if not callable(function):
        raise UsageError(f"{wanted}, not {type(function).__name__}")
    try:
        # A decorator may change the arguments of the function that it wraps.
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):  # a built-in that has no signature
        return
    try:
        signature.bind(*parameters)
    except TypeError:
        raise UsageError(f"{wanted}, and this one is of ({', '.join(signature.parameters)})") from None
