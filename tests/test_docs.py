"""Runs every `sh` and `python` block of the manual, a page at a time and in order, in a scratch folder.

A page with `<!-- test: interop FIXTURE... -->` needs extras, and the named fixtures first.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import COMMAND, ROOT, SAMPLES


def pages():
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]:
        text = page.read_text()
        blocks = re.findall(r"^```(sh|python)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
        needs = re.search(r"<!-- test: interop(.*?)-->", text)
        if blocks:
            fixtures, marks = (needs[1].split(), [pytest.mark.interop]) if needs else ([], [])
            yield pytest.param(blocks, fixtures, id=page.name, marks=marks)


@pytest.mark.parametrize(("blocks", "fixtures"), list(pages()))
def test_page_runs(blocks, fixtures, request):
    for name in fixtures:
        request.getfixturevalue(name)
    shutil.copytree(SAMPLES, "sample_data")
    environment = os.environ | {"PATH": f"{Path(COMMAND).parent}:{os.environ['PATH']}"}
    for language, code in blocks:
        runner = ["bash", "-e", "-o", "pipefail", "-c"] if language == "sh" else [sys.executable, "-c"]
        result = subprocess.run([*runner, code], env=environment, capture_output=True, text=True, timeout=300)
        assert result.returncode == 0, f"{code}\n{result.stderr}"
