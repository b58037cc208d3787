"""Accepting nodes against a contract and waiving a fault, by the manual alone."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from launching import TOP, run
from manual import block_with, blocks_in

DRAFT, BURN_IN, HAND_OVER = blocks_in(TOP / "docs/accept.md")
NARROW = "GPU-n2-1/nvml/width=8"
SETTINGS = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}


def here(block):
    return run("bash", "-ec", block, env=SETTINGS)


@pytest.fixture
def submit(slurm, programs):
    """On three nodes, with short runs."""
    Path("jobs").symlink_to(TOP / "jobs")
    program = Path("bin/gpumuster")
    work = "--suite quick --only sum,compute,nccl --elements 2^26"
    program.write_text(program.read_text().replace('"$@"', f'"$@" {work}'))
    env = {"FAKE_MODEL": "NVIDIA H100 80GB HBM3", **SETTINGS, **programs}
    env |= {f"GPUS_OF_n{number}": "4" for number in (1, 2, 3)}

    def submitted(block, **more):
        block = block.replace("n[1-32]", "n[1-3]").replace("--soak 14400", "--soak 4")
        return slurm.run("bash", "-ec", block, **env, **more)

    return submitted


def test_nodes_are_signed_off_with_a_waiver_for_one_riser(submit):
    assert submit(DRAFT).returncode == 0
    site = Path("site.toml")
    site.write_text(f"{site.read_text()}soak_hours = 0.001\n")
    assert here("gpumuster-analyze verdict first.h5 --site site.toml").returncode == 3

    assert submit(BURN_IN, FAKE_FAULTS=NARROW).returncode == 1
    shutil.copy("accepted.h5", "fleet.h5")
    waived = here(block_with("[[waive]]"))
    assert waived.returncode == 0
    assert re.search(r"(?m)^waived: n2 GPU 1.*ticket 4711", waived.stdout)
    assert re.search(r"(\d) of \1 clauses met", waived.stdout)

    pypdf = pytest.importorskip("pypdf", reason="needs pypdf")
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    offline = "--no-sandbox --user-data-dir=profile --host-resolver-rules='MAP * ~NOTFOUND'"
    assert here(HAND_OVER.replace("chromium", f"chromium {offline}")).returncode == 0
    first, *others = (page.extract_text() for page in pypdf.PdfReader("accepted.pdf").pages)
    assert all(key in first for key in ("gpus", "gpu_model", "allreduce_gb_s", "soak_hours"))
    assert all(word in "".join([first, *others]) for word in ("ticket 4711", "96.00.99.00.01"))
