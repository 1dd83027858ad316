import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, SAMPLES

EXPECTED = {
    "csv_batches.py": r"(\(64, 2\) float32 \[[\d ]+\]\n){3}",
    "jpeg_batches.py": r"(\(4, 64, 64, 3\) float32 \[[\d ]+\]\n)+",
    "image_mask_pairs.py": r"(\(4, 48, 64, 3\) \(4, 48, 64, 1\) class ids \[ *0 [\d ]+\]\n)+",
    "cifar_round_trip.py": r"(\(50, 32, 32, 3\) same pixels: True\n){2}",
    "queues.py": r"(\(32, 32, 32, 3\) \(32,\)\n){3}\(4, 32, 32, 3\) \(4,\)\ndone\n",
}


def run_script(path, *arguments):
    return subprocess.run([sys.executable, path, *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout


@pytest.mark.parametrize("name", EXPECTED)
def test_example_prints_its_batches(name):
    assert re.fullmatch(EXPECTED[name], run_script(ROOT / "examples" / name))


@pytest.mark.interop
def test_the_pytorch_example_learns(cli):
    cli("convert", "cifar", SAMPLES / "cifar-10-batches-bin", "-o", "{split}.tfrecords")
    out = run_script(ROOT / "examples" / "train_pytorch.py", "train.tfrecords", "test.tfrecords")
    before, after = map(float, re.findall(r"accuracy ([\d.]+)", out))
    assert before <= 0.3
    assert after >= 0.9


def test_the_sample_cifar_files_are_what_their_script_draws():
    run_script(SAMPLES / "draw_cifar.py", ".")
    drawn, kept = (
        {p.name: p.read_bytes() for p in (root / "cifar-10-batches-bin").iterdir()} for root in (Path(), SAMPLES)
    )
    assert drawn == kept


def test_the_sample_data_stays_under_a_megabyte():
    assert sum(path.stat().st_size for path in SAMPLES.rglob("*") if path.is_file()) < 1_000_000
