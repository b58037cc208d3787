"""Runs over time: `history`, and merged files in which a node has run twice."""

import json

import pytest

from fleets import Fleet
from launching import analyze, refusal


def write_day(day, slow=None, nodes=6, first_node=1, change=lambda fleet: None):
    """`slow` has a factor on the time of `compute` for some ranks."""
    fleet = Fleet(nodes, first_node=first_node, seed=day)
    fleet.attrs["start_time"] = f"2030-01-{day:02}T08:00:00Z"
    for rank, factor in (slow or {}).items():
        fleet.slowdown.loc[rank, "compute"] = factor
    change(fleet)
    fleet.write(f"{day}.h5")
    return f"{day}.h5"


def history(*files):
    result = analyze("history", *files, "--json")
    assert result.stderr == ""
    return result.returncode, json.loads(result.stdout)


def story(answer):
    return [(each["date"][8:10], each["node"], each["event"]) for each in answer["events"]]


def test_it_tells_what_failed_was_repaired_and_came_back_whatever_the_order():
    files = [
        write_day(1),
        write_day(2, {5: 1.5, 9: 1.5}),
        write_day(3, {9: 1.5}),
        write_day(4, {5: 1.5}),
    ]
    status, answer = history(*reversed(files))
    assert story(answer) == [
        ("02", "n2", "failed"),
        ("02", "n3", "failed"),
        ("03", "n2", "repaired"),
        ("03", "n3", "still failing"),
        ("04", "n2", "came back"),
        ("04", "n3", "repaired"),
    ]
    assert (status, [each["node"] for each in answer["unresolved"]]) == (1, ["n2"])
    assert "appeared 2 times" in answer["recurring"][0]
    assert analyze("merge", *files[1:], "-o", "all.h5").returncode == 0
    assert story(history("all.h5", *files[:2])[1]) == story(answer)


def test_only_a_run_of_that_node_and_that_test_clears_it():
    def leave_out_compute(fleet):
        fleet.cases[1]["benchmark"] = "constant"

    files = [
        write_day(1, {5: 1.5}),
        write_day(2, nodes=3, first_node=4),
        write_day(3, change=leave_out_compute),
    ]
    assert history(*files)[0] == 1
    assert analyze("verdict", *files, "--exclude").stdout == "n2\n"
    files.append(write_day(4, nodes=1, first_node=2))
    status, answer = history(*files)
    assert (status, story(answer)[-1]) == (0, ("04", "n2", "repaired"))
    assert analyze("merge", *reversed(files), "-o", "all.h5").returncode == 0
    result = analyze("verdict", "all.h5")
    assert (result.returncode, "ran more than once" in result.stdout) == (0, True)
    assert "ECC of" not in result.stdout


def test_an_earlier_clean_run_clears_nothing():
    files = [write_day(2, {5: 1.5}), write_day(1)]
    assert analyze("verdict", *files, "--exclude").stdout == "n2\n"


def test_a_node_that_is_slow_all_alike_is_not_repaired_by_running_alone():
    files = [
        write_day(1, dict.fromkeys(range(4, 8), 1.5)),
        write_day(2, dict.fromkeys(range(4), 1.5), nodes=1, first_node=2),
    ]
    assert story(history(*files)[1])[-1] == ("02", "n2", "still failing")


def test_a_swapped_card_repairs_a_wrong_result_and_the_trend_shows_it():
    def spoil(fleet):
        fleet.ranks.loc[5, ["status", "message"]] = "wrong", "the sum is off"

    def swap(fleet):
        fleet.ranks.loc[5, "gpu_uuid"] = "GPU-new"

    files = [write_day(1), write_day(2, change=spoil), write_day(3, change=swap)]
    _, answer = history(*files)
    assert [each["cause"] for each in answer["events"]] == ["wrong-result"] * 2
    assert "GPU-new in place of GPU-n2-1" in answer["events"][1]["message"]
    assert analyze("verdict", *files).returncode == 0
    header, first = analyze("compare", *files).stdout.splitlines()[:2]
    assert ("2030-01-02" in header, first.split()[0], "wrong" in first) == (True, "n2", True)


@pytest.mark.parametrize(
    ("factors", "declining"),
    [([1, 1.01, 1.02, 1.032], ["GPU-n2-1"]), ([1, 1.02, 1, 1.03], []), ([1, 1, 1, 1], [])],
)
def test_a_steady_decline_shows_before_it_fails_and_noise_does_not(factors, declining):
    files = [write_day(day, {5: factor}) for day, factor in enumerate(factors, 1)]
    status, answer = history(*files)
    assert (status, [each["gpu_uuid"] for each in answer["declining"]]) == (0, declining)


def test_a_file_without_a_date_is_refused():
    Fleet().write()
    assert "r.h5 does not say when" in refusal(analyze("history", write_day(1), "r.h5"))


def test_a_long_series_tells_each_change():
    def spoil(fleet):
        fleet.sense(2, new_uncorrected_ecc=1)

    files = [
        write_day(
            day, {1: 1.5} if 10 <= day < 15 else {}, nodes=1, change=spoil if day == 20 else id
        )
        for day in range(1, 31)
    ]
    status, answer = history(*files)
    assert (status, len(answer["runs"])) == (0, 30)
    assert [(day, event) for day, _, event in story(answer)] == [
        ("10", "failed"),
        ("14", "still failing"),
        ("15", "repaired"),
        ("20", "failed"),
        ("21", "repaired"),
    ]
