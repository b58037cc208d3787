"""Jobs and checks on stand-in GPUs."""

import json
from itertools import count
from pathlib import Path

import h5py

import gpumuster
from launching import FAULTY, analyze, mpirun_each, run

DAYS = count(1)


def job(path, nodes, *options, faults="", gpus=2, ranks=None, **env):
    """Each job is dated after the one before. A node's host is in the folder of its name."""
    settings = [f"SLURMD_NODENAME={node} FAKE_ROOT={node}" for node in nodes.split()]
    result = mpirun_each(
        [each for each in settings for _ in range(ranks or gpus)],
        *(FAULTY, "run", "-o", path, *options),
        env={"FAKE_GPUS": str(gpus), "FAKE_FAULTS": faults, **env},
    )
    with h5py.File(path, "a") as file:
        file.attrs["start_time"] = "2030-01-01T{:02}:{:02}:00Z".format(*divmod(next(DAYS), 60))
    return result


def rulings(findings):
    return sorted((found["verdict"], found["component"], found["cause"]) for found in findings)


def verdict_on(*arguments):
    """The exit status and the findings."""
    result = analyze("verdict", *arguments, "--json")
    return result.returncode, rulings(json.loads(result.stdout)["findings"])


def checked(*options, log=None, faults="", **env):
    """The answer of `check`, with its `status`. The verdict on its record must be the same."""
    if log is not None:
        Path("log").write_text("".join(f"{line}\n" for line in log))
        options = (*options, "--kernel-log", "log")
    settings = {"FAKE_FAULTS": faults, "FAKE_ROOT": "n1", **env}
    result = run(FAULTY, "check", "--json", "--save", "check.h5", *options, env=settings)
    site = {"site": gpumuster.load_site("site.toml")} if "--site" in options else {}
    verdict = gpumuster.verdict(gpumuster.load("check.h5"), **site)
    assert result.returncode == verdict.status()
    if result.returncode == 2:
        return {"status": 2, "findings": [], "complaint": result.stderr}
    answer = json.loads(result.stdout)
    assert rulings(answer["findings"]) == rulings(map(vars, verdict.findings))
    assert sorted(found["action"] for found in answer["findings"]) == sorted(
        found.action for found in verdict.findings
    )
    return answer | {"status": result.returncode, "verdict's": verdict}
