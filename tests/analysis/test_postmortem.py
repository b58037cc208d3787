"""The postmortem command: its answers, the test that it prints, and what it makes of the result."""

import json
import random
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from dead_jobs import (
    all_wait_but,
    asked_to_dump,
    diagnosed,
    dumps,
    end,
    entry,
    named,
    raised,
    start,
    torchrun,
    write,
)
from fleets import Fleet
from gpumuster.file.dead_jobs.reading import jobs_in
from gpumuster.launch.dead_jobs import record_of
from gpumuster.verdict.postmortem.diagnosis import diagnose
from gpumuster.verdict.postmortem.recurrence import recurring
from launching import TOP, analyze, refusal

STALL = [*start(), *all_wait_but(5), asked_to_dump(5)]
SAMPLES = TOP.parent / "shared"
TRACES = "real-machines/nvidia-resiliency-ext/fr_traces"


def postmortem(*arguments):
    result = analyze("postmortem", *arguments, "--json")
    return result.returncode, json.loads(result.stdout)


def places_in(answer):
    return [(each["rank"], each["node"]) for each in answer["suspects"]]


@pytest.mark.parametrize(
    ("folder", "blame", "suspects"),
    [
        ("dead-jobs/stall", "unknown", [(2, "gpu02")]),
        ("dead-jobs/kill", "unknown", [(3, "gpu02")]),
        ("dead-jobs/index", "application", [(1, "")]),
        ("dead-jobs/memory", "application", [(2, "")]),
        ("dead-jobs/mismatch", "application", [(1, "gpu01")]),
        ("dead-jobs/healthy", "unknown", []),
        (f"{TRACES}/gpu_error_1st", "unknown", [(12, ""), (14, "")]),
        (f"{TRACES}/lock_gil_1st", "unknown", [(9, ""), (14, "")]),
        ("real-machines/bigscience/13B-uncorrectable-ecc.log", "hardware", []),
        ("real-machines/bigscience/176B-gpu-crash.log", "unknown", []),
        ("real-machines/bigscience/broken-network.log", "unknown", []),
    ],
)
def test_recorded_jobs(folder, blame, suspects):
    if not (path := SAMPLES / folder).exists():
        pytest.skip("needs the recorded jobs")
    for given in (path, *path.glob("job.log")):
        found = diagnosed(given)
        assert (found.blame, [each[:2] for each in named(found)]) == (blame, suspects)
        assert found.has_died == ("healthy" not in folder)


@pytest.mark.parametrize(
    ("job", "blame", "suspects"),
    [
        ("groups", "unknown", [(1, "gpu01", "stalled")]),
        ("pipeline", "unknown", [(1, "", "stalled")]),
        ("kill", "unknown", [(1, "gpu01", "killed")]),
        ("memory", "application", [(3, "gpu02", "gpu-memory")]),
        ("index", "application", [(0, "gpu01", "bad-index")]),
        ("operation", "application", [(2, "gpu02", "mismatch")]),
        ("size", "application", [(3, "gpu02", "mismatch")]),
        # Rank 2 ran a long kernel, which shows only with TORCH_NCCL_ENABLE_TIMING.
        ("kernel", "unknown", []),
    ],
)
def test_jobs_that_died_on_a_gpu(job, blame, suspects):
    """PyTorch 2.11 with four ranks on one H100, as two nodes. Only paths have been replaced."""
    shutil.unpack_archive(TOP / "tests/data/dead-jobs.tar.xz")
    found, from_log = diagnosed(job), diagnosed(f"{job}/job.log")
    assert (found.blame, named(found), found.has_died) == (blame, suspects, True)
    assert [each[:2] for each in named(from_log)] == [each[:2] for each in suspects]


def test_the_answer_names_the_rank_its_gpu_and_the_line():
    write(".", {"job.log": STALL})
    status, answer = postmortem("job.log")
    (suspect,) = answer["suspects"]
    assert (status, answer["blame"], places_in(answer)) == (1, "unknown", [(5, "n3")])
    assert (suspect["gpu"], suspect["pci_address"]) == (1, "0000:01:00.0")
    assert answer["jobs"][0]["waited"] == [0, 1, 2, 3, 4, 6, 7]
    for line in suspect["evidence"]:
        assert STALL[line["number"] - 1] == line["text"]


@pytest.mark.parametrize(
    ("log", "status", "words", "has_a_test"),
    [
        ([*start(), *end()], 0, "no sign of a failure", False),
        ([*start(), *raised(1, "KeyError: 1")], 1, "no node is under suspicion", False),
        ([*start(), *all_wait_but()], 3, "TORCH_NCCL_TRACE_BUFFER_SIZE", True),
    ],
)
def test_exit_statuses(log, status, words, has_a_test):
    result = analyze("postmortem", write("job", {"job.log": log}))
    assert (result.returncode, "sbatch" in result.stdout) == (status, has_a_test)
    assert words in result.stdout


def test_a_host_list_places_ranks_in_its_own_order_unless_the_logs_contradict_it():
    write(".", {"job.log": all_wait_but(5), "ended.log": [*all_wait_but(5), *torchrun({0: -6})]})
    assert places_in(postmortem("job.log", "--hosts", " b[3-4], a1 a2,")[1]) == [(5, "a1")]
    found = diagnosed("ended.log", hosts=["n4", "n3", "n2", "n1"])
    assert (named(found), "contradict" in found.notes[0]) == ([(5, "", "silent")], True)
    write(".", {"one.log": raised(9, "RuntimeError: CUDA error: unknown error")})
    assert "--ranks-per-node" in diagnosed("one.log", hosts=["a", "b", "c"]).notes[0]
    assert diagnosed("one.log", hosts=["a", "b", "c"], ranks_per_node=8).suspect_nodes == ["b"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["job.log", "--hosts", "n[1-999999999]"], "has over"),
        (["job.log", "--hosts", "n[1-"], "no host list"),
        (["job.log", "--hosts", "n1", "--job", "7"], "not both"),
        (["job.log", "--job", "seven"], "a job's number"),
        (["absent.log"], "cannot read absent.log"),
        (["empty"], "no log or dump"),
        ([], "give the dead job's log"),
    ],
)
def test_wrong_usage(arguments, words):
    write(".", {"job.log": STALL, "empty/job.log": []})
    assert words in refusal(analyze("postmortem", *arguments))


def test_the_accounts_tell_of_a_job_that_the_controller_has_forgotten(monkeypatch):
    record = "n[5-8]|NODE_FAIL|cpu=8,gres/gpu=8,node=4"
    write("bin", {"scontrol": ["#!/bin/sh", "exit 1"], "sacct": ["#!/bin/sh", f"echo '{record}'"]})
    for program in Path("bin").iterdir():
        program.chmod(0o755)
    monkeypatch.setenv("PATH", str(Path("bin").absolute()))
    (job,) = jobs_in([write("job", {"job.log": all_wait_but(6, 7)})])
    found = diagnose(record_of("4711").added_to(job))
    assert (found.blame, found.suspect_nodes) == ("hardware", ["n8"])


def test_the_test_is_beside_good_nodes_and_keeps_earlier_files():
    ecc = raised(5, "RuntimeError: CUDA error: uncorrectable ECC error encountered")
    write(".", {"it's; a.log": [*start(), *ecc], "retest.h5": b""})
    fleet = Fleet(nodes=8)
    fleet.ranks.loc[0, "status"] = "failed"
    fleet.write("fleet.h5")
    test = postmortem("it's; a.log", "--baseline", "fleet.h5")[1]["test"]
    assert (test["suspects"], test["companions"]) == (["n3"], ["n2", "n4"])
    words = shlex.split(test["command"])
    assert words[:4] == ["sbatch", "--wait", "--nodelist=n[2-4]", "--nodes=3"]
    assert "memory" in words[words.index("--only") + 1].split(",")
    assert words[-4:] == ["it's; a.log", "--baseline", "fleet.h5", "retest-2.h5"]
    assert postmortem("it's; a.log", "--good", "g[7-9]")[1]["test"]["companions"] == ["g7", "g8"]


@pytest.mark.parametrize(
    ("failed", "nodes", "outcome", "status"),
    [
        ("GPU-n3-1", 4, "confirmed", 1),
        ("GPU-n3-2", 4, "not-reproduced", 1),
        ("GPU-n1-1", 4, "not-reproduced", 1),
        # These files lack two of the benchmarks that it takes to clear a node.
        ("", 4, "not-reproduced", 3),
        ("", 2, "untested", 3),
    ],
)
def test_only_a_fault_of_the_suspect_confirms(failed, nodes, outcome, status):
    write(".", {"job.log": STALL})
    fleet = Fleet(nodes=nodes)
    fleet.ranks.loc[fleet.ranks.gpu_uuid == failed, "status"] = "failed"
    fleet.write("retest.h5")
    code, answer = postmortem("job.log", "retest.h5")
    tested = answer["conclusion"]
    assert (tested["outcome"], code) == (outcome, status)
    assert answer["blame"] == ("hardware" if outcome == "confirmed" else "unknown")
    found = tested["findings" if outcome == "confirmed" else "other_findings"]
    assert [each["component"] for each in found] == [failed] * bool(failed)
    assert ("compute" in tested["ruled_out"]) == (outcome == "not-reproduced")
    assert ("nccl did not run" in tested["not_ruled_out"]) == (outcome == "not-reproduced")


def test_files_are_sorted_into_jobs():
    traces = dumps([entry(1)])
    write("a", {"job.log": STALL, "train.py": ["KeyError: 1"], "model.pkl": b"\x80\x02cos\nx\n."})
    write("traces", traces)
    write("all", {"slurm-1.out": STALL, "slurm-1.err": STALL, "slurm-2.out": STALL})
    write("runs", {f"{job}/{name}": own for job in "xy" for name, own in traces.items()})
    write("nodes", {"n1/log": STALL[:12], "n2/log": STALL[12:]})
    counts = {"a traces": 1, "a/job.log traces": 1, "nodes": 1, "all": 2, "runs": 2, "a nodes": 2}
    assert {given: len(jobs_in(list(map(Path, given.split())))) for given in counts} == counts


def test_a_node_in_many_dead_jobs_is_named():
    for job in range(6):

        def node_of(rank, job=job):
            return "bad" if rank < 2 else f"n{3 * job + rank // 2}"

        write(f"run{job}", {"job.log": [*start(node_of=node_of), *all_wait_but()]})
        write(f"well{job}", {"job.log": [*start(node_of=node_of), *end(node_of=node_of)]})
    status, answer = postmortem(*Path().glob("run*"))
    assert [(each["node"], each["ran_in"]) for each in answer["recurring"]] == [("bad", 6)]
    assert (status, answer["test"]["suspects"]) == (1, ["bad"])
    # It is in every job that ended well, too.
    assert postmortem(*Path().glob("*"))[1]["recurring"] == []


def test_chance_seldom_names_a_node():
    dice = random.Random(1)
    job = diagnosed(write("job", {"job.log": STALL}))
    fleet = [f"n{number}" for number in range(40)]

    def drawn(culprit=None):
        nodes = dice.sample(fleet[1:], 7) + [culprit] * bool(culprit)
        return replace(job, nodes=nodes, suspects=[replace(job.suspects[0], node=nodes[-1])])

    assert sum(bool(recurring([drawn() for _ in range(12)])) for _ in range(200)) <= 10
    found = recurring([*(drawn() for _ in range(8)), *(drawn("n0") for _ in range(4))])
    assert [(each.node, each.suspect_in) for each in found] == [("n0", 4)]
