"""The model of a machine, against published figures and the driver's list of models."""

from pathlib import Path

import pandas as pd
import pytest

import gpumuster
from fleets import Fleet
from launching import TOP
from published_rates import PUBLISHED
from tool_outputs import GIB, H100, MIB, nccl_tests, nvbandwidth, said, verdict_of

# Each with its compute capability, SMs, highest clock and dense bf16 Tflop/s on the datasheet.
MODELS = {
    "A100-SXM4-40GB A100-SXM4-80GB A100-SXM-64GB A100-PG509-200 PG509-210": ("8.0", 108, 1410, 312),
    "A100-PCIE-40GB A100_80GB_PCIe A800-SXM4-80GB A800_40GB_Active AX800": ("8.0", 108, 1410, 312),
    "A100-SXM4-40GB_MIG_1g.5gb": ("8.0", 14, 1410, 40),
    "A30": ("8.0", 56, 1440, 165),
    "A40 A10 RTX_A6000": ("8.6", 84, 1740, 150),
    "A10G": ("8.6", 80, 1710, 70),
    "A2 A16": ("8.6", 10, 1770, 18),
    "L4": ("8.9", 58, 2040, 121),
    "L40 L20 GeForce_RTX_4090": ("8.9", 128, 2520, 165),
    "L40S RTX_6000_Ada_Generation": ("8.9", 142, 2520, 362),
    "H100 H800 GH200_480GB GH200_144G_HBM3e H100_80GB_HBM3 H200": ("9.0", 132, 1980, 989),
    "H100_PCIe H800_PCIe": ("9.0", 114, 1755, 756),
    "H100_NVL H800_NVL H200_NVL": ("9.0", 132, 1785, 835),
    "H20 H20-3e H20_NVL16": ("9.0", 78, 1980, 148),
    "B200": ("10.0", 148, 1965, 2250),
    "GB200": ("10.0", 152, 2062, 2500),
    "B300_SXM6_AC GB300": ("10.3", 148, 2032, 2250),
    "RTX_PRO_6000_Blackwell_Server_Edition GB10": ("12.0", 188, 2430, 480),
    # Invented.
    "X900": ("14.0", 224, 2300, 4000),
}


@pytest.mark.parametrize("own", PUBLISHED, ids=lambda own: f"{own.machine} {own.work}")
def test_a_published_figure_passes_and_half_of_it_fails(own):
    answers = [own.verdict(size, rate) for size, rate in own.each()]
    assert [(each["status"], each["findings"]) for each in answers] == [(0, [])] * len(answers)
    assert own.row(answers) in (TOP / "docs/expected-rates.md").read_text()
    for size, rate in own.each() if own.is_tight else ():
        assert own.verdict(size, rate / 2)["status"] == 1


def gpus_with(rows, dtype="bf16"):
    """A node for each, whose one product has the rate of its last cell."""
    fleet = Fleet(len(rows), 1)
    columns = ["gpu_model", "compute_capability", "multiprocessors", "max_sm_clock_mhz"]
    fleet.ranks[columns] = pd.DataFrame([row[:4] for row in rows])
    fleet.ranks["peak_bandwidth"] = 3.1e12
    fleet.cases[1] |= {"dtype": dtype}
    fleet.slowdown["compute"] = [100 / row[4] for row in rows]
    return fleet


@pytest.mark.parametrize(("share", "outcome"), [(0.65, "pass"), (0.1, "fail")])
def test_every_model_has_a_tensor_floor(share, outcome):
    rows = [
        (f"NVIDIA {name.replace('_', ' ')}", *facts, share * peak)
        for names, (*facts, peak) in MODELS.items()
        for name in names.split()
    ]
    result = gpumuster.verdict(gpus_with(rows).write())
    assert dict(zip(result.gpus.gpu_model, result.gpus.verdict, strict=True)) == {
        row[0]: outcome for row in rows
    }


def test_a_file_without_the_clock_has_a_floor_from_its_memory():
    nan = float("nan")
    rows = [("NVIDIA H800", "9.0", nan, nan, 600), ("NVIDIA H100", "9.0", nan, nan, 150)]
    assert list(gpumuster.verdict(gpus_with(rows).write()).gpus.verdict) == ["pass", "fail"]


def test_a_low_power_limit_is_a_warning_and_its_lower_floors_are_said():
    fleet = gpus_with([(H100, "9.0", 132, 1980, 450)])
    fleet.ranks["power_limit_w"] = 400.0
    result = gpumuster.verdict(fleet.write())
    (found,) = result.findings
    assert (found.verdict, found.cause) == ("warn", "power-limit")
    assert "400 W, where its default is 700 W" in found.message
    assert any("limits lowered for its 400 W" in line for line in result.checked)


@pytest.mark.parametrize(("more", "status"), [(-1, 0), (0, 1)])
def test_a_pass_says_how_large_a_fault_it_could_have_missed(more, status):
    (line,) = [each for each in verdict_of(nccl_tests(235, "A100"))["checked"] if "slower" in each]
    percent = int(line.partition("% slower")[0].split()[-1])
    assert verdict_of(nccl_tests(235 * (1 - (percent + more) / 100), "A100"))["status"] == status
    margin = "against GPUs of its model, a GPU 7% slower in compute or memory would have failed"
    assert margin in gpumuster.verdict(Fleet().write()).checked


NVLS = ["Channel 00/0 : 0[0] -> 1[1] via P2P/CUMEM", "NVLS comm 0x55 headRank 0 nHeads 8"]


def test_a_finding_names_the_link_that_sets_the_limit():
    (found,) = verdict_of(nccl_tests(212, size=GIB, messages=NVLS))["findings"]
    assert found["message"].endswith(
        "allreduce in a node, 1 GiB: 212 GB/s, 45% of the 466 that 18 NVLinks of 25 GB/s with NVLS "
        "allow"
    )


@pytest.mark.parametrize(
    ("output", "flags", "expected"),
    [
        # NVLS that was set up must show, unless a ring was asked for.
        (nccl_tests(368, messages=NVLS), (), (0, [("warn", "n1", "slow-gpu-fabric")])),
        (nccl_tests(368, messages=[*NVLS, "NCCL_ALGO set by environment to Ring"]), (), (0, [])),
        (nccl_tests(46, "A100", 2), ("--network-gbit-s", 400, "--algorithm", "ring"), (0, [])),
        (nccl_tests(40, messages=["NCCL_MAX_NCHANNELS set by environment to 2."]), (), (3, [])),
        (nccl_tests(20, size=4 * MIB), (), (3, [])),
        (nccl_tests(150, collective="all-to-all"), (), (1, [("fail", "n1", "slow-gpu-fabric")])),
        # Four GPUs may have no switch, unless one pair shows it.
        (nvbandwidth(130, gpus=4), (), (0, [])),
        (nvbandwidth(130, gpus=8), (), (1, [("fail", "n1", "slow-gpu-fabric")])),
        (
            nvbandwidth(lambda *pair: 130 if 2 in pair else 380, gpus=4),
            (),
            (1, [("fail", "n1 GPU 0000:12:00.0", "slow-gpu-link")]),
        ),
        (nvbandwidth(lambda a, b: 260 if a // 2 == b // 2 else 24, "H100 NVL", 4), (), (0, [])),
        (nvbandwidth(0.4, "RTX 4090"), (), (1, [("fail", "n1", "slow-gpu-fabric")])),
        (nvbandwidth(14.2, kind="host"), (), (0, [])),
        (
            nvbandwidth(14.2, kind="host"),
            ("--pcie-gb-s", 63),
            (1, [("fail", "n1", "slow-host-path")]),
        ),
        # Only one rack is this fast, and too slow for that.
        (nccl_tests(470, "GB300", 18, 4), (), (1, [("fail", "fleet", "slow-gpu-fabric")])),
        (nccl_tests(930, "GB300", 18, 4), (), (0, [])),
        (nccl_tests(738, "GB300", 36, 4), (), (0, [])),
        (nccl_tests(47, "GB300", 36, 4, "all-to-all"), (), (0, [])),
        (nccl_tests(360, nodes=4), (), (0, [])),
    ],
    ids=lambda value: "output" if isinstance(value, str) else None,
)
def test_what_is_not_stated_is_taken_from_the_evidence(output, flags, expected):
    assert said(output, *flags) == expected


@pytest.mark.parametrize(
    ("output", "flag"),
    [
        (nccl_tests(90, nodes=4), "--network-gbit-s"),
        (nccl_tests(200, "GB300", 18, 4), "--nvlink-domains"),
        (nccl_tests(900, "NVIDIA X900"), "--gpu-model"),
        (nvbandwidth(900, "NVIDIA X900"), "--gpu-model"),
        (nvbandwidth(90, "NVIDIA X900", kind="host"), "--gpu-model"),
    ],
    ids=range(5),
)
def test_a_rate_that_needs_a_fact_is_no_pass(output, flag):
    answer = verdict_of(output)
    assert (answer["status"], answer["findings"]) == (3, [])
    assert flag in " ".join(answer["not_checked"])


def test_a_whole_fleet_of_evenly_slow_nodes_is_one_finding():
    for node in range(1, 5):
        Path(f"{node}.log").write_text(nccl_tests(200, first_node=node))
    assert said(*Path().glob("*.log")) == (1, [("fail", "fleet", "slow-gpu-fabric")])


def test_a_mig_slice_is_held_to_its_own_multiprocessors():
    whole = "NVIDIA A100-SXM4-40GB"
    fleet = gpus_with([(f"{whole} MIG 1g.5gb", "8.0", 14, 1410, 35), (whole, "8.0", 108, 1410, 35)])
    assert list(gpumuster.verdict(fleet.write()).gpus.verdict) == ["pass", "fail"]
