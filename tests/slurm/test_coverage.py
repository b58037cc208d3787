"""A job tests all that Slurm gave it, however that was asked for, or says what it did not."""

import pytest
from private_slurm import SBATCH, column_of_nodes, ranks_by_node

import gpumuster
from launching import FAULTY

MIXED = {"n1": 4, "n17": 1, "n19": 8}


def nodelist(nodes):
    return f"--nodelist={','.join(nodes)}"


@pytest.mark.parametrize(
    ("nodes", "options", "arguments"),
    [
        ({"n17": 1, "n18": 1}, [], []),
        ({"n1": 4, "n2": 4}, [], []),
        (MIXED, [], []),
        ({"n19": 8, "n20": 8}, [], []),
        ({"n19": 8}, ["--gpus-per-node=4"], ["--expect-gpus", 4]),
        ({"n1": 4, "n19": 8}, ["--gpus-per-node=4"], ["--expect-gpus", 4]),
        ({"n1": 4, "n2": 4}, ["--gpus-per-node=2"], []),
        (MIXED, ["--gpus-per-node=1", "--ntasks-per-gpu=1"], []),
    ],
)
def test_every_gpu_of_the_jobs_nodes_gets_a_task(slurm, programs, nodes, options, arguments):
    asked = [f"--nodes={len(nodes)}", nodelist(nodes), *options]
    assert slurm.measure(*asked, arguments=arguments, **programs)[0] == 0
    assert ranks_by_node() == column_of_nodes("gpus_allocated") == nodes


def test_a_job_from_inside_a_step_has_its_own_task_count(slurm, programs):
    step = ["srun", "--mpi=pmix", "--ntasks=1", "--gres=gpu:1", "--nodelist=n9"]
    sbatch = ["sbatch", "--parsable", "--nodelist=n[1-2]", "--nodes=2", "--gpus-per-node=4"]
    job = slurm.run(
        *step, *sbatch, SBATCH, "--only=sum", "-or.h5", FAKE_FAULTS="GPU-n2-3/sum/wrong", **programs
    ).stdout.strip()
    status, log = slurm.wait(job)
    assert (status, "\nfail: n2 GPU" in log, "(GPU-n2-3)" in log) == (1, True, True)
    assert ranks_by_node() == {"n1": 4, "n2": 4}


def test_no_inherited_variable_steers_the_step(slurm, programs):
    inherited = {
        "SLURM_NTASKS": "2",
        "SLURM_NPROCS": "2",
        "SLURM_NTASKS_PER_NODE": "1",
        "SLURM_NTASKS_PER_GPU": "3",
        "SLURM_CPUS_PER_TASK": "64",
        "SRUN_CPUS_PER_TASK": "64",
        "SLURM_CPU_BIND": "quiet,mask_cpu:0xF000",
        "SLURM_MEM_PER_CPU": "9000",
        "SLURM_MEM_PER_NODE": "9000",
        "SLURM_GPUS_PER_TASK": "2",
        "SLURM_GPUS_PER_NODE": "8",
        "SLURM_GPU_BIND": "map_gpu:0",
        "SLURM_GRES": "none",
        "SLURM_DISTRIBUTION": "arbitrary",
        "SLURM_EXPORT_ENV": "NONE",
        "SRUN_EXPORT_ENV": "NONE",
        "SLURM_STDOUTMODE": "none",
        "SLURM_MPI_TYPE": "none",
        "SLURM_TASK_PROLOG": "/bin/false",
        "SLURM_RESTART_COUNT": "4",
        "SLURM_HET_SIZE": "2",
    }
    status, log = slurm.measure("--nodes=2", "--nodelist=n[1-2]", **inherited, **programs)
    assert (status, ranks_by_node()) == (0, {"n1": 4, "n2": 4})
    assert ", try 1: 8 tasks on n[1-2], where Slurm gave it 8 GPUs" in log


@pytest.mark.parametrize(
    ("tasks", "ranks"), [(3, {"n1": 1, "n17": 1, "n19": 1}), (6, {"n1": 3, "n17": 1, "n19": 2})]
)
def test_a_jobs_own_task_count_is_kept_and_the_other_gpus_are_named(slurm, programs, tasks, ranks):
    status, _ = slurm.measure("--nodes=3", nodelist(MIXED), f"--ntasks={tasks}", **programs)
    assert (status, ranks_by_node(), column_of_nodes("gpus_allocated")) == (3, ranks, MIXED)
    assert "GPU-n19-7" in column_of_nodes("untested")["n19"]


@pytest.mark.parametrize(
    ("options", "left"),
    [(["--gres=gpu:4"], 3), (["--gpus=8"], 3), (["--ntasks-per-node=4"], 3), ([], 0)],
)
def test_a_node_that_lost_gpus_is_a_finding_and_the_rest_are_measured(
    slurm, programs, options, left
):
    status, log = slurm.measure(
        "--nodes=2", "--nodelist=n[1-2]", *options, GPUS_OF_n1=str(left), **programs
    )
    assert (status, f"shows {left} of the 4 GPUs expected" in log) == (1, True)
    assert ranks_by_node() == ({"n1": left} if left else {}) | {"n2": 4}
    assert gpumuster.verdict(gpumuster.load("r.h5")).flagged_nodes() == ["n1"]


def test_a_step_finds_a_lost_gpu_without_the_script(slurm):
    srun = ["srun", "--mpi=pmix", "--nodes=1", "--ntasks=4", "--gpus-per-task=1"]
    result = slurm.run(*srun, FAULTY, "run", "--only", "sum", FAKE_GPUS="3")
    assert (result.returncode, "shows 3 of the 4 GPUs expected" in result.stdout) == (1, True)


@pytest.mark.parametrize(
    ("other", "gpus", "launcher"),
    [("n2", 4, "srun --mpi=pmix --nodes=1 --ntasks=4"), ("n21", 0, "")],
)
def test_a_node_without_a_rank_is_neither_passed_nor_blamed(slurm, programs, other, gpus, launcher):
    status, log = slurm.measure(f"--nodelist=n1,{other}", GPUMUSTER_LAUNCHER=launcher, **programs)
    assert (status, "fail: " in log or "failed: " in log) == (3, False)
    assert column_of_nodes("gpus_allocated") == {"n1": 4, other: gpus}
    assert column_of_nodes("status") == {"n1": "ok", other: "skipped"}


def test_ranks_that_are_not_told_the_allocation_pass_no_other_node(slurm, programs):
    launcher = "srun --mpi=pmix --nodes=1 --ntasks=1 env -u GPUMUSTER_ALLOCATION"
    status, log = slurm.measure("--nodelist=n[1-2]", GPUMUSTER_LAUNCHER=launcher, **programs)
    assert (status, "ranks ran on 1 of the job's 2 nodes" in log) == (3, True)


def test_a_smaller_step_answers_for_itself_and_says_so(slurm):
    step = ["srun", "--nodes=1", "--ntasks=1", "--gres=gpu:1", FAULTY, "run", "--only", "sum"]
    result = slurm.run("salloc", "--nodelist=n[1-2]", "--gres=gpu:4", *step, "-o", "r.h5")
    assert (result.returncode, column_of_nodes("gpus_allocated")) == (0, {"n1": 1})
    assert "ranks on 1 of its Slurm job's 2 nodes" in result.stdout
