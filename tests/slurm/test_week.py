"""An operator's week on a busy cluster: sweep, drain, repair, and look back."""

import json
import os
import sys
from pathlib import Path

import pytest

import gpumuster
from launching import TOP, analyze, finish, refusal, wait_until
from manual import block_with

SWEEP = [TOP / "jobs/sweep.sh", "--poll", "0.5"]
WORK = ["--only", "sum,compute"]
FAULTS = {
    "FAKE_FAULTS": "GPU-n3-*/compute/slow,GPU-n7-2/sum/wrong",
    "GPUS_OF_n12": "3",
}


@pytest.fixture
def cluster(slurm):
    yield slurm
    slurm.run("scancel", "--user=root")
    slurm.run("scontrol", "delete", "Reservation=repair")
    for node in nodes_in(slurm, "drain") | nodes_in(slurm, "down"):
        slurm.run("scontrol", "update", f"NodeName={node}", "State=resume")
    wait_until(lambda: len(nodes_in(slurm, "idle")) == 16, pause=0.3)


def nodes_in(slurm, state):
    lines = slurm.run("sinfo", "-p", "all", "-Nh", "-o", "%N %T").stdout.splitlines()
    return {line.split()[0] for line in lines if line.split()[1].startswith(state)}


def done_so_far():
    state = Path("gpumuster-sweep/sweep.json")
    return set(json.loads(state.read_text())["tested"]) if state.exists() else set()


def test_sweep_drain_repair_and_history(cluster, programs):
    cluster.run("scontrol", "update", "NodeName=n16", "State=down", "Reason=no\npower")
    busy = cluster.submit(
        "--nodelist=n[5-6,9]", "--exclusive", "-o", "/dev/null", "--wrap=sleep 900"
    )
    wait_until(lambda: nodes_in(cluster, "alloc") == {"n5", "n6", "n9"}, pause=0.2)

    sweep = [*SWEEP, "--partition", "all", "--group", "4", "--", *WORK]
    first = cluster.start(*sweep, **FAULTS, **programs)
    wait_until(lambda: done_so_far() or first.poll() is not None, 240, pause=0.2)
    assert "another sweep" in refusal(cluster.run(*sweep, **programs))
    cluster.run("pkill", "-TERM", "-f", "^bash .*sweep.sh")
    stopped = finish(first)
    assert (stopped.returncode, "to resume" in stopped.stdout) == (3, True)
    assert cluster.run("squeue", "-h", "--states=PENDING").stdout == ""

    second = cluster.start(*sweep, **FAULTS, **programs)
    wait_until(lambda: len(done_so_far()) == 12 or second.poll() is not None, 240, pause=0.2)
    cluster.run("scancel", busy)
    result = finish(second)
    assert result.returncode == 1
    assert "12 of 16 tested" in result.stdout
    assert "n16: down (no power)" in result.stdout
    jobs = [gpumuster.load(path) for path in Path("gpumuster-sweep").glob("gpumuster-*.h5")]
    assert sorted(int(node[1:]) for job in jobs for node in job.nodes.node) == [*range(1, 16)]
    assert min(len(job.nodes) for job in jobs) >= 3

    Path("fleet.h5").symlink_to("gpumuster-sweep/fleet.h5")
    lines = analyze("verdict", "fleet.h5", "--drain").stdout
    assert nodes_in(cluster, "drain") == set()
    assert cluster.run("sh", "-ec", lines).returncode == 0
    assert nodes_in(cluster, "drain") == {"n3", "n7", "n12"}
    assert "wrong-result" in cluster.run("sinfo", "-hn", "n7", "-o", "%E").stdout

    Path("jobs").symlink_to(TOP / "jobs")
    recipe = block_with("scontrol create reservation")
    recipe = recipe.replace("gpumuster.sbatch", f"gpumuster.sbatch {' '.join(WORK)}")
    shell = {"USER": "root", "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    assert cluster.run("bash", "-c", recipe, **FAULTS, **shell, **programs).returncode == 1
    assert nodes_in(cluster, "maint") == {"n3"}
    Path("repaired.h5").rename("too-early.h5")
    again = recipe[recipe.index("sbatch") :]
    assert cluster.run("bash", "-c", again, **shell, **programs).returncode == 0
    wait_until(lambda: "n3" in nodes_in(cluster, "idle"), pause=0.2)

    answer = analyze("history", "repaired.h5", "fleet.h5", "too-early.h5", "--json")
    told = {}
    for event in json.loads(answer.stdout)["events"]:
        told.setdefault((event["node"], event["cause"]), []).append(event["event"])
    assert told == {
        ("n3", "slow-compute"): ["failed", "still failing", "repaired"],
        ("n7", "wrong-result"): ["failed"],
        ("n12", "missing-gpu"): ["failed"],
    }
    still_bad = analyze("verdict", "fleet.h5", "repaired.h5", "--exclude").stdout
    assert set(still_bad.strip().split(",")) == {"n7", "n12"}


def test_a_node_that_never_comes_free_is_listed(cluster, programs):
    cluster.submit("--nodelist=n2", "--exclusive", "-o", "/dev/null", "--wrap=sleep 900")
    wait_until(lambda: nodes_in(cluster, "alloc") == {"n2"}, pause=0.2)
    options = ["--nodes", "n[1-2]", "--patience", "1", "--wait", "10", "--", "--soak", "0.2"]
    result = cluster.run(*SWEEP, *options, **programs)
    # A sweep's jobs get the time that their soak needs.
    assert "21:00" in cluster.run("squeue", "--states=all", "--format=%l").stdout.split()
    assert (result.returncode, done_so_far()) == (3, {"n1"})
    assert "n2: it did not come free in time" in result.stdout


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--partition", "none"], "one of all, any, gpu"),
        (["--nodes", "n[1-"], "such as n[1-4,7]"),
        (["--nodes", "n[15-16,99]"], "n99 is not in"),
        (["--nodes", "n17", "--", "--only", "nothing"], "measured nothing"),
    ],
)
def test_a_wrong_sweep_ends_at_once(cluster, programs, options, cause):
    assert cause in refusal(cluster.run(*SWEEP, *options, **programs))


def test_a_sweep_is_concluded_after_a_failed_merge_and_then_makes_way(cluster, programs):
    sweep = [*SWEEP, "--nodes", "n1", "--folder", "c", "--", "--only", "sum"]
    Path("c/fleet.h5").mkdir(parents=True)
    assert "not a regular file" in refusal(cluster.run(*sweep, **programs))
    Path("c/fleet.h5").rmdir()
    result = cluster.run(*sweep, **programs)
    assert (result.returncode, "4 GPUs: 4 pass" in result.stdout) == (0, True)
    assert len(list(Path("c").glob("gpumuster-*.h5"))) == 1
    assert cluster.run(*sweep, **programs).returncode == 0
    (earlier,) = Path("c").glob("20*/fleet.h5")
    assert gpumuster.load(earlier).attrs["job"] != gpumuster.load("c/fleet.h5").attrs["job"]
