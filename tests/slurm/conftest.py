import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from private_slurm import Slurm

from launching import FAULTY, run, wait_until


@pytest.fixture(scope="session")
def _shared_cluster():
    if (
        os.geteuid() != 0
        or run("unshare", "--net", "--mount", "--pid", "--fork", "true").returncode != 0
    ):
        pytest.skip("needs root, for namespaces of its own")
    if not all(map(shutil.which, ["slurmctld", "slurmd", "sbatch", "munged", "ip"])):
        pytest.skip("needs slurmctld, slurmd, slurm-client, munge and iproute2")
    # Not under tmp_path, which is too long for the sockets in it.
    with tempfile.TemporaryDirectory(
        prefix="slurm", dir="/tmp", ignore_cleanup_errors=True
    ) as folder:
        cluster = Slurm(Path(folder))
        try:
            cluster.wait_until_up()
            yield cluster
        finally:
            cluster.holder.kill()
            cluster.holder.wait()


@pytest.fixture
def slurm(_shared_cluster):
    """Slurm gives a job the first nodes, which the tests' faults name, only once the job before it
    has left them. That is after its srun has returned."""
    wait_until(lambda: not _shared_cluster.run("squeue", "-h", "--states=COMPLETING").stdout)
    return _shared_cluster


@pytest.fixture
def fake_gpus():
    Path("bin").mkdir()
    Path("bin/gpumuster").symlink_to(FAULTY)
    return {"GPUMUSTER_BIN": f"{os.getcwd()}/bin:{Path(sys.executable).parent}"}


@pytest.fixture
def programs():
    """Nodes with all the fake GPUs that Slurm says, or with GPUS_OF_<node>. Of the analysis only
    the verdict runs, since a report takes longer than all the rest of a job."""
    texts = {
        "gpumuster": "#!/bin/bash\nname=GPUS_OF_$SLURMD_NODENAME\n"
        f'FAKE_GPUS=${{!name:-8}} exec "{FAULTY}" "$@"\n',
        "gpumuster-analyze": f"#!{sys.executable}\nimport sys\n"
        "if sys.argv[1] == 'verdict':\n    import gpumuster.__main__\n",
    }
    Path("bin").mkdir()
    for name, text in texts.items():
        Path("bin", name).write_text(text)
        Path("bin", name).chmod(0o755)
    return {"GPUMUSTER_BIN": f"{os.getcwd()}/bin"}
