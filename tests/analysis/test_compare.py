import json
import re

import h5py
import numpy as np
import pandas as pd
import pytest

import gpumuster
from fleets import Fleet
from launching import analyze, refusal

LEFT_OUT = "left out: the times of all ranks together, such as allreduce"


def compared(*fleets):
    names = [f"{number}.h5" for number in range(len(fleets))]
    for fleet, name in zip(fleets, names, strict=True):
        fleet.write(name)
    return analyze("compare", *names)


def swap_cards(fleet, one, other):
    fleet.ranks.loc[[one, other], "gpu_uuid"] = fleet.ranks.gpu_uuid[[other, one]].to_numpy()


def test_two_ordinary_runs_differ_in_nothing():
    after = Fleet(seed=1)
    result = compared(Fleet(), after)
    assert (result.returncode, result.stdout.splitlines()) == (
        0,
        [LEFT_OUT, "16 GPUs paired by UUID: no regression"],
    )


def test_a_longer_latency_is_one_note():
    after = Fleet(seed=1)
    after.slowdown["startup"] = 3
    result = compared(Fleet(), after)
    assert (result.returncode, result.stdout.count("note: ")) == (0, 1)
    assert "startup cuda f32 2^10 (context) grew on 16 GPUs" in result.stdout


def test_a_slower_link_is_a_regression_of_its_node():
    before, after = Fleet(), Fleet(seed=1)
    after.add_links("n3")
    assert "left out: links" in compared(before, after).stdout
    before.add_links(None)
    result = compared(before, after)
    assert (result.returncode, result.stdout.count("regression: ")) == (1, 1)
    assert "network bandwidth test of n3 runs at 50%" in result.stdout


def test_a_copy_whose_speed_wanders_is_no_regression():
    after = Fleet(1, 1, seed=1)
    after.slowdown["transfer"] = 1.25
    assert compared(Fleet(1, 1), after).returncode == 1
    with h5py.File("1.h5", "a") as file:
        file["results/spread"][:] = 0.08 * file["results/median"][:]
    assert analyze("compare", "0.h5", "1.h5").returncode == 0


def test_a_slower_gpu_comes_with_its_interval_and_cause():
    after = Fleet(seed=1)
    after.slowdown.loc[2, "compute"] = 1.5
    after.slowdown.loc[3, "compute"] = 0.8
    after.sense(2, other_processes=1)
    result = compared(Fleet(), after)
    slower, faster, changed, *_ = result.stdout.splitlines()
    assert result.returncode == 1
    assert slower.startswith("regression: n1 GPU at 0000:02:00.0 (GPU-n1-2) runs at 67%")
    assert slower.endswith("another process on the GPU")
    assert "runs at 125%" in faster
    assert changed == "changed: GPU-n1-2 had another process on it in the later run"
    found = json.loads(analyze("compare", "0.h5", "1.h5", "--json").stdout)["differences"][0]
    assert 0.48 < found["low"] < 0.5 < found["high"] < 0.52


# On an H100 a quarter of the samples wait little, and they are the low end of the interval.
@pytest.mark.parametrize(
    ("slowdown", "low_end", "status"), [(1.6, 1.6, 0), (3, 3, 1), (4.6, 1.5, 1), (3, 1, 0)]
)
def test_a_kernel_that_waits_for_its_time_slice_is_slower(slowdown, low_end, status):
    fleets = Fleet(1, 1), Fleet(1, 1, seed=1)
    for fleet, factor, low in zip(fleets, (1, slowdown), (1, low_end), strict=True):
        fleet.cases.append({**fleet.cases[0], "metric": "total", "role": "latency"})
        interval = {"median_low": 0.99 * low * fleet.cases[0]["seconds"]}
        fleet.extra_rows.append((0, len(fleet.cases) - 1, factor, interval))
    fleets[1].sense(0, other_processes=1)
    result = compared(*fleets)
    assert result.returncode == status
    assert bool(re.search(r"\(total\).*likely cause: another", result.stdout)) == bool(status)


def lasting(variant, slowdown, **shape):
    fleet = Fleet(**shape)
    fleet.slowdown["compute"] = slowdown
    for case in fleet.cases:
        case["variant"] = variant if case["benchmark"] == "compute" else ""
    return fleet


def test_a_burst_of_compute_is_not_held_against_a_sustained_one():
    burst = lasting("for 0.4 s", 1)
    assert compared(burst, lasting("for 20 s", 1.08, seed=1)).stdout.splitlines() == [
        "changed: compute ran with other settings, and was not compared; "
        "use the same suite and options",
        LEFT_OUT,
        "16 GPUs paired by UUID: no regression",
    ]
    lasting("for 20 s", 1.08, nodes=1, first_node=9, seed=1).write("1.h5")
    assert analyze("merge", "0.h5", "1.h5", "-o", "all.h5").returncode == 0
    assert set(gpumuster.verdict(gpumuster.load("all.h5")).gpus.verdict) == {"pass"}


def test_a_shift_of_the_whole_fleet_is_said_once_with_what_changed():
    after = Fleet(seed=1)
    after.slowdown["compute"] = 1.06
    after.ranks["driver"] = "590.2"
    after.attrs["cuda_version"] = "13.1"
    result = compared(Fleet(), after)
    assert (result.returncode, result.stdout.count("regression: ")) == (1, 1)
    for words in (
        "the whole fleet of 16 A",
        "driver: 580.1 to 590.2, on 16 GPUs",
        "cuda version: 13.0 to 13.1",
    ):
        assert words in result.stdout


def test_moved_swapped_and_dead_cards():
    after = Fleet(seed=1)
    swap_cards(after, 0, 4)
    after.ranks.loc[8, "gpu_uuid"] = "GPU-new"
    after.ranks.loc[9, "status"] = "failed"
    result = compared(Fleet(), after)
    assert result.returncode == 1
    for words in (
        "GPU-n1-0 moved from n1 0000:00:00.0 to n2",
        "card swapped, GPU-n3-0 for GPU-new",
        "(GPU-n3-1) is now failed",
    ):
        assert words in result.stdout


def test_whether_a_fault_follows_the_card_or_the_slot():
    first, second, third = (Fleet(seed=seed) for seed in range(3))
    second.slowdown.loc[[0, 1], "compute"] = 1.2
    swap_cards(third, 0, 4)
    swap_cards(third, 1, 9)
    third.slowdown.loc[[4, 1], "compute"] = 1.2
    text = compared(first, second, third).stdout
    assert "followed the card: GPU-n1-0 " in text
    assert "stayed with the slot: n1 0000:01:00.0" in text
    assert text.count("the fault") == 2
    trend = next(line for line in text.splitlines() if "(GPU-n1-1)  " in line).split()[-3:]
    assert [round(float(share[:-1])) for share in trend] == [100, 83, 100]


def test_side_by_side():
    fleet = Fleet()
    fleet.slowdown.loc[4:7, "compute"] = 2
    fleet.write()
    for flags in (["--nodes", "n1, n2"], ["--gpus", "n1-0,GPU-n2-3"]):
        rows = json.loads(analyze("compare", "r.h5", *flags, "--json").stdout)
        assert [round(row["change"], 1) for row in rows] == [0, 1, 0, 0, 0]
    assert "n1, n2, n3, n4" in refusal(analyze("compare", "r.h5", "--nodes", "n1,n9"))
    assert "matches several" in refusal(analyze("compare", "r.h5", "--gpus", "n1,n2-0"))
    assert "two files" in refusal(analyze("compare", "r.h5"))


def test_runs_with_no_gpu_in_common_compare_like_models_or_are_refused():
    others = Fleet(first_node=9, seed=1)
    others.slowdown["transfer"] = 1.3
    result = compared(Fleet(), others)
    assert (result.returncode, "16 held against the earlier GPUs" in result.stdout) == (0, True)
    others.slowdown["compute"] = 1.2
    result = compared(Fleet(), others)
    assert (result.returncode, result.stdout.count("regression: ")) == (1, 1)
    others.ranks["gpu_model"] = "B"
    assert "in common" in refusal(compared(Fleet(), others))


def test_a_swapped_card_is_held_against_the_one_before():
    swapped = Fleet(1, 1)
    swapped.ranks["gpu_uuid"] = "GPU-new"
    swapped.slowdown["sum"] = 1.3
    result = compared(Fleet(1, 1), swapped)
    assert (result.returncode, "card swapped, GPU-n1-0 for GPU-new" in result.stdout) == (1, True)


def test_a_dead_driver_is_one_regression_and_only_when_new():
    before, after = Fleet(), Fleet(3, 4, first_node=2)
    after.kill_driver("n3")
    assert compared(before, after).stdout.count("regression: ") == 1
    before.kill_driver("n3")
    assert compared(before, after).returncode == 0


def test_a_card_that_no_rank_took_is_not_gone():
    after = Fleet(1, 3)
    assert "GPU-n1-3 is gone" in compared(Fleet(1, 4), after).stdout
    after.nodes = pd.DataFrame({"node": ["n1"], "untested": ["GPU-n1-3"]})
    assert "gone" not in compared(Fleet(1, 4), after).stdout


def test_merge_loses_nothing_and_can_be_merged_again():
    fleets = [Fleet(1, 4, first_node=node, seed=node) for node in (1, 2, 3)]
    fleets[1].slowdown.loc[1, "compute"] = 1.2
    fleets[1].attrs |= {"job": "7", "complete": 0}
    fleets[2].sense(2, other_processes=1)
    fleets[2].ranks["rack"] = "r9"
    fleets[2].cases[0]["elements"] = 5
    runs = [fleet.write(f"{number}.h5") for number, fleet in enumerate(fleets)]
    assert analyze("merge", "0.h5", "1.h5", "-o", "01.h5").returncode == 0
    assert analyze("merge", "01.h5", "2.h5", "-o", "all.h5").returncode == 0

    merged = gpumuster.load("all.h5")
    assert (len(merged.ranks), len(merged.cases), len(merged.evidence), merged.complete) == (
        12,
        6,
        36,
        False,
    )
    assert list(merged["runs"].job) == ["", "7", ""]
    assert list(merged.ranks.rack) == [""] * 8 + ["r9"] * 4
    for number, run in enumerate(runs):
        rows = merged.results[merged.results["rank"] // 4 == number]
        assert np.array_equal(merged.samples_of(rows), run.samples.value)
        assert list(merged.cases.elements[rows.case]) == list(run.cases.elements[run.results.case])
    assert gpumuster.verdict(merged).flagged_nodes() == ["n2"]
    parts = merged.components
    assert list(parts.name[merged.results.component]) == list(
        merged.ranks.gpu_uuid[merged.results["rank"]]
    )
    assert list(parts.name[merged.observations.component]) == ["GPU-n3-2"]
    gpus = parts[parts.kind == "gpu"]
    assert list(parts.name[gpus.parent]) == list(gpus.node)
    with h5py.File("all.h5") as file:
        assert file["results/rank"].dtype.kind == "i"
    assert "--force" in refusal(analyze("merge", "0.h5", "-o", "all.h5"))
    assert "input files" in refusal(analyze("merge", "0.h5", "1.h5", "-o", "1.h5", "--force"))
