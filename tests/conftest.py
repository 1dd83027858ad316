import gc
import importlib.util
import itertools
import os
import shutil
import signal
import sys
import tempfile

import pytest
from hypothesis import HealthCheck, settings

from plugins import install_plugin, libsvm_plugin  # noqa: F401
from recordio import _kernel
from recordio_cli.main import run
from servers import bucket, cluster, s3_server, site  # noqa: F401
from support import CORPUS, Result

# Nothing may look beyond this machine.
os.environ.update(
    NO_GCE_CHECK="true",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="dummy",
    AWS_SECRET_ACCESS_KEY="dummy",
    AWS_ENDPOINT_URL="http://127.0.0.1:1",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    STORAGE_EMULATOR_HOST="http://127.0.0.1:1",
    FSSPEC_GS_TOKEN="anon",
    FSSPEC_GCS_TOKEN="anon",
    GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT="false",  # it would ask another service for each bucket's type
    no_proxy=",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")])),
    TF_CPP_MIN_LOG_LEVEL="3",
)


def _can_work_in(folder):
    return (
        os.path.ismount(folder)
        and shutil.disk_usage(folder).free > 4e9
        and not os.statvfs(folder).f_flag & os.ST_NOEXEC
    )


# On a disk, much of the time goes on waiting for syncs and deletions. Set TMPDIR to test on one.
if sys.platform == "linux" and "TMPDIR" not in os.environ and _can_work_in("/dev/shm"):
    os.environ["TMPDIR"] = tempfile.tempdir = "/dev/shm"

# A run started in the background ignores Ctrl-C, and the processes that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


def _fail_if_skipped(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome, report.longrepr = "failed", f"skipped, which --no-skips forbids: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_if_skipped((yield), collector.config)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is loaded now lasts for the whole run, so the garbage collector need never go through it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


_folder_numbers = itertools.count()


@pytest.fixture
def tmp_path(tmp_path_factory, request):
    """Kept only if the test fails. Pytest's own lists all earlier tests' folders to name the next."""
    folder = tmp_path_factory.mktemp(f"test{next(_folder_numbers)}", numbered=False)
    failures = request.session.testsfailed
    yield folder
    if request.session.testsfailed == failures:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["native", "portable"])
def kernel(request):
    """Runs a test on each kernel."""
    if request.param == "native" and not importlib.util.find_spec("recordio._kernel._native"):
        pytest.skip("the C kernel is not built")
    before = _kernel.name
    _kernel.use(request.param)
    yield request.param
    _kernel.use(before)


@pytest.fixture
def cli(capfd):
    """Runs the command in this process, and checks its exit status (`status=None` accepts any)."""

    def invoke(*arguments, status=0):
        capfd.readouterr()
        result = Result(run([str(argument) for argument in arguments]), *capfd.readouterr())
        assert status in (None, result.status), result
        return result

    return invoke


@pytest.fixture(scope="session")
def corpus():
    return CORPUS or pytest.skip("RECORDIO_CORPUS is not set")


@pytest.fixture(scope="session")
def tf():
    """For tests marked `interop`."""
    return pytest.importorskip("tensorflow")


@pytest.fixture(scope="session")
def tfds(tf):
    """For tests marked `interop`."""
    pytest.importorskip("tensorflow_datasets.core.utils.gcs_utils")._is_gcs_disabled = True
    return pytest.importorskip("tensorflow_datasets")
