"""Binding under every way of launching, on fake GPUs."""

import os
from pathlib import Path

import pytest

import gpumuster
from launching import FAULTY, analyze, mpirun, mpirun_each, refusal, run

RUN = [FAULTY, "run", "--only", "sum", "-o", "r.h5"]


def uuids(result):
    assert result.returncode == 0
    return [line.split()[2] for line in result.stdout.splitlines()[1:] if line.split()[0].isdigit()]


def test_every_task_sees_all_gpus_and_the_local_id_lies():
    assert uuids(mpirun(4, FAULTY, "bind", env={"SLURM_LOCALID": "0"})) == [
        f"GPU-n1-{i}" for i in range(4)
    ]
    assert os.listdir() == []


@pytest.mark.parametrize("form", ["{}", "GPU-n1-{}", "MIG-n1-{}"])
def test_every_task_sees_one_gpu_as_ordinal_0(form):
    settings = [f"CUDA_VISIBLE_DEVICES={form.format(gpu)}" for gpu in (2, 0)]
    assert mpirun_each(settings, *RUN).returncode == 0
    assert list(gpumuster.load("r.h5").ranks.gpu_uuid) == ["GPU-n1-2", "GPU-n1-0"]


def test_cyclic_placement_on_unlike_nodes():
    settings = ["SLURMD_NODENAME=a FAKE_GPUS=3", "SLURMD_NODENAME=b FAKE_GPUS=2"] * 3
    assert uuids(mpirun_each(settings[:5], FAULTY, "bind")) == [
        "GPU-a-0",
        "GPU-b-0",
        "GPU-a-1",
        "GPU-b-1",
        "GPU-a-2",
    ]


def test_ranks_that_would_share_are_refused_unless_allowed():
    one_gpu = {"CUDA_VISIBLE_DEVICES": "0"}
    assert "ranks 0-1 on n1 would share GPU-n1-0" in refusal(mpirun(2, *RUN, env=one_gpu))
    assert os.listdir() == []
    assert "never judged" in mpirun(2, *RUN, "--share-gpu", env=one_gpu).stdout
    results = gpumuster.load("r.h5")
    assert list(results.ranks.shared) == [1, 1]
    assert list(gpumuster.verdict(results).gpus.verdict) == ["inconclusive"]


def test_untested_gpus_are_named():
    result = mpirun(2, *RUN, "--expect-gpus", 4)
    assert result.returncode == 3
    assert "GPU-n1-2,GPU-n1-3" in result.stdout


def test_a_missing_gpu_is_a_finding_and_the_rest_are_measured():
    result = mpirun(4, *RUN, "--expect-gpus", 4, env={"FAKE_GPUS": "3"})
    assert result.returncode == 1
    assert "node n1: it shows 3 of the 4 GPUs expected" in result.stdout
    assert list(gpumuster.load("r.h5").ranks.status) == ["ok", "ok", "ok", "failed"]


@pytest.mark.parametrize(
    ("given", "visible", "present", "status"),
    [
        ("2,3", "2,3", 3, 1),
        # A device cgroup numbers them from 0.
        ("2,3", "0,1", 1, 1),
        ("2,3", "2,3", 0, 1),
        # A wrapper offers fewer than Slurm gave, or names one that it did not give.
        ("2,3", "2", 4, 3),
        ("0,1", "0,1,2,3", 2, 3),
        ("0,1", "7", 2, 2),
    ],
)
def test_a_gpu_is_missing_only_on_slurms_word(given, visible, present, status):
    step = {"SLURM_STEPID": "0", "SLURM_STEP_GPUS": given, "SLURM_GPUS_ON_NODE": "2"}
    result = run(*RUN, env=step | {"CUDA_VISIBLE_DEVICES": visible, "FAKE_GPUS": str(present)})
    assert (result.returncode, "of the 2 GPUs expected" in result.stdout) == (status, status == 1)


def test_a_node_of_the_job_without_a_rank_is_no_pass_and_no_finding():
    assert run(*RUN, "--expect-gpus", 4, env={"GPUMUSTER_ALLOCATION": "n[1-2]=4"}).returncode == 3
    nodes = gpumuster.load("r.h5").nodes[["node", "gpus_allocated", "status"]]
    assert nodes.to_numpy().tolist() == [["n1", 4, "ok"], ["n2", 4, "skipped"]]


def test_each_rank_looks_at_one_mig_slice_and_the_rest_are_named():
    slices = {"CUDA_VISIBLE_DEVICES": "MIG-n1-3,MIG-n1-0,MIG-n1-1"}
    assert mpirun(2, *RUN, "--expect-gpus", 3, env=slices).returncode == 3
    results = gpumuster.load("r.h5")
    assert list(results.ranks.gpu_uuid) == ["GPU-n1-3", "GPU-n1-0"]
    assert list(results.nodes.untested) == ["MIG-n1-1"]


def test_copies_of_rank_0_are_refused_and_only_the_first_says_so():
    assert "--mpi=pmix" in refusal(
        run(*RUN, env={"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "0"})
    )
    other = run(*RUN, env={"SLURM_STEP_NUM_TASKS": "4", "SLURM_PROCID": "3"})
    assert (other.returncode, other.stderr, os.listdir()) == (2, "", [])


@pytest.mark.parametrize("visible", ["", "NoDevFiles"])
def test_a_job_that_asked_for_no_gpu_blames_no_node(visible):
    result = mpirun_each(["A=1", f"CUDA_VISIBLE_DEVICES={visible}"], *RUN, "--expect-gpus", 4)
    assert "--gres" in refusal(result)


def test_both_names_of_a_node_are_kept_as_text(one_gpu_on_a_node):
    assert run(*RUN, env={"SLURMD_NODENAME": "n1.a b\x1b"}).returncode == 0
    rank = gpumuster.load("r.h5").ranks.iloc[0]
    assert (rank.node, rank.hostname) == ("n1.a b\x1b", os.uname().nodename)


def test_ranks_move_near_their_gpus_and_a_far_one_is_pointed_out():
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        pytest.skip("needs two cores")
    for gpu, near in enumerate([cores[1], cores[0], 9000]):
        Path(f"pci/0000:0{gpu}:00.0").mkdir(parents=True)
        Path(f"pci/0000:0{gpu}:00.0/local_cpulist").write_text(f"{near}\n")
    result = mpirun(3, *RUN, env={"FAKE_PCI_DEVICES": "pci", "FAKE_GPUS": "3"})
    ranks = gpumuster.load("r.h5").ranks
    assert list(ranks.placement) == ["near", "near", "far"]
    assert list(ranks.cores[:2]) == [str(cores[1]), str(cores[0])]
    assert "far from its GPU's cores 9000" in result.stdout
    assert "1 rank ran far from its GPU's cores" in analyze("summary", "r.h5").stdout
