import math
import struct

from recordio._kernel import messages, wire
from recordio.example.digest import content_digests
from recordio.example.values import Feature, Record, serialize_record
from recordio.records.framing import Frames


def digests(payloads, names=None):
    """Each record's digest, which must not depend on its neighbours."""
    together = content_digests(Frames.from_payloads(payloads), names)
    assert together.dtype == "V16"
    assert together.tolist() == [content_digests(Frames.from_payloads([each]), names).item() for each in payloads]
    return together.tolist()


def test_key_order_wire_form_and_the_kind_of_nan_do_not_count(kernel):
    a, b = ("a", messages.int64_feature([1, 2])), ("b", messages.float_feature(struct.pack("<f", math.nan)))
    unpacked, other_nan = ("a", wire.field(3, b"\x08\x01\x08\x02")), ("b", messages.float_feature(b"\1\0\xc0\xff"))
    forms = [a, b], [b, a], [unpacked, b], [a, other_nan], [("a", b""), b, a]
    assert len(set(digests([messages.map_field(1, pairs) for pairs in forms]))) == 1


def test_every_difference_in_content_counts(kernel):
    one = Feature("int64", [1])
    features = [
        Feature(None, []),
        *(Feature("int64", values) for values in ([], [0], [1], [1, 1])),
        *(Feature("float", values) for values in ([], [0.0], [-0.0], [1.0], [math.nan], [math.inf])),
        *(Feature("bytes", values) for values in ([], [b""], [b"", b""], [b"a"], [b"a\0"], [b"a", b"\0"])),
    ]
    records = [Record({}), Record({}, {}), Record({"b": one}), Record({}, {"a": []}), Record({}, {"a": [one, one]})]
    records += [Record({"a": each}) for each in features] + [Record({}, {"a": [each]}) for each in features]
    payloads = [*map(serialize_record, records), b"text", b"text\0"]
    assert len(set(digests(payloads))) == len(payloads)


def test_only_named_features_count(kernel):
    records = [Record({"a": Feature("int64", [a]), "b": Feature("int64", [b])}) for a, b in ((1, 1), (1, 2), (2, 2))]
    first, second, third = digests(list(map(serialize_record, records)), ["a"])
    assert first == second != third


def test_no_records(kernel):
    assert digests([]) == []
