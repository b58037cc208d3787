"""The wheel that GPUMUSTER_WHEEL names, installed as on a node without a network."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

from launching import run

# The tests' own settings for Open MPI and Python would hide what the wheel fails to set.
BARE = ["env", "-i", "PATH=/usr/bin:/bin"]


@pytest.fixture(scope="session")
def wheel_prefix():
    wheel = os.environ.get("GPUMUSTER_WHEEL")
    if not wheel:
        pytest.skip(
            "set GPUMUSTER_WHEEL to the absolute path of what packaging/wheel/build.sh built"
        )
    with tempfile.TemporaryDirectory(prefix="wheel") as folder:
        wheels, prefix = Path(folder, "wheels"), Path(folder, "a venv")
        assert run(sys.executable, "-m", "pip", "download", "--dest", wheels, wheel).returncode == 0
        assert run(sys.executable, "-m", "venv", prefix).returncode == 0
        offline = ["--no-index", "--find-links", wheels, "--no-compile", "gpumuster"]
        assert run(*BARE, prefix / "bin/pip", "install", *offline).returncode == 0
        yield prefix
