import os
import tempfile

import pytest

pytest.register_assert_rewrite("launching")
pytest_plugins = ["wheel_install"]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def _with_a_temporary_folder_for_each_worker():
    """An mpirun that ends removes Open MPI's folder under another that is starting."""
    from launching import ENVIRONMENT

    # Not under tmp_path, which is too long for the sockets in it.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        os.chmod(folder, 0o1777)
        ENVIRONMENT["TMPDIR"] = folder
        yield


@pytest.fixture
def one_gpu_on_a_node(monkeypatch):
    """For tests that start one rank on a node, and expect nothing to go untested."""
    from launching import ENVIRONMENT

    monkeypatch.setitem(ENVIRONMENT, "FAKE_GPUS", "1")


def pytest_collection_modifyitems(items):
    """The files that take longest come first, so that no worker is left with one at the end."""
    first = ["test_week.py", "test_drill.py", "test_manual.py"]
    items.sort(key=lambda item: item.path.name not in first)
