"""Examples, ordinary and odd, decode to what protobuf reads and encode to what protobuf writes."""

import itertools
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recordio._kernel import handover, messages, portable, wire
from recordio._kernel.wire import field
from recordio.example.codec import decode_runs, encode
from recordio.example.values import Feature, Record, parse_payload, plain_values, serialize_record
from recordio.records.framing import Frames

native = pytest.importorskip("recordio._kernel._native")

ITEMS = {"int64": st.integers(-(2**63), 2**63 - 1), "float": st.floats(width=32), "bytes": st.binary(max_size=150)}
KINDS = {"i": "int64", "": "int64", "f": "float", "größe/😀 of a long name": "float", "b": "bytes", "bb": "bytes"}


def features_of(kind):
    return st.builds(Feature, st.just(kind), st.lists(ITEMS[kind], max_size=3))


def maps_of(values):
    entries = st.one_of(st.tuples(st.just(name), values(kind)) for name, kind in KINDS.items())
    return st.lists(entries, max_size=4).map(dict)


def or_kindless(kind):
    return features_of(kind) | st.just(Feature(None, []))


EXAMPLES = maps_of(features_of).map(Record)
RECORDS = st.builds(
    Record, maps_of(or_kindless), st.none() | maps_of(lambda kind: st.lists(or_kindless(kind), max_size=2))
)
NAMES = st.none() | st.lists(st.sampled_from([*KINDS, "absent"]), max_size=3, unique=True).map(tuple)
EDITS = st.lists(st.tuples(st.integers(0, 999), st.integers(0, 2), st.binary(max_size=2)), min_size=1, max_size=2)


def mutated(payload, edits):
    for position, removed, added in edits:
        position %= len(payload) + 1
        payload = payload[:position] + added + payload[position + removed :]
    return payload


def through_columns(payloads):
    """Each record as `read` gives it, or None if it fits no batch."""
    for _, batch in decode_runs(Frames.from_payloads(payloads)):
        if batch is None:
            yield None
        for row in range(batch.rows if batch else 0):
            record = {
                name: column.row(row)
                for name, column in batch.columns.items()
                if column.present[row] or (column.kindless is not None and column.kindless[row])
            }
            lists = {
                name: [column.steps.row(step) for step in range(*column.offsets[row : row + 2])]
                for name, column in batch.feature_lists.items()
                if column.present[row]
            }
            yield record | ({"@feature_lists": lists} if lists else {})


def through_protobuf(payload):
    record = parse_payload(payload)
    if record is None or any(
        len({step.kind for step in steps} - {None}) > 1 for steps in (record.feature_lists or {}).values()
    ):
        return None
    return plain_values(record._replace(feature_lists=record.feature_lists or None))


def as_bytes(decoded):
    rows, columns, sequences = decoded
    listed = [
        (name, bool(steps), kind, *map(bytes, [*arrays, *(steps or ())])) for name, kind, *arrays, steps in columns
    ]
    return rows, sorted(listed), sequences


def check(payloads, names):
    """Returns whether the C kernel took the records, rather than leaving them to protobuf."""
    assert repr(list(through_columns(payloads))) == repr(list(map(through_protobuf, payloads)))  # NaN is not itself
    frames = Frames.from_payloads(payloads)
    chunk = frames.data, frames.bounds, names
    assert as_bytes(handover.decode(native, *chunk)) == as_bytes(portable.decode(*chunk))
    forms = bytes(number % 3 for number in range(len(names or ())))
    for style in (wire.STYLE_JSON, b""), (wire.STYLE_CANONICAL, b""), (wire.STYLE_CSV, forms):
        ours, theirs = handover.render(native, *chunk, *style), portable.render(*chunk, *style)
        assert [*map(bytes, ours)] == [*map(bytes, theirs)]
    return native.decode(*chunk)[0] == len(payloads)


@settings(max_examples=60)
@given(st.lists(RECORDS, max_size=4), NAMES)
def test_ordinary_records_are_decoded_in_c_as_protobuf_reads_them(records, names):
    assert check(list(map(serialize_record, records)), names)


@settings(max_examples=100)
@given(RECORDS, st.lists(EDITS, min_size=3, max_size=3), NAMES)
def test_mutated_records_are_decoded_as_protobuf_reads_them(record, mutations, names):
    payload = serialize_record(record)
    for edits in mutations:
        check([payload, mutated(payload, edits), payload], names)


@settings(max_examples=100)
@given(st.lists(st.lists(RECORDS, min_size=1, max_size=3), max_size=5), NAMES)
def test_concatenated_records_are_merged_as_protobuf_does(groups, names):
    check([b"".join(map(serialize_record, group)) for group in groups], names)


def test_every_change_of_one_bit_is_decoded_as_protobuf_reads_it():
    features = {"é": Feature("int64", [-1, 300]), "f": Feature("float", [0.5]), "b": Feature("bytes", [b"x"])}
    payload = serialize_record(Record(features, {"s": [Feature("int64", [1]), Feature(None, [])]}))
    changes = ((at, bytes([byte ^ 1 << bit])) for at, byte in enumerate(payload) for bit in range(8))
    assert {check([mutated(payload, [(at, 1, byte)])], None) for at, byte in changes} == {True, False}


@settings(max_examples=50)
@given(st.lists(EXAMPLES, min_size=1, max_size=4))
def test_columns_are_encoded_as_protobuf_would(kernel, records):
    payloads = list(map(serialize_record, records))
    frames = Frames.from_payloads(payloads)
    ((_, batch),) = decode_runs(frames)
    assert bytes(encode(batch).framed) == bytes(frames.framed)
    for record, payload in zip(records, payloads, strict=True):
        ours, theirs = messages.Example.FromString(payload), messages.Example(features={})
        for name, (kind, values) in record.features.items():
            listed = getattr(theirs.features.feature[name], f"{kind}_list")
            listed.SetInParent()
            listed.value.extend(values)
        assert len(payload) == theirs.ByteSize()
        assert ours.SerializeToString(deterministic=True) == theirs.SerializeToString(deterministic=True)


def entry(feature, key=b"a"):
    return field(1, field(1, key) + field(2, feature))


def example(*entries):
    return field(1, b"".join(entries))


def packed(*numbers):
    return field(3, field(1, bytes(numbers)))


UNKNOWN = b"\x78\x01"
WIRE_FORMS = {
    "empty payload": (b"", {}),
    "unpacked integers": (example(entry(field(3, b"\x08\x01\x08\x02"))), {"a": [1, 2]}),
    "unpacked floats": (example(entry(field(2, b"\x0d" + struct.pack("<f", 0.5)))), {"a": [0.5]}),
    "duplicate key": (example(entry(packed(1)), entry(packed(2))), {"a": [2]}),
    "kindless duplicate": (example(entry(packed(1)), entry(b"")), {"a": None}),
    "concatenated": (example(entry(packed(1))) + example(entry(packed(2), b"b")), {"a": [1], "b": [2]}),
    "two packed chunks": (example(entry(field(3, field(1, b"\1") + field(1, b"\2")))), {"a": [1, 2]}),
    "unpacked then packed": (example(entry(field(3, b"\x08\x01" + field(1, b"\2")))), {"a": [1, 2]}),
    "one list twice": (example(entry(packed(1) + packed(2))), {"a": [1, 2]}),
    "two kinds": (example(entry(packed(1) + field(1, field(1, b"x")))), {"a": [b"x"]}),
    "no kind": (example(entry(b"")), {"a": None}),
    "empty list": (example(entry(field(3, b""))), {"a": []}),
    "empty packed list": (example(entry(packed())), {"a": []}),
    "padded varint": (example(entry(packed(0x81, 0x80, 0))), {"a": [1]}),
    "value before key": (example(field(1, field(2, packed(1)) + field(1, b"a"))), {"a": [1]}),
    "lists before context": (field(2, entry(field(1, packed(1)))) + example(), {"@feature_lists": {"a": [[1]]}}),
    "entry without a value": (example(field(1, field(1, b"a"))), {"a": None}),
    "entry without a key": (example(field(1, field(2, packed(1)))), {"": [1]}),
    "list of Examples": (field(1, example(entry(packed(1)))), None),
    "unknown in Example": (example(entry(packed(1))) + UNKNOWN, None),
    "unknown in Features": (example(entry(packed(1)), UNKNOWN), None),
    "unknown in entry": (example(field(1, field(1, b"a") + field(2, packed(1)) + UNKNOWN)), None),
    "unknown in Feature": (example(entry(packed(1) + UNKNOWN)), None),
    "unknown in list": (example(entry(field(3, field(1, b"\1") + UNKNOWN))), None),
    "key not UTF-8": (example(entry(packed(1), b"\xff")), None),
    "surrogate key": (example(entry(packed(1), b"\xed\xa0\x80")), None),
    "cut varint": (example(entry(packed(0x80))), None),
    "eleven-byte varint": (example(entry(packed(*[0xFF] * 10, 1))), None),
    "cut float": (example(entry(field(2, field(1, b"abc")))), None),
    "string in field 1": (field(1, b"hello"), None),
}


@pytest.mark.parametrize("form", WIRE_FORMS)
def test_odd_wire_forms_among_ordinary_records(kernel, form):
    payload, expected = WIRE_FORMS[form]
    ordinary = example(entry(packed(7)))
    assert list(through_columns([ordinary, payload, ordinary])) == [{"a": [7]}, expected, {"a": [7]}]
    assert through_protobuf(payload) == expected


def table_row(number):
    return example(entry(packed(number % 100)), entry(field(1, field(1, b"%d" % number)), b"text"))


@pytest.mark.parametrize("form", WIRE_FORMS)
@pytest.mark.parametrize("names", [None, ("a",), ("text", "b")])
def test_odd_wire_forms_anywhere_in_a_chunk(form, names):
    payload, rows = WIRE_FORMS[form][0], list(map(table_row, range(12)))
    check([payload, *rows, payload, rows[3] + payload, payload + rows[4], *rows, payload], names)


@pytest.fixture
def to_python(monkeypatch):
    """The payloads that protobuf is given."""
    seen, parse = [], messages.parse
    monkeypatch.setattr(messages, "parse", lambda payload: seen.append(bytes(payload)) or parse(payload))
    return seen


ODD_RECORDS = {form: payload for form, (payload, _) in WIRE_FORMS.items()} | {
    "concatenated sequences": field(2, entry(field(1, packed(1)))) * 2,
    "another kind": example(entry(messages.bytes_feature([b"x"]))),
    "key with a control character": example(entry(packed(1), b"\x1b")),
    "reserved key": example(entry(packed(1), b"@feature_lists")),
}


@pytest.mark.parametrize("form", ODD_RECORDS)
def test_only_the_odd_records_go_to_python(form, to_python):
    odd = ODD_RECORDS[form]
    payloads = [odd if number % 100 == 50 else table_row(number) for number in range(300)]
    frames, done = Frames.from_payloads(payloads), 0
    while done < len(frames):
        done += handover.decode(native, frames.data, frames.bounds[done:], None)[0] or 1
    handover.render(native, frames.data, frames.bounds, None, wire.STYLE_JSON, b"")
    # A record that stops a run is met again as the next starts, and so is the one after it if its kind differs.
    assert set(to_python) <= {odd, *payloads[51::100]} and len(to_python) <= 3 * 5
    check(payloads, None)


def test_unusual_records_are_parsed_once_and_make_one_result(to_python):
    payloads = [table_row(number) + table_row(number + 1) for number in range(200)]
    frames = Frames.from_payloads(payloads)
    assert handover.decode(native, frames.data, frames.bounds, None)[0] == 200
    assert to_python == payloads


def test_c_is_seldom_asked_to_render_a_chunk_of_other_payloads(to_python):
    frames = Frames.from_payloads([b"no Example"] * 1000)
    handover.render(native, frames.data, frames.bounds, None, wire.STYLE_JSON, b"")
    assert len(to_python) <= 1010


def test_sparse_records_stop_both_kernels_at_the_same_row(to_python):
    wide = example(*(entry(packed(1), b"%d" % number) for number in range(2000)))
    for payloads in [wide, *map(table_row, range(1500))], [*map(table_row, range(1500)), wide]:
        frames = Frames.from_payloads(payloads)
        to_python.clear()
        ours = handover.decode(native, frames.data, frames.bounds, None)
        assert len(to_python) <= 1 and 0 < ours[0] < len(frames)
        assert as_bytes(ours) == as_bytes(portable.decode(frames.data, frames.bounds, None))


def test_an_exception_while_a_record_is_rewritten_is_passed_on():
    def interrupt(payload):
        raise KeyboardInterrupt

    frames = Frames.from_payloads([table_row(0), table_row(1) * 2])
    with pytest.raises(KeyboardInterrupt):
        native.decode(frames.data, frames.bounds, None, interrupt)
    with pytest.raises(KeyboardInterrupt):
        native.render(frames.data, frames.bounds, None, wire.STYLE_JSON, b"", interrupt)


def test_garbage_in_a_feature_that_is_not_asked_for_is_still_noticed(kernel):
    frames = Frames.from_payloads([example(entry(packed(1)), entry(b"\xff\xff", b"b"))])
    assert [batch for _, batch in decode_runs(frames, ["a", "not UTF-8 \udcff"])] == [None]


def test_a_signalling_nan_keeps_its_bits(kernel):
    frames = Frames.from_payloads([example(entry(field(2, field(1, b"\x01\0\x80\x7f"))))])
    ((_, batch),) = decode_runs(frames)
    assert bytes(encode(batch).framed) == bytes(frames.framed)


def test_a_new_key_in_every_record_does_not_make_a_square_of_cells(kernel):
    frames = Frames.from_payloads(example(entry(packed(1), b"%d" % number)) for number in range(3000))
    batches = [batch for _, batch in decode_runs(frames)]
    assert sum(batch.rows for batch in batches) == 3000
    assert max(batch.rows * len(batch.columns) for batch in batches) < 2_500_000


@pytest.mark.parametrize("form", ODD_RECORDS)
@pytest.mark.parametrize("names", [None, ("text",)])
def test_a_table_is_read_alike_wherever_it_is_interrupted(form, names):
    odd, payloads = ODD_RECORDS[form], []
    for length, other in (8, odd), (9, table_row(1) + odd), (17, example(entry(packed(1)))), (40, odd), (150, odd):
        payloads += [*map(table_row, range(length)), other]
    check(payloads, names)


def test_every_change_of_one_bit_in_a_table_is_decoded_as_protobuf_reads_it():
    features = {
        "a name of 18 bytes": Feature("int64", [300]),
        "f": Feature("float", [0.5]),
        "b": Feature("bytes", [b"x"]),
    }
    payload = serialize_record(Record(features))
    for at, bit in itertools.product(range(len(payload)), range(8)):
        changed = mutated(payload, [(at, 1, bytes([payload[at] ^ 1 << bit]))])
        frames = Frames.from_payloads([*[payload] * 12, changed, *[payload] * 4])
        chunk = frames.data, frames.bounds, None
        assert as_bytes(handover.decode(native, *chunk)) == as_bytes(portable.decode(*chunk))
