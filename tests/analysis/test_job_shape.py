"""The step that the job script asks for, on kinds of cluster that tests/slurm does not have."""

from pathlib import Path

import pytest

from gpumuster.launch.job.allocation import Allocation, Node, gpus_in
from gpumuster.launch.job.environment import without_launch_settings
from gpumuster.launch.job.slurm import launch_for
from gpumuster.launch.job.tasks import tasks_by_node


def step(nodes, expect_gpus=0, cpus_per_task=1):
    allocation = Allocation("7", 0, "", nodes, "", 0, 0, 0, cpus_per_task)
    tasks = tasks_by_node(allocation, on_gpus=True, expect_gpus=expect_gpus)
    return launch_for(allocation, tasks, {"GPUMUSTER_LAUNCHER": "srun"}, Path())[0]


@pytest.mark.parametrize(
    ("resources", "gpus"),
    [
        ("(null)", 0),
        ("gpu(IDX:0-3)", 4),
        ("gpu:2(CNT:2)", 2),
        ("nic:1(IDX:0),gpu:a100:3(IDX:0,2-3),gpu:1g.5gb:2(IDX:4-5)", 5),
        ("shard:4(4/8,0/8),gpu_memory:80(CNT:80)", 0),
    ],
)
def test_gpus_of_every_type_are_counted_and_nothing_else(resources, gpus):
    assert gpus_in(resources) == gpus


def test_where_slurm_knows_no_gpus_the_expected_number_is_the_task_count():
    options = step([Node("a", 0, 64), Node("b", 0, 64)], expect_gpus=8)
    assert "--ntasks-per-node=8" in options
    assert not [option for option in options if "gpu" in option]


def test_too_few_cpus_cost_no_gpu_its_task():
    assert {"--ntasks=8", "--overcommit"} <= set(step([Node("a", 8, 1)]))
    assert "--cpus-per-task=16" not in step([Node("a", 8, 64)], cpus_per_task=16)
    assert "--cpus-per-task=8" in step([Node("a", 8, 64)], cpus_per_task=8)


def test_the_ranks_that_mpirun_starts_itself_keep_their_switches():
    place = {"SLURM_TOPOLOGY_ADDR": "leaf.n1", "SLURM_TOPOLOGY_ADDR_PATTERN": "switch.node"}
    assert without_launch_settings(place | {"SLURM_NTASKS": "2"}) == place
