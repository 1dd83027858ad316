"""`--map`: a user's function as the last change to a job's records."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..core.source import AnySource
from ..dataset.copying import encode_results
from ..dataset.features import choose_features
from ..dataset.steps.decoding import LateDecodingError
from ..dataset.stored import StoredFeatures, StoredRecord
from ..engine import stop_point
from ..errors import DataError, UsageError
from ..example.schema import Schema
from ..records.framing import Frames
from ..run import Log, Run
from ..writing.steps import Change, Job, edited_schema
from .user_function import LoadedFunction, UserFunction, describe_failure


def with_map(job: Job, function: UserFunction, run: Run) -> Job:
    if job.source.stores_frames and job.source.total_size() is None:
        hint = "save the records to a file first"
        raise UsageError("--map takes the features' shapes from the first records, so it can't read a pipe", hint=hint)

    def check(records: int) -> None:
        if job.check:
            job.check(records)
        if not records and not job.output.allow_empty and _dropped_note(function) in run.notes:
            cause = f"{function.name} returned None for every record, so there are none to write to {job.output.path}"
            raise DataError(cause, hint="does it return the record? --allow-empty writes the output all the same")

    return replace(job, changes=[*job.changes, MapChange(function, function.load().files)], check=check)


def _dropped_note(function: UserFunction) -> str:
    return f"dropped {{count}} record(s) for which {function.name} returned None"


@dataclass(frozen=True)
class MapChange:
    function: UserFunction
    dependencies: Sequence[str]
    features: StoredFeatures | None = None
    skips: bool = False

    calls_user_code = True
    drops_records = True

    def fitted_to(self, source: AnySource, earlier: Sequence[Change], run: Run) -> MapChange:
        features = choose_features(source, None, None, run, earlier)
        return replace(self, features=StoredFeatures(features, edited_schema(source.schema, earlier)), skips=run.skips)

    def edit_schema(self, schema: Schema) -> Schema:
        return {}

    def apply(self, frames: Frames, log: Log) -> Frames:
        assert self.features
        log.learned.clear()  # a plugin's types, which are those of the function's input
        return encode_results(self._results(self.features.records(frames, log), log), log)

    def _results(self, records: list[StoredRecord], log: Log) -> Iterator[tuple[StoredRecord, Any]]:
        """Each is encoded before the next call, since a function may reuse its dict or its arrays."""
        loaded, faults = self.function.load(), len(log.faults)
        for record in records:
            stop_point()
            if len(log.faults) > faults and not self.skips:
                return
            if (result := self._call(loaded, record)) is None:
                log.note(_dropped_note(self.function))
            else:
                yield record, result

    def _call(self, loaded: LoadedFunction, record: StoredRecord) -> Mapping[str, Any] | DataError | None:
        try:
            result = loaded.call(record.element())
        except LateDecodingError as error:
            return error
        except MemoryError:
            raise
        except (Exception, SystemExit) as error:
            return DataError(f"{self.function.name} raised {describe_failure(error, loaded.files)}")
        if result is None or isinstance(result, Mapping):
            return result
        return DataError(f"{self.function.name} returned {type(result).__name__}", hint="return a dict, or None")
