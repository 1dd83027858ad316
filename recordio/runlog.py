"""What a run has met so far: faults that were skipped, things worth a note, and progress."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable

from .errors import DataError, UsageError


class RunLog:
    """Shared by a run's threads. It also holds the policy: fail on the first fault, or skip."""

    def __init__(
        self,
        on_error: str = "fail",
        max_errors: int | None = None,
        on_fault: Callable[[DataError], object] | None = None,
        on_caution: Callable[[str], object] | None = None,
    ) -> None:
        if on_error not in ("fail", "skip"):
            raise UsageError(f"on_error must be 'fail' or 'skip', not {on_error!r}")
        self.skips = on_error == "skip"
        self.max_errors = max_errors
        self.on_fault = on_fault
        self.on_caution = on_caution
        self.faults = 0
        self.tallies: Counter[str] = Counter()
        self.phase = ""
        self.unit = "bytes"
        self.total: int | None = None
        self.done = 0
        self._lock = threading.Lock()

    def fault(self, error: DataError) -> None:
        """Raise `error`, or, when skipping, report it and return so that the caller can go on."""
        if not self.skips:
            raise error
        with self._lock:
            self.faults += 1
            if self.max_errors is not None and self.faults > self.max_errors:
                hint = f"that is more faults than --max-errors {self.max_errors} allows"
                raise DataError(error.cause, error.place, hint)
            if self.on_fault:
                self.on_fault(error)

    def tally(self, note: str, count: int = 1) -> None:
        """Count something for the summary. `note` says where the number goes, as `{count}`."""
        if count:
            with self._lock:
                self.tallies[note] += count

    def caution(self, note: str, count: int = 1) -> None:
        """A tally that says values may be wrong. The library prints no summary, so it is told at once."""
        if count and self.on_caution and note not in self.tallies:
            self.on_caution(note.replace("{count}", "some", 1))
        self.tally(note, count)

    def notes(self) -> list[str]:
        return [note.replace("{count}", f"{count:,}", 1) for note, count in sorted(self.tallies.items())]

    def begin(self, phase: str, total: int | None, unit: str = "bytes") -> None:
        self.phase, self.total, self.unit, self.done = phase, total, unit, 0

    def advance(self, amount: int) -> None:
        with self._lock:
            self.done += amount

    def silent(self) -> RunLog:
        """A log with this policy, for an extra pass whose faults and notes will be met again."""
        return RunLog("skip" if self.skips else "fail", self.max_errors)
