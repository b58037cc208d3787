import json

import pandas as pd
import pytest

from fleets import Fleet
from gpumuster import verdict
from gpumuster.file.merge import merge
from launching import analyze, refusal


def messages(fleet):
    return [f"{found.verdict}: {found.message}" for found in verdict(fleet.write()).findings]


def test_a_healthy_fleet_passes_whatever_waits_or_is_fast():
    fleet = Fleet()
    fleet.slowdown.loc[3, "dot"] = 50
    fleet.slowdown.loc[4, "compute"] = 0.7
    fleet.slowdown.loc[5, "startup"] = 1.6
    fleet.write()
    result = analyze("verdict", "r.h5")
    *checked, tally = result.stdout.splitlines()
    assert (result.returncode, tally) == (
        0,
        "16 GPUs: 16 pass; tested 16 of 16 GPUs on 4 of 4 nodes",
    )
    assert {line.partition(":")[0] for line in checked} == {"checked", "not checked"}
    assert "A, compute f32: 100.0 Tflop/s, with no expected figure" in result.stdout


@pytest.mark.parametrize(
    ("slow_in", "readings", "settings", "cause"),
    [
        ("compute", {}, {}, "no cause is known"),
        ("compute", {"temperature_c": 81}, {}, "a hot GPU (81 C, GPUs of the same model 60 C)"),
        ("compute", {"throttle_reasons": 0x88}, {}, "a power brake"),
        ("compute", {"other_processes": 1}, {}, "another process on the GPU"),
        (
            "compute",
            {},
            {"driver": "535.1"},
            "driver 535.1, where most GPUs of its model have 580.1",
        ),
        ("compute", {}, {"vbios": "92.0"}, "VBIOS 92.0, where most GPUs of its model have 96.0"),
        ("compute", {}, {"placement": "far"}, "no cause is known"),
        (
            "compute",
            {},
            {"power_limit_w": 500},
            "a power limit of 500 W, where GPUs of the same model have 700 W",
        ),
        ("transfer", {"pcie_width": 8}, {}, "a narrow PCIe link (x8 of x16)"),
    ],
)
def test_a_finding_is_one_sentence_with_its_cause(slow_in, readings, settings, cause):
    fleet = Fleet()
    fleet.ranks["power_limit_w"] = 700
    fleet.slowdown.loc[6, slow_in] = 2
    fleet.sense(6, **readings)
    for column, value in settings.items():
        fleet.ranks.loc[6, column] = value
    (message,) = messages(fleet)
    assert message.startswith("fail: n2 GPU at 0000:02:00.0 (GPU-n2-2) runs at 50% ")
    assert f"of the speed of GPUs of the same model in {slow_in}" in message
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
    assert message.startswith("fail: n1: all 4 GPUs are slow; the slowest, GPU at")
    assert "reaches in memory only 1532 GB/s, 46%" in message


def test_a_node_with_slow_links_is_told_from_its_partners():
    fleet = Fleet()
    fleet.add_links("n3")
    (message,) = messages(fleet)
    assert message.startswith("fail: n3: its network bandwidth")


def test_a_lone_gpu_is_held_against_its_own_peak():
    fleet = Fleet(1, 1)
    result = verdict(fleet.write())
    assert list(result.gpus.verdict) == ["pass"]
    assert "92% of the 3350 GB/s that is its peak memory bandwidth" in result.checked[0]
    fleet.slowdown["sum"] = 2
    assert "46% of the 3350 GB/s" in messages(fleet)[0]


def test_a_model_with_slow_doubles_is_held_against_its_peak_by_other_kernels():
    fleet = Fleet(1, 1)
    fleet.ranks["fp32_per_fp64"] = 64.0
    fleet.slowdown["sum"] = 2
    assert messages(fleet) == []
    fleet.cases[0]["impl"] = "cub"
    assert "46% of the 3350 GB/s" in messages(fleet)[0]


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
    assert [message[:7] for message in messages(fleet)] == ["fail: n", "fail: n"]


def test_another_process_is_noted_even_where_nothing_is_slow():
    fleet = Fleet()
    fleet.sense(5, other_processes=1)
    result = verdict(fleet.write())
    assert (result.findings, result.notes) == (
        [],
        ["another process was on 1 GPU during the run, such as n2 GPU at 0000:01:00.0 (GPU-n2-1)"],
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
    # The last two are short of the GPU that has another node's name.
    assert [found["verdict"] for found in answer["findings"]] == ["fail"] * 3 + ["warn"] * 3
    assert len(answer["gpus"]) == 24


def rulings(fleet, **options):
    return [
        (found.verdict, found.component, found.cause, found.action)
        for found in verdict(fleet.write(), **options).findings
    ]


def test_every_finding_has_its_codes_in_text_and_json():
    fleet = Fleet()
    fleet.sense(5, remap_pending=1)
    fleet.write()
    line = analyze("verdict", "r.h5").stdout.splitlines()[3]
    assert line.startswith("fail: n2 GPU at 0000:01:00.0 (GPU-n2-1) ")
    assert line.endswith("[cause: remap-pending, action: reset-gpu]")
    (found,) = json.loads(analyze("verdict", "r.h5", "--json").stdout)["findings"]
    assert (found["component"], found["node"], found["action"]) == ("GPU-n2-1", "n2", "reset-gpu")


def test_one_memory_fault_is_one_finding():
    fleet = Fleet()
    fleet.sense(5, remap_pending=1, new_uncorrected_ecc=3)
    fleet.slowdown.loc[5, ["sum", "compute"]] = 1.3
    assert rulings(fleet) == [("fail", "GPU-n2-1", "uncorrected-ecc", "reset-gpu")]
    assert "remapping waits for a reset" in messages(fleet)[0]


def test_hot_gpus_of_one_node_are_one_finding_that_names_them():
    fleet = Fleet()
    for rank in (4, 6):
        fleet.sense(rank, throttle_reasons=0x48, temperature_c=91)
    (found,) = verdict(fleet.write()).findings
    assert (found.component, found.cause, found.gpus) == ("n2", "thermal", ("GPU-n2-0", "GPU-n2-2"))


def test_a_fault_of_all_nodes_is_one_finding_and_hides_no_other():
    fleet = Fleet(8)
    fleet.slowdown["sum"] = 2
    fleet.extra_rows.append((9, 1, 1, {"status": "wrong"}))
    assert rulings(fleet) == [
        ("fail", "GPU-n3-1", "wrong-result", "replace-gpu"),
        ("fail", "fleet", "slow-memory", "check-fleet"),
    ]
    assert verdict(fleet.write()).findings[1].node == ""
    assert analyze("verdict", "r.h5").returncode == 1


@pytest.mark.parametrize(
    ("nodes", "each", "slow_nodes", "factor"),
    [
        (2, 4, 1, 1.13),
        (2, 8, 1, 1.08),
        (3, 4, 2, 1.5),
        (2, 1, 1, 1.13),
        (3, 1, 2, 1.5),
        (8, 4, 7, 1.2),
    ],
)
def test_the_faster_are_the_healthy_ones(nodes, each, slow_nodes, factor):
    fleet = Fleet(nodes, each)
    fleet.slowdown.loc[: slow_nodes * each - 1, "compute"] = factor
    assert verdict(fleet.write()).flagged_nodes() == [f"n{n + 1}" for n in range(slow_nodes)]


def test_half_of_a_large_fleet_is_told_from_the_other_half():
    fleet = Fleet(128, 4)
    fleet.slowdown["compute"] = fleet.random.normal(1, 0.015, 512)
    fleet.slowdown.loc[:255, "compute"] *= 1.15
    gpus = verdict(fleet.write()).gpus
    assert (set(gpus.verdict[:256]), "fail" in set(gpus.verdict[256:])) == ({"fail"}, False)


@pytest.mark.parametrize("times", [[0.92, 1], [0.93, 1, 1, 1], [0.96, 1, 1.01, 1.04]])
def test_a_lucky_chip_condemns_no_other(times):
    fleet = Fleet(1, len(times))
    fleet.slowdown["compute"] = times
    assert rulings(fleet) == []


def test_a_slow_host_path_is_the_nodes_and_is_held_against_like_hosts():
    fleet = Fleet()
    fleet.slowdown.loc[4:7, "transfer"] = 1.33
    assert rulings(fleet) == []
    fleet.slowdown.loc[4:7, "transfer"] = 2
    assert rulings(fleet) == [("fail", "n2", "slow-host-path", "check-host")]
    assert set(verdict(fleet.write()).gpus.verdict) == {"pass"}
    fleet.ranks["cpu_model"] = "new"
    fleet.ranks.loc[4:7, "cpu_model"] = "old"
    assert rulings(fleet) == []


def test_a_far_rank_is_the_jobs_fault():
    fleet = Fleet()
    fleet.slowdown.loc[6, ["transfer", "startup"]] = 3
    fleet.ranks.loc[6, "placement"] = "far"
    result = verdict(fleet.write())
    assert result.findings == []
    assert [(note.cause, note.action) for note in result.noted] == [("far-binding", "fix-job")]


@pytest.mark.parametrize(("usual", "slow", "found"), [(0.66e-3, 2e-3, 0), (0.1, 0.3, 1)])
def test_a_few_samples_that_waited_for_a_core_are_no_finding(usual, slow, found):
    fleet = Fleet()
    fleet.cases[3]["seconds"] = usual
    fleet.slowdown.loc[6, "startup"] = slow / usual
    run = fleet.write()
    run.results["sample_count"] = run.results.sample_count.clip(upper=5)
    assert len(verdict(run).findings) == found


@pytest.mark.parametrize(
    ("column", "usual", "odd", "words"),
    [
        ("driver", "580.1", "535.2", "driver 535.2, where most GPUs of its model have 580.1"),
        ("vbios", "96.0", "92.0", "VBIOS 92.0, where most GPUs of its model have 96.0"),
        ("power_limit_w", 700, 500, "(W) 500, where most GPUs of its model have 700"),
        (
            "memory_bytes",
            80 * 2.0**30,
            64 * 2.0**30,
            "(GiB) 64.0, where most GPUs of its model have 80.0",
        ),
        ("ecc_mode", "on", "off", "ECC mode off, where most GPUs of its model have on"),
    ],
)
def test_an_odd_setting_is_a_note_with_both_values(column, usual, odd, words):
    fleet = Fleet()
    fleet.ranks[column] = usual
    fleet.ranks.loc[4:7, column] = odd
    result = verdict(fleet.write())
    (note,) = result.notes
    assert (result.findings, result.noted[0].component, words in note) == ([], "n2", True)


def test_the_last_line_says_what_went_untested():
    fleet = Fleet(2, 4)
    fleet.nodes = pd.DataFrame({"node": ["n1", "n2", "n3"], "gpus_allocated": 4})
    fleet.write()
    result = analyze("verdict", "r.h5")
    assert result.returncode == 3
    assert result.stdout.endswith("tested 8 of 12 GPUs on 2 of 3 nodes\n")
    assert analyze("verdict", "r.h5", "--exclude").stdout == "\n"


@pytest.mark.parametrize(("code", "broken", "status"), [(209, 1, 2), (803, 2, 2), (803, 1, 1)])
def test_a_fault_of_the_set_up_costs_no_node(code, broken, status):
    fleet = Fleet(2, 1)
    fleet.ranks.loc[: broken - 1, ["status", "message"]] = "failed", f"CUDA error {code}"
    fleet.write()
    result = analyze("verdict", "r.h5", "--exclude")
    assert (result.returncode, result.stdout) == (status, "n1\n" if status == 1 else "\n")


@pytest.mark.parametrize(("revision", "flagged"), [(1, ["n1"]), (2, [])])
def test_a_kernel_that_was_tuned_fails_no_gpu_that_ran_it_before(revision, flagged):
    earlier, later = Fleet(nodes=1), Fleet(nodes=3, first_node=2)
    earlier.slowdown["sum"] = 1.16
    for case in later.cases:
        case["revision"] = revision if case["benchmark"] == "sum" else 1
    runs = earlier.write("a.h5"), later.write("b.h5")
    assert verdict(merge(runs, "ab")).flagged_nodes() == flagged
    assert verdict(runs[0], baseline=runs[1]).flagged_nodes() == flagged


def test_a_baseline_returns_a_repaired_node_or_not():
    baseline = Fleet(8).write("fleet.h5")
    node = Fleet(1, 4, first_node=20, seed=1)
    assert rulings(node, baseline=baseline) == []
    node.slowdown["compute"] = 1.1
    assert rulings(node) == []
    assert rulings(node, baseline=baseline) == [("fail", "n20", "slow-compute", "retest-gpu")]
    result = analyze("verdict", "r.h5", "--baseline", "fleet.h5")
    assert (result.returncode, "of the baseline's GPUs" in result.stdout) == (1, True)


def test_a_baseline_tells_a_narrow_node_from_narrow_wiring():
    node = Fleet(1, 4, first_node=20)
    node.evidence["pcie_width"] = 8.0
    assert rulings(node) == []
    assert rulings(node, baseline=Fleet().write("fleet.h5")) == [
        ("fail", "n20", "narrow-link", "reseat-gpu")
    ]


def test_a_baseline_that_holds_nothing_is_refused():
    other = Fleet()
    other.ranks["gpu_model"] = "B"
    other.write("fleet.h5")
    Fleet().write()
    assert "no GPU of this run's models" in refusal(
        analyze("verdict", "r.h5", "--baseline", "fleet.h5")
    )
