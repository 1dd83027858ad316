"""A finding, and the phrases that all findings share."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...errors import Place
from ...storage import system
from ...text import plural
from .scan import Inspection

_MAX_INPUTS_IN_COMMAND = 4


class Finding(NamedTuple):
    code: str
    message: str
    command: str | None = None
    features: Sequence[str] = ()
    place: Place | None = None  # of a record that shows it
    drift: dict[str, Any] | None = None


def joined(words: Sequence[str], limit: int = 3) -> str:
    shown = [*words[:limit], f"{len(words) - limit:,} more"] if len(words) > limit + 1 else words
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def _as_argument(path: str) -> str:
    return system.join(".", path) if path.startswith("-") and path != "-" else path


class Reporter:
    """How findings name records and suggest commands."""

    def __init__(self, inspection: Inspection) -> None:
        self.inspection = inspection

    def command(self, name: str, *options: str, inputs: Sequence[str] = ()) -> str:
        inputs = inputs if inputs and self.inspection.input.is_records else self.inspection.input.paths
        shown = map(_as_argument, inputs) if len(inputs) <= _MAX_INPUTS_IN_COMMAND else ["FILES"]
        return shlex.join(["recordio", name, *shown, *self.inspection.flags, *options])

    def show(self, place: Place, *options: str) -> str:
        return self.command("cat", "--skip", str(place.record), "-n", "1", *options, inputs=[place.path])

    @property
    def spec(self) -> str:
        return self.command("inspect", "--spec", "tensorflow")

    def at(self, place: Place) -> str:
        return f"record {place.record}" + (f" of {place.path}" if len(self.inspection.files) > 1 else "")

    def some(self, count: int, place: Place, noun: str = "record") -> str:
        return self.at(place) if count == 1 else f"{plural(count, noun)}, such as {self.at(place)}"
