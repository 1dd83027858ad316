"""Builds kernel.c's libFuzzer targets with clang, under AddressSanitizer and UBSan, and runs them."""

import re
import shutil
import struct
import subprocess
from pathlib import Path

from recordio.example.coerce.objects import ObjectEncoder
from recordio.records.framing import Frames

HERE = Path(__file__).parent
KERNEL = HERE.parent / "recordio" / "_kernel" / "c"
FLAGS = ["-std=c11", "-g", "-O1", "-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]

RECORDS = [
    {"label": 3, "score": [0.5, float("nan")], "name": "text", "ids": [-1, 2**62, 300]},
    {"label": 4, "kindless": None, "größe/😀": [b"", b"\0\xff" * 100]},
    {"label": 5, "@feature_lists": {"steps": [[1, 2], None, [3]], "words": [["a"], ["b", "c"]]}},
    {f"key{number}": number for number in range(70)},
    {},
]


def seeds() -> list[bytes]:
    """Inputs that reach the depths of each target, in the layouts that kernel.c reads."""
    payloads = [ObjectEncoder().encode(record) for record in RECORDS]
    # Each of these is read, taken back at the 0xff, and read again from what follows it.
    rewritten = [payload + b"\xff" + payload for payload in (payloads[2], payloads[3])]
    concatenated = payloads[0] + payloads[2]
    sized = [struct.pack("<H", len(payload)) + payload for payload in (*payloads, *rewritten, concatenated)]
    # Enough of a table to be read a column at a time, and a record that ends that.
    rows = [{"a long name": 40 * row, "f": 0.5, "s": "w" * row} for row in range(24)]
    rows[19]["s"] = ["two", "words"]
    table = b"".join(struct.pack("<H", len(payload)) + payload for payload in map(ObjectEncoder().encode, rows))
    first = bytes(Frames.from_payloads(payloads[:1]).framed)
    tables = struct.pack("<6f", 0, 0.5, 0.25, 1, 0.5, 0), struct.pack("<4f", 0, 0.5, 1, 0.25)
    steps = [16, 16, 3, 4, 3, 4, 0, 0, 15, 14, 6, 7, 5, 9, 1, 2]
    by_target = [
        [b"\1\0" + bytes(Frames.from_payloads(payloads).framed), b"\0\3junk" + first],
        [name + records for name in (b"\0", b"\5label") for records in (*sized, b"".join(sized), table)],
        [bytes([2, 0, len(first)]) + first],
        [bytes([2, 1, kind, 1, 97, 2, 1, 1, 3, 0, 1, 2, 3, 0, 4, 9, 16, *range(16)]) for kind in (1, 2, 3)],
        [bytes([2, 3, 0, 1, 4, 2, 1, 0, 4, *range(12)])],
        [bytes([100, 1, 3, 33, *range(200)])],
        [bytes([2, 3, 2, 2, 4, 3, kind, *range(24), len(taps)]) + taps * 2 for kind in (0, 1) for taps in tables],
        [bytes([style, style]) + name + b"".join(sized) for style in range(3) for name in (b"\0", b"\5steps")],
        [b"\xff" + struct.pack("<ff", number, 0) for number in (0.1, 1e-45, 3e38)],
        [bytes([3, 4, 4, 5, 9, 3, 1, flags, 2, *steps * 2, *range(256), *range(256)]) for flags in (0, 1, 21, 62)],
        [bytes([room, 7, 0, 0, 3, 6, 7, 38, 69]) + b"abcabc\0" + b"x" * 110 for room in (20, 200)],
        [b"\0-0.250", b"\0001234567.9012345", b"\1-123456789012345678"],
    ]
    return [bytes([target]) + seed for target, inputs in enumerate(by_target) for seed in inputs]


def python_free_sources() -> list[Path]:
    return [
        path
        for path in sorted(KERNEL.glob("*.c"))
        if not re.search(r'Python\.h|"(block|objects)\.h"', path.read_text())
    ]


def write_seeds(corpus: Path) -> list[Path]:
    corpus.mkdir(parents=True, exist_ok=True)
    paths = {corpus / f"seed-{number}": content for number, content in enumerate(seeds())}
    for path, content in paths.items():
        path.write_bytes(content)
    return list(paths)


def fuzz_kernel(seconds: int, seed: int, folder: Path) -> bool:
    """The corpus stays in `folder`, so a later run goes on from it; so does any input that fails."""
    if not shutil.which("clang"):
        raise SystemExit("fuzzing the kernel needs clang with libFuzzer")
    program, corpus = folder / "kernel", folder / "corpus"
    write_seeds(corpus)
    subprocess.run(
        ["clang", *FLAGS, f"-I{KERNEL}", HERE / "kernel.c", *python_free_sources(), "-o", program], check=True
    )
    options = [f"-max_total_time={seconds}", f"-seed={seed}", "-max_len=4096", "-timeout=20", "-print_final_stats=1"]
    return subprocess.run([program, *options, f"-artifact_prefix={folder}/", corpus]).returncode == 0
