"""Each way of installing gives a command that works outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support import ROOT, SAMPLES

pytestmark = pytest.mark.interop


def run(*command, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables
    result = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture
def project():
    """The checkout's files as they are now, without what earlier builds left."""
    listed = run("git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard").stdout
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        Path("project", name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, Path("project", name))
    return Path("project").resolve()


def install_and_use(requirement, **variables):
    """What `--version` and a conversion print, in a new environment."""
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    run(sys.executable, "-m", "pip", "--python", "venv/bin/python", "install", "--no-compile", requirement, **variables)
    in_checkout = run("venv/bin/python", "-c", "import os; os.chdir('project'); import recordio._kernel")
    assert "is slow without its kernel" in in_checkout.stderr
    shutil.rmtree("project")
    assert not run("venv/bin/python", "-c", "import recordio._kernel").stderr
    converted = run("venv/bin/recordio", "convert", "cifar", SAMPLES / "cifar-10-batches-bin", "-o", "train.tfrecords")
    assert run("venv/bin/recordio", "count", "train.tfrecords").stdout == "100\n"
    said = run("venv/bin/recordio", "--version").stdout, converted.stderr
    shutil.rmtree("venv")
    return said


def test_a_wheel_built_from_the_source_distribution(project):
    run(sys.executable, "-m", "build", project, "--outdir", "dist")
    (wheel,) = Path("dist").glob("*-cp311-abi3-*.whl")
    packed = set(zipfile.ZipFile(wheel).namelist())
    sources = {
        str(path.relative_to(project)).replace("cli/", "recordio_cli/", top == "cli")
        for top in ("recordio", "cli")
        for path in (project / top).rglob("*")
        if path.is_file() and path.suffix not in (".c", ".h", ".pyc")
    }
    assert sources - packed == set()
    assert {name.split("/")[0] for name in packed if ".dist-info" not in name} == {"recordio", "recordio_cli"}
    version, notes = install_and_use(wheel)
    assert "native" in version
    assert "slow" not in notes


def test_an_install_from_git(project):
    git = "git", "-C", project, "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    for command in ["init"], ["add", "."], ["commit", "-m", "Copy"]:
        run(*git, *command)
    version, _ = install_and_use(f"git+{project.as_uri()}")
    assert "native" in version


def test_an_install_without_a_compiler_works_and_says_that_it_is_slow(project):
    version, notes = install_and_use(project, CC="no-such-compiler")
    assert "slow" in version
    assert "slow" in notes


def test_the_example_plugin_passes_the_test_of_every_format_in_a_new_environment(project):
    run(sys.executable, "-m", "venv", "--without-pip", "venv")
    wanted = project, project / "examples/libsvm_plugin", "pytest", "pytest-timeout", "hypothesis"
    run(sys.executable, "-m", "pip", "--python", "venv/bin/python", "install", "--no-compile", *wanted)
    for folder in "recordio", "cli", "examples":  # so that only what was installed can pass
        shutil.rmtree(project / folder)
    tests = project / "tests/test_every_format.py"
    chosen = "(libsvm or registered) and not extras"
    result = run("venv/bin/pytest", tests, "-k", chosen, "-v", "--no-skips", "--basetemp", "scratch")
    assert "test_export[libsvm] PASSED" in result.stdout
