"""Noticing a feature that was asked for and that no record has, which is most often a slip of the keys."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .. import _kernel
from ..records.framing import Frames


def _names_in(frames: Frames, wanted: tuple[str, ...] | None) -> set[str]:
    found: set[str] = set()
    while len(frames):
        rows, columns, _ = _kernel.decode(frames.data, frames.bounds, wanted)
        found.update(column[0] for column in columns)
        if not rows:
            from .values import parse_payload

            if record := parse_payload(frames.payload(0)):
                found.update(record.features, record.feature_lists or ())
        frames = frames.slice(rows or 1)
    return found


class FeatureWatch:
    """Threads may share one. It costs nothing once every name has been seen."""

    def __init__(self, names: Iterable[str], advice: str = "`recordio inspect` lists the features") -> None:
        self._advice = advice
        self._unseen = set(names)
        self._first_names: set[str] | None = None

    def look(self, frames: Frames) -> None:
        if self._unseen and len(frames):
            self._unseen -= _names_in(frames, tuple(self._unseen))
            if self._unseen and self._first_names is None:
                self._first_names = _names_in(frames.slice(0, 1), None)

    def looking(self, stream: Iterable[Frames]) -> Iterator[Frames]:
        for frames in stream:
            self.look(frames)
            yield frames

    def missing(self) -> list[str]:
        """The names that were not seen; none if there were no records."""
        return [] if self._first_names is None else sorted(self._unseen)

    def complaints(self) -> list[str]:
        return list(map(self.complaint, self.missing()))

    def complaint(self, name: str) -> str:
        from difflib import get_close_matches

        known = {each.lower(): each for each in sorted(self._first_names or ())}
        close = get_close_matches(name.lower(), known, 1)
        advice = f"did you mean {known[close[0]]!r}?" if close else self._advice
        return f"no record that was read has a feature {name!r}; {advice}"
