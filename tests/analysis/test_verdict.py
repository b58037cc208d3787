import json

import pytest

from fleets import Fleet
from gpumuster import verdict
from launching import analyze


def messages(fleet):
    return [f"{found.verdict}: {found.message}" for found in verdict(fleet.write()).findings]


def test_a_healthy_fleet_passes_whatever_waits_or_is_fast():
    fleet = Fleet()
    fleet.slowdown.loc[3, "dot"] = 50
    fleet.slowdown.loc[4, "compute"] = 0.7
    fleet.slowdown.loc[5, "startup"] = 1.6
    fleet.write()
    result = analyze("verdict", "r.h5")
    assert (result.returncode, result.stdout) == (0, "16 GPUs: 16 pass\n")


@pytest.mark.parametrize(
    ("slow_in", "readings", "settings", "cause"),
    [
        ("compute", {}, {}, "no cause is known"),
        ("compute", {"temperature_c": 81}, {}, "a hot GPU (81 C, its peers 60 C)"),
        ("compute", {"throttle_reasons": 0x88}, {}, "a power brake"),
        ("compute", {"other_processes": 1}, {}, "another process on the GPU"),
        ("compute", {}, {"driver": "535.1"}, "driver 535.1, where its peers have 580.1"),
        ("compute", {}, {"vbios": "92.0"}, "VBIOS 92.0, where its peers have 96.0"),
        ("compute", {}, {"placement": "far"}, "no cause is known"),
        ("transfer", {}, {"placement": "far"}, "a far NUMA node"),
        ("transfer", {"pcie_width": 8}, {}, "a narrow PCIe link (x8 of x16)"),
    ],
)
def test_a_finding_is_one_sentence_with_its_cause(slow_in, readings, settings, cause):
    fleet = Fleet()
    fleet.slowdown.loc[6, slow_in] = 1.2
    fleet.sense(6, **readings)
    for column, value in settings.items():
        fleet.ranks.loc[6, column] = value
    (message,) = messages(fleet)
    assert message.startswith("fail: n2 GPU-n2-2 at 0000:02:00.0 is ")
    assert f"% slower than its peers in {slow_in}" in message
    assert message.endswith(cause)


@pytest.mark.parametrize(("again", "expected"), [(1.0, "pass"), (1.05, "warn"), (1.3, "fail")])
def test_the_retest_must_bear_it_out(again, expected):
    fleet = Fleet()
    fleet.slowdown.loc[6, "compute"] = 1.2
    fleet.extra_rows.append((6, 1, again, {"attempt": 2}))
    assert verdict(fleet.write()).gpus.verdict[6] == expected


def test_a_slow_node_is_named_once():
    fleet = Fleet()
    fleet.slowdown.loc[4:7, "compute"] = 1.1
    (message,) = messages(fleet)
    assert message.startswith("fail: n2: all 4 GPUs are slow")


def test_a_node_with_a_dead_driver_is_named_once():
    fleet = Fleet()
    fleet.kill_driver("n2")
    assert messages(fleet) == ["fail: n2: each of 4 ranks failed: CUDA error 802"]


def test_a_lone_node_far_under_its_peak_is_named_once():
    fleet = Fleet(1, 4)
    fleet.slowdown["sum"] = 2
    (message,) = messages(fleet)
    assert message.startswith("fail: n1: all 4 GPUs are slow; the slowest reaches only 46%")


def test_a_node_with_slow_links_is_told_from_its_partners():
    fleet = Fleet()
    fleet.add_links("n3")
    (message,) = messages(fleet)
    assert message.startswith("fail: n3: its network bandwidth")


def test_a_lone_gpu_is_held_against_its_own_peak():
    fleet = Fleet(1, 1)
    result = verdict(fleet.write())
    assert list(result.gpus.verdict) == ["inconclusive"]
    assert "too few peers" in result.notes[0]
    fleet.slowdown["sum"] = 2
    assert "reaches only 46% of its own pin bandwidth" in messages(fleet)[0]


def test_a_model_with_slow_doubles_is_held_against_its_peak_by_other_kernels():
    fleet = Fleet(1, 1)
    fleet.ranks["fp32_per_fp64"] = 64.0
    fleet.slowdown["sum"] = 2
    assert messages(fleet) == []
    fleet.cases[0]["impl"] = "cub"
    assert "reaches only 46%" in messages(fleet)[0]


def test_shared_gpus_are_judged_by_their_results_alone():
    fleet = Fleet()
    fleet.ranks.loc[[0, 1], "shared"] = 1
    fleet.slowdown.loc[[0, 1]] = 3
    fleet.extra_rows.append((1, 0, 1, {"status": "wrong"}))
    assert list(verdict(fleet.write()).gpus.verdict[:3]) == ["inconclusive", "fail", "pass"]


def test_the_sensors_alone_can_flag_a_gpu():
    fleet = Fleet()
    fleet.sense(0, new_uncorrected_ecc=1)
    fleet.sense(5, pcie_width=8)
    assert [message[:7] for message in messages(fleet)] == ["fail: n", "warn: n"]


def test_another_process_is_noted_even_where_nothing_is_slow():
    fleet = Fleet()
    fleet.sense(5, other_processes=1)
    result = verdict(fleet.write())
    assert (result.findings, result.notes) == (
        [],
        ["another process was on 1 GPU during the run, such as n2 GPU-n2-1 at 0000:01:00.0"],
    )


def test_exclude_json_and_the_exit_status():
    fleet = Fleet(12, 2)
    fleet.slowdown.loc[0, "compute"] = 1.05
    fleet.write()
    assert [
        analyze("verdict", "r.h5", *flags).returncode
        for flags in ([], ["--strict"], ["--fail", "4%"])
    ] == [0, 1, 1]

    fleet.ranks.loc[[20, 3, 5], "status"] = "timeout"
    fleet.ranks.loc[5, "node"] = "n[1-99],$(hostname)"
    fleet.write()
    result = analyze("verdict", "r.h5", "--exclude")
    assert (result.returncode, result.stdout) == (1, "n2,n11\n")
    assert "left out" in result.stderr
    answer = json.loads(analyze("verdict", "r.h5", "--json").stdout, parse_constant=pytest.fail)
    assert [found["verdict"] for found in answer["findings"]] == ["fail"] * 3 + ["warn"]
    assert len(answer["gpus"]) == 24
