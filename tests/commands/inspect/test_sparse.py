"""Sparse and wide records are read in ways of their own, which must give the report that the ordinary way does."""

import math
import random

import pytest

from recordio._kernel.wire import field
from recordio.commands.inspect import profile, scan
from recordio.example import wide
from recordio.example.sparse import sparse_columns
from recordio.example.values import Feature, Record, serialize_feature, serialize_record
from recordio.records.framing import Frames
from support import write_payloads

ONE = serialize_feature(Feature("int64", [1]))


def entry(key, value=ONE):
    return field(1, field(1, key) + field(2, value))


@pytest.fixture(scope="module")
def payloads():
    rng = random.Random(0)

    def feature(key):
        if key % 4 == 0:
            return Feature("bytes", [rng.choice([b"", b"a", "é".encode() * 3])])
        if key % 4 == 1:
            return Feature("float", [rng.choice([0.5, 2.0, math.nan])] * rng.choice([0, 1, 40]))
        return Feature("int64", [rng.randrange(-5, 10**key % 997)]) if rng.random() < 0.9 else Feature(None, [])

    def record(number):
        features = {f"{'a long key/' * (key % 3)}{key}": feature(key) for key in rng.sample(range(300), 2)}
        features["label"] = Feature("int64", [number // 400])
        if number % 100 == 1:
            features |= {"image": Feature("bytes", [b"\0\1\2" * 100]), "height": Feature("int64", [10])}
            features |= {"width": Feature("int64", [10]), "bbox": Feature("float", [0, 0, 2, 2])}
        return serialize_record(Record(features))

    return [*map(record, range(2000)), b"", field(1, b""), field(1, entry(b"last"))]


@pytest.mark.parametrize("gathered", [1, 50, 8192])
def test_the_same_report_as_from_ordinary_batches(cli, payloads, monkeypatch, gathered):
    monkeypatch.setattr("recordio.example.sparse._GATHERED_ENTRIES", gathered)
    write_payloads("f", payloads)
    used = []
    monkeypatch.setattr(profile, "sparse_columns", lambda frames: used.append(sparse_columns(frames)) or used[-1])
    report = cli("inspect", "f", "--json").json
    assert len(used[0]) > 290
    assert {"box_range", "conflicting_labels", "sorted_labels"} < {each["code"] for each in report["findings"]}
    monkeypatch.setattr(profile, "is_sparse", lambda frames: False)
    assert cli("inspect", "f", "--json").json == report


@pytest.mark.parametrize(
    "odd",
    [
        field(1, entry(b"x") + entry(b"x")),
        field(1, entry(b"x")) + field(1, entry(b"y")),
        field(1, field(1, field(2, ONE) + field(1, b"x"))),
        field(1, entry(b"x", serialize_feature(Feature("float", [1.0])))),
        field(1, entry(b"x", b"\x7f")),
        field(1, entry(b"\xff")),
        field(1, entry(b"x"))[:-1],
        field(2, b""),
        b"\n\xff\xff\xff\xff\xff\xff",
        b"\n",
    ],
)
def test_unusual_records_are_left_to_the_ordinary_decoder(odd, kernel):
    usual = field(1, entry(b"x"))
    assert sparse_columns(Frames.from_payloads([usual, b"", usual]))["x"].rows.tolist() == [0, 2]
    assert sparse_columns(Frames.from_payloads([usual, odd, usual])) is None


def test_joined_chunks_keep_the_places_of_their_records(cli, monkeypatch):
    def payload(value):
        return serialize_record(Record({f"f{key}": Feature("float", [value]) for key in range(40)}))

    write_payloads("a", [payload(1.0)] * 30)
    write_payloads("b", [payload(1.0)] * 25 + [payload(math.nan)])
    report = cli("inspect", "a", "b", "--json").json
    assert report["findings"][0]["place"]["record"] == 25
    monkeypatch.setattr(scan, "_CHUNK_SIZE", 3000)
    monkeypatch.setattr(wide, "_MIN_WIDE_CHUNK_SIZE", 3000)
    assert cli("inspect", "a", "b", "--json").json == report
