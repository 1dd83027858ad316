"""Helpers for tests. The framing here is written apart from the product's, so that it can judge it."""

import json
import os
import struct
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from crc32c import crc32c

import recordio

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_data"
COMMAND = str(Path(sys.executable).with_name("recordio"))
CORPUS = Path(os.environ["RECORDIO_CORPUS"]).resolve() if os.environ.get("RECORDIO_CORPUS") else None


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def masked_crc(data):
    crc = crc32c(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def frame(payload):
    length = struct.pack("<Q", len(payload))
    return length + masked_crc(length) + payload + masked_crc(payload)


def flip(data, position, bits=0xFF):
    return data[:position] + bytes([data[position] ^ bits]) + data[position + 1 :]


def write_payloads(path, payloads):
    Path(path).write_bytes(b"".join(map(frame, payloads)))
    return Path(path)


def write_examples(path, records, **options):
    with recordio.Writer(path, sync=False, **options) as writer:
        for record in records:
            writer.write(record)
    return Path(path)


def base_file(path, **options):
    """Five Examples, each with an `id` from 0 to 4 and 100 bytes in `x`; no manifest unless asked for."""
    records = ({"id": number, "x": bytes([65 + number]) * 100} for number in range(5))
    return write_examples(path, records, **{"manifest": False, **options})


def ids(paths, **options):
    return [record["id"][0] for record in recordio.read(paths, **options)]


def spawn(*arguments, **options):
    """The installed command, in a process of its own. Its streams are bytes."""
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, timeout=120, **options)


def corpus_records(*payloads):
    """Parameters for each record file of the corpus: its entry of expected.json, with a full `path`."""
    if CORPUS is None:
        return [pytest.param(None, marks=pytest.mark.skip(reason="RECORDIO_CORPUS is not set"))]
    entries = json.loads((CORPUS / "expected.json").read_text())
    return [
        pytest.param(entry | {"path": CORPUS / entry["path"]}, id=entry["path"].removeprefix("tfrecord/"))
        for entry in entries
        if not payloads or entry["payload"] in payloads
    ]
