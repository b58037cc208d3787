"""From a dead job's log to the confirmed part, by the manual's two commands."""

import json
import os
import sys
from pathlib import Path

import pytest

from dead_jobs import all_wait_but, asked_to_dump, start, write
from launching import TOP, wait_until
from manual import blocks_in

READ, TEST = blocks_in(TOP / "docs/my-job-died.md")


@pytest.fixture
def shell(slurm, programs):
    """Where the log of a job says that rank 5 has stalled, on n3's second GPU."""
    Path("jobs").symlink_to(TOP / "jobs")
    write(".", {"slurm-4711.out": [*start(), *all_wait_but(5), asked_to_dump(5)]})
    # The whole suite takes long on two cores.
    program = Path("bin/gpumuster")
    program.write_text(
        program.read_text().replace('"$@"', '"$@" --suite quick --only "${ONLY:-memory}"')
    )
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = {"PATH": path, "USER": "root", **programs, **{f"GPUS_OF_n{n}": "4" for n in (1, 2, 3)}}
    yield lambda command, **more: slurm.run("bash", "-c", command, **env, **more)
    slurm.run("scontrol", "delete", "Reservation=retest")
    slurm.run("scontrol", "update", "NodeName=n3", "State=resume")


def test_two_commands_confirm_the_part(slurm, shell):
    read = shell(READ)
    assert (read.returncode, f"  {TEST}" in read.stdout) == (1, True)
    assert slurm.run("squeue", "-h").stdout == ""
    tested = shell(TEST, FAKE_FAULTS="GPU-n3-1/memory/wrong")
    assert tested.returncode == 1
    assert "confirmed: n3 GPU 1 " in tested.stdout
    assert "[replace-gpu]" in tested.stdout
    assert slurm.run("sinfo", "-Nh", "--states=drain").stdout == ""


@pytest.mark.skipif("GPUMUSTER_WHOLE_MANUAL" not in os.environ, reason="set GPUMUSTER_WHOLE_MANUAL")
def test_a_drained_suspect_is_tested_and_cleared(slurm, shell):
    slurm.run("scontrol", "update", "NodeName=n3", "State=drain", "Reason=suspect")
    commands = json.loads(shell(f"{READ.strip()} --json").stdout)["test"]["if_drained"]
    tested = shell("\n".join(commands), ONLY="memory,compute,nccl")
    assert tested.returncode == 0
    assert "not reproduced: n3" in tested.stdout
    assert "memory, compute, nccl" in tested.stdout
    assert slurm.run("sinfo", "-hn", "n3", "-p", "all", "-o", "%T").stdout.startswith("maint")


def test_slurm_s_record_gives_the_log_and_the_nodes(slurm, shell):
    write(".", {"lines": [*all_wait_but(5), asked_to_dump(5)]})
    job = slurm.submit("--nodelist=n[5-8]", "--gpus-per-node=2", "--wrap=cat lines; exit 1")
    wait_until(lambda: not slurm.run("squeue", "-hj", job).stdout, pause=0.2)
    answer = json.loads(shell(f"gpumuster-analyze postmortem --job {job} --json").stdout)
    assert [(each["rank"], each["node"]) for each in answer["suspects"]] == [(5, "n7")]
    unknown = shell("gpumuster-analyze postmortem lines --job 999999")
    assert (unknown.returncode, "--hosts" in unknown.stderr) == (2, True)
