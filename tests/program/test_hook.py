"""jobs/health-check.sh, in the bare environment that Slurm gives a hook."""

import os
import re
from pathlib import Path

import pytest

from launching import FAULTY, TOP, run

PROLOG = {"SLURM_JOB_ID": "7"}
WRONG = {"FAKE_FAULTS": "GPU-n1-0/sum/wrong"}


def hook(env, *arguments):
    Path("logger").symlink_to("/bin/true")
    settings = {
        "GPUMUSTER_BIN": os.getcwd(),
        "GPUMUSTER_EXPECT_GPUS": "4",
        "ASAN_OPTIONS": "detect_leaks=0",
        **env,
    }
    words = [f"{name}={value}" for name, value in settings.items()]
    return run("env", "-i", *words, TOP / "jobs/health-check.sh", *arguments)


@pytest.mark.parametrize(
    ("env", "status"),
    [
        ({}, 0),
        (WRONG, 1),
        ({"FAKE_GPUS": "3"}, 1),
        ({"CUDA_VISIBLE_DEVICES": "1"}, 0),
        ({"CUDA_VISIBLE_DEVICES": ""}, 0),
        (PROLOG | WRONG, 0),
        (PROLOG | WRONG | {"CUDA_VISIBLE_DEVICES": "0"}, 1),
        (PROLOG | WRONG | {"CUDA_VISIBLE_DEVICES": "1,2"}, 0),
        (PROLOG | WRONG | {"CUDA_VISIBLE_DEVICES": ""}, 0),
        (PROLOG | WRONG | {"CUDA_VISIBLE_DEVICES": "NoDevFiles"}, 0),
        (PROLOG | {"CUDA_VISIBLE_DEVICES": "2,3", "FAKE_GPUS": "3"}, 1),
        (PROLOG | {"CUDA_VISIBLE_DEVICES": "3", "FAKE_GPUS": "3"}, 1),
        (PROLOG | {"CUDA_VISIBLE_DEVICES": "0", "FAKE_FAULTS": "n1/survey/100"}, 1),
        (PROLOG | {"CUDA_VISIBLE_DEVICES": "0", "FAKE_FAULTS": "n1/survey/34"}, 0),
        (PROLOG | {"CUDA_VISIBLE_DEVICES": "MIG-n1-0,MIG-n1-3", "FAKE_GPUS": "3"}, 1),
        (PROLOG | {"CUDA_VISIBLE_DEVICES": "2,3", "FAKE_GPUS": "2"}, 0),
        (PROLOG | WRONG | {"CUDA_VISIBLE_DEVICES": "2,3", "FAKE_GPUS": "2"}, 1),
        (PROLOG | {"CUDA_VISIBLE_DEVICES": "0", "FAKE_FAULTS": "*/nvml/busy"}, 0),
        (PROLOG | {"SLURM_JOB_GPUS": "2,3", "FAKE_GPUS": "3"}, 1),
        (PROLOG | {"SLURM_JOB_GPUS": "0", "ROCR_VISIBLE_DEVICES": "0", "FAKE_GPUS": "0"}, 0),
    ],
)
def test_the_hook_fails_only_for_a_finding(env, status):
    Path("gpumuster").symlink_to(FAULTY)
    assert hook(env).returncode == status


@pytest.mark.parametrize(
    ("faults", "status"), [("", 0), ("MIG-n1-1/sum/wrong", 1), ("*/memory/slow=1.2", 0)]
)
def test_each_mig_slice_is_checked_by_itself(faults, status):
    Path("gpumuster").symlink_to(FAULTY)
    slices = {"CUDA_VISIBLE_DEVICES": "MIG-n1-0,MIG-n1-1", "FAKE_SLICES": "1"}
    result = hook(PROLOG | slices | {"FAKE_FAULTS": faults, "FAKE_MODEL": "Fake MIG 1g.10gb"})
    assert result.returncode == status
    assert sorted(set(re.findall(r"MIG-n1-\d", result.stdout))) == ["MIG-n1-0", "MIG-n1-1"]


def test_a_program_that_cannot_be_loaded_costs_no_node():
    Path("gpumuster").write_text("#!/bin/sh\necho 'version GLIBC_9 not found' >&2\nexit 1\n")
    Path("gpumuster").chmod(0o755)
    result = hook({})
    assert (result.returncode, result.stdout) == (0, "version GLIBC_9 not found\n")


def test_a_check_that_would_be_late_costs_no_node():
    Path("gpumuster").symlink_to(FAULTY)
    result = hook({"FAKE_FAULTS": "GPU-n1-0/open/hang"}, "--within", 1)
    assert (result.returncode, result.stdout) == (0, "skipped: the check was not over within 1 s\n")
