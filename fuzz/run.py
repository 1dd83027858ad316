"""Fuzzes the C kernel under sanitizers, and the --where and --field parsers. Exits with 1 on any find."""

import argparse
import sys
from pathlib import Path

from kernel import fuzz_kernel
from parsers import TARGETS, fuzz_parser


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="for the kernel; each parser gets a tenth")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=["kernel", *TARGETS])
    parser.add_argument("--folder", type=Path, default=Path("build/fuzz"), help="for the corpus and failing inputs")
    options = parser.parse_args()
    seconds = max(options.seconds, 1)  # libFuzzer takes 0 for no end
    passed = [
        fuzz_kernel(seconds, options.seed, options.folder)
        if name == "kernel"
        else fuzz_parser(name, max(seconds // 10, 1), options.seed)
        for name in ([options.only] if options.only else ["kernel", *TARGETS])
    ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
