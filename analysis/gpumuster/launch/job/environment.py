"""Sorts what is this job's from what it inherited.

sbatch hands on the environment of whatever job or step it was called in, and srun reads some
eighty such variables as options. So the step gets none of them, and is described in full.
"""

import re
from collections.abc import Mapping

_OF_A_LAUNCHER = re.compile(
    r"(SLURMD?|SRUN|SCONTROL|PMIX|OMPI_COMM_WORLD)_.*|PMI_(FD|JOBID|RANK|SIZE)"
)
_KEPT = re.compile(
    # Slurm sets these anew for every job.
    r"SLURM_(JOB_.*|JOBID|NODELIST|NNODES|NODE_ALIASES|CLUSTER_NAME|SUBMIT_.*|TOPOLOGY_.*)"
    r"|SLURMD_NODENAME"
    # A site sets these, to reach its controller and to tune its plugins.
    r"|SLURM_(CONF|CONF_SERVER|JWT|MPI_TYPE|NETWORK|SPANK_.*|PMIX_(?!MAPPING).*)"
    r"|PMIX_(MCA_.*|INSTALL_PREFIX)"
)


def for_open_mpi(environment: Mapping[str, str]) -> dict[str, str]:
    return {
        # These plugins would start the GPU driver inside mpirun, before it is timed.
        "HWLOC_COMPONENTS": "-opencl,-cuda,-nvml",
        # Only root may read the kernel's log, and it is the only user in many containers.
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        **environment,
    }


def without_launch_settings(environment: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in environment.items()
        if _KEPT.fullmatch(name) or not _OF_A_LAUNCHER.fullmatch(name)
    }
