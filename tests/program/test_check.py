import json
import os
import time

import pytest

from launching import FAULTY, processes_in, refusal, run


def check(faults, *arguments, **env):
    return run(FAULTY, "check", *arguments, env={"FAKE_FAULTS": faults, **env})


def verdicts(result):
    return [line.split(":")[0] for line in result.stdout.splitlines()]


def test_a_healthy_node_has_a_line_for_each_gpu():
    result = check("", "--expect-gpus", 4)
    assert (result.returncode, verdicts(result), os.listdir()) == (0, ["pass"] * 4, [])


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("compute/wrong", "wrong: compute"),
        ("open/999", "CUDA error 999"),
        ("sum/crash", "killed by signal 9"),
        ("sum/slow,GPU-n1-2/memory/slow", "memory 500 GB/s, 40% of the 1250 GB/s"),
        ("nvml/narrow", "a narrow PCIe link (x8 of x16)"),
        ("nvml/brake", "power brake"),
        ("nvml/ecc", "2 uncorrected ECC errors"),
    ],
)
def test_a_sick_gpu_fails_alone(fault, reason):
    result = check(f"GPU-n1-2/{fault}")
    assert (result.returncode, verdicts(result)) == (1, ["pass", "pass", "fail", "pass"])
    assert reason in result.stdout


def test_one_slow_pass_is_measured_again():
    assert check("GPU-n1-2/sum/slow-once,GPU-n1-2/memory/slow-once").returncode == 0


def test_a_sum_that_slow_arithmetic_holds_back_is_no_slow_memory():
    assert check("*/sum/slow").returncode == 0


def test_a_hung_gpu_meets_a_hard_deadline():
    began = time.monotonic()
    result = check("GPU-n1-0/sum/hang", "--deadline", 8)
    assert time.monotonic() - began < 15
    assert (result.returncode, verdicts(result)) == (1, ["fail", "pass", "pass", "pass"])
    assert not processes_in(".")


@pytest.mark.parametrize("fault", ["nvml/busy", "open/occupied", "open/2"])
def test_a_busy_gpu_is_skipped(fault):
    result = check(f"GPU-n1-1/{fault},GPU-n1-1/sum/wrong")
    assert (result.returncode, verdicts(result)) == (3, ["pass", "skipped", "pass", "pass"])


def test_pcie_is_not_judged_where_the_data_takes_another_link():
    assert check("GPU-n1-1/nvml/c2c").returncode == 0


def test_missing_gpus_fail_only_where_they_are_expected():
    assert "--expect-gpus" in refusal(check("", FAKE_GPUS="0"))
    assert check("", "--expect-gpus", 4, FAKE_GPUS="0").returncode == 1
    assert "shows 3 of the 4" in check("", "--expect-gpus", 4, FAKE_GPUS="3").stdout
    assert check("n1/survey/802").returncode == 1


def test_json_keeps_a_name_as_text():
    answer = json.loads(check("", "--json", SLURMD_NODENAME='a"\\\tü').stdout)
    assert (answer["node"], answer["verdict"], answer["gpus"][3]["gb_per_s"]) == (
        'a"\\\tü',
        "pass",
        1000,
    )


def test_a_busy_node_says_that_nothing_was_tested():
    result = check("GPU-*/nvml/busy", "--json")
    answer = json.loads(result.stdout)
    assert (result.returncode, answer["verdict"]) == (3, "skipped")
    assert "nothing was tested" in answer["message"]
    assert {gpu["action"] for gpu in answer["gpus"]} == {"end-process"}


def test_a_job_that_starts_during_the_check_fails_no_gpu():
    result = check("GPU-n1-1/nvml/visitors=1,GPU-n1-1/compute/slow")
    assert (result.returncode, verdicts(result)) == (3, ["pass", "skipped", "pass", "pass"])


@pytest.mark.parametrize(
    "faults", ["GPU-n1-1/open/209", "GPU-*/open/222", "n1/survey/803", "GPU-*/open/805"]
)
def test_a_fault_of_the_set_up_is_no_finding(faults):
    assert "No hardware is blamed" in refusal(check(faults, "--expect-gpus", 4))


@pytest.mark.parametrize("faults", ["GPU-n1-1/open/804", "GPU-n1-1/open/209,GPU-n1-2/sum/wrong"])
def test_the_set_up_excuses_no_sick_gpu(faults):
    assert check(faults).returncode == 1


def test_the_default_deadline_follows_the_work():
    assert check("n1/survey/pause=3", FAKE_PAUSE="1.5", FAKE_GPUS="8").returncode == 0
    result = check("GPU-*/sum/hang", FAKE_GPUS="8")
    assert (result.returncode, verdicts(result)) == (1, ["fail"] * 8)


def test_json_survives_a_name_that_is_no_utf_8():
    assert json.loads(check("", "--json", SLURMD_NODENAME="n\udcff").stdout)["node"] == "n\ufffd"


def test_a_pass_has_the_links_and_how_large_a_fault_it_could_have_missed():
    line = check("", FAKE_GPUS="8").stdout.splitlines()[7]
    assert "copy to-peer 370 GB/s, 102% of the 363 GB/s that 18 NVLinks of 25 GB/s allow" in line
    assert "68% slower in memory or compute would have failed" in line


def test_links_that_were_not_tested_are_said():
    late = check("GPU-n1-1/links/copy-hang", "--json", "--deadline", 5, FAKE_GPUS="2")
    without = check("*/nvml/pcie,*/links/no-p2p", "--json")
    for result, status in ((late, 3), (without, 0)):
        assert result.returncode == status
        assert "copies between GPUs (" in " ".join(json.loads(result.stdout)["not_checked"])


def test_a_copy_that_hangs_fails_the_node():
    answer = json.loads(check("GPU-n1-1/links/copy-hang", "--json").stdout)
    assert [(each["component"], each["cause"]) for each in answer["findings"]] == [
        ("n1", "gpu-fabric-error")
    ]
    assert not processes_in(".")
