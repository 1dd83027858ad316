"""Running and timing processes. It stays small, since a child's peak memory starts from its parent's."""

import json
import os
import platform
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parent
INPUTS = {
    "convert_cifar": "cifar/*.bin",
    "images": "photos/*/*.jpg",
    "csv": "table.csv",
    "cifar": "cifar.tfrecords",
    "table": "table.tfrecords",
    "photos": "photos.tfrecords",
}


class Timing(NamedTuple):
    work: float
    whole: float
    megabytes: float


def timed(command, **environment):
    """The output, seconds and peak megabytes of a process."""
    command = list(map(str, command))
    with tempfile.TemporaryFile("w+") as log:  # TensorFlow logs at every start
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=os.environ | environment)
        out = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            log.seek(0)
            raise SystemExit(f"{log.read()}failed: {shlex.join(command)}")
    return out, seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def job_command(tool, job, root):
    return [sys.executable, HERE / "job.py", tool, job, root, root / "out" / f"{tool}.tfrecords"]


def warm(root, job):
    """Every tool starts with its input in the page cache."""
    for path in root.glob(next(pattern for word, pattern in INPUTS.items() if word in job)):
        with open(path, "rb") as file:
            while file.read(1 << 20):
                pass


def time_job(tool, job, root, **environment):
    command = job_command(tool, job, root)
    command[-1].parent.mkdir(exist_ok=True)
    # No job should pay for freeing or flushing what another wrote.
    command[-1].unlink(missing_ok=True)
    os.sync()
    warm(root, job)
    out, whole, megabytes = timed(command, **environment)
    return Timing(json.loads(out), whole, megabytes)


def values_of(tool, job, root):
    return json.loads(timed([*job_command(tool, job, root), "--values"])[0])


def median(timings):
    return Timing(*map(statistics.median, zip(*timings, strict=True)))


def workloads(folder, scale):
    if not (folder / "table.tfrecords").exists():
        print(f"writing the workloads to {folder}", file=sys.stderr)
        timed([sys.executable, HERE / "workloads.py", folder, scale])
    return folder


def machine():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_heading(*cells):
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
