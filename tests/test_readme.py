import re
import subprocess

import pytest

from support import ROOT, SAMPLES

README = (ROOT / "README.md").read_text()
SHOWN = re.search(r"```text\n(.*?)```", README, re.DOTALL)[1]


def test_the_inspect_output_shown_is_real(cli):
    cli("convert", "cifar", SAMPLES / "cifar-10-batches-bin", "-o", "out/{split}.tfrecords")
    assert cli("inspect", "out/train.tfrecords").out == SHOWN


@pytest.mark.interop
def test_make_demo_works_in_a_fresh_clone():
    subprocess.run(["git", "clone", "-q", ROOT, "clone"], check=True)
    assert (
        SHOWN in subprocess.run(["make", "-C", "clone", "demo"], stdout=subprocess.PIPE, text=True, check=True).stdout
    )
