"""Runs one job of one tool, and prints JSON: the seconds of work, or with --values what it produced.

usage: job.py TOOL JOB FOLDER OUT [--values]
"""

import json
import sys
import time
from importlib import import_module
from pathlib import Path


def main(tool, job, root, out, wants_values=None):
    if wants_values and job.startswith("convert"):
        return import_module("values").of_file(out, job)  # as the last timed run left it
    module = import_module(f"with_{tool}")
    getattr(module, "prepare", str)(job)
    started = time.perf_counter()
    result = getattr(module, job)(Path(root), Path(out))
    if wants_values:
        return import_module("values").of_batches(result, job) if job.startswith("batches") else {"exact": result}
    for _ in result if job.startswith("batches") else ():
        pass
    return time.perf_counter() - started


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
