"""Reading files, sound and not, and writing text out."""

import csv
import fcntl
import io
import random
from pathlib import Path

import h5py
import pytest

import gpumuster
from fleets import Fleet
from launching import TOP, analyze, refusal

DATA = TOP / "tests/data"


def test_format_1_from_an_h100_opens_whole():
    run = gpumuster.load(DATA / "format-1-h100.h5")
    assert (run.attrs["format_version"], run.complete, run.ranks.gpu_model[0]) == (
        1,
        True,
        "NVIDIA H100 80GB HBM3",
    )
    with h5py.File(DATA / "format-1-h100.h5") as file:
        for name, group in file.items():
            assert all(len(run[name][column]) == len(values) for column, values in group.items())
    assert len(run.samples) == run.results.sample_count.sum()
    assert 90 < gpumuster.verdict(run).gpus.percent_of_peak[0] < 100


def test_an_incomplete_format_1_is_analysed_and_marked():
    path = DATA / "format-1-incomplete.h5"
    assert "INCOMPLETE" in analyze("summary", path).stdout
    result = analyze("verdict", path)
    assert result.returncode == 1
    assert "hung in overstay" in result.stdout
    assert "incomplete" in result.stdout


def newer(path):
    with h5py.File(path, "a") as file:
        file.attrs["format_version"] = 2


def without_a_column(path):
    with h5py.File(path, "a") as file:
        del file["results/median"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (Path.unlink, "No such file"),
        (lambda path: path.write_text("node,value\n"), "not an HDF5 file"),
        (lambda path: h5py.File(path, "w").close(), "not one that `gpumuster run` wrote"),
        (lambda path: path.write_bytes(path.read_bytes()[:20000]), "truncated"),
        (newer, "upgrade"),
        (without_a_column, "lacks median"),
    ],
)
def test_a_bad_file_is_one_line(spoil, cause):
    Fleet().write()
    spoil(Path("r.h5"))
    result = analyze(
        random.Random(cause).choice(["summary", "verdict", "report", "export"]), "r.h5"
    )
    assert cause in refusal(result)
    assert result.stderr.count("\n") == 1


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["judge"],
        ["verdict"],
        ["verdict", "r.h5", "--warn", "x"],
        ["verdict", "r.h5", "--warn", "9", "--fail", "5"],
        ["export", "r.h5", "--table", "x"],
        ["report", "r.h5", "-o", "no/r.html"],
        ["report", "r.h5", "-o", "r.h5"],
    ],
)
def test_wrong_usage_is_one_line(arguments):
    Fleet(1, 1).write()
    assert refusal(analyze(*arguments))
    assert gpumuster.load("r.h5").complete


def test_a_locked_file_opens():
    Fleet().write()
    with open("r.h5") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert analyze("summary", "r.h5").returncode == 0


@pytest.mark.parametrize("command", ["summary", "verdict", "report", "export"])
def test_a_run_cut_short_before_any_result(command):
    Fleet().write()
    with h5py.File("r.h5", "a") as file:
        file.attrs["complete"] = 0
        for table in ("cases", "results", "evidence", "samples"):
            for column, values in list(file[table].items()):
                kind = values.dtype
                del file[table][column]
                file[table].create_dataset(column, (0,), kind)
    result = analyze(command, "r.h5")
    assert (result.returncode, result.stderr) == (3 if command == "verdict" else 0, "")


def test_names_stay_text_in_csv_and_on_the_terminal():
    fleet = Fleet(1, 1)
    fleet.ranks = fleet.ranks.assign(node='=cmd|"x",\x1b[2J', status="failed", message="-1 ü\nmore")
    fleet.write()
    row = next(csv.DictReader(io.StringIO(analyze("export", "r.h5").stdout)))
    assert (row["node"], row["rank_message"]) == ('\'=cmd|"x",\x1b[2J', "'-1 ü\nmore")
    assert float(row["gb_per_s"]) == pytest.approx(int(row["bytes"]) / float(row["median"]) / 1e9)
    assert "\x1b" not in analyze("summary", "r.h5").stdout + analyze("verdict", "r.h5").stdout


def test_the_summary_says_that_the_driver_was_awake():
    fleet = Fleet(1, 1)
    fleet.ranks["driver_held_by"] = "python"
    fleet.write()
    assert "note: python on n1 had already started CUDA" in analyze("summary", "r.h5").stdout


def test_bus_bandwidth_is_that_of_nccl_tests():
    fleet = Fleet(1, 4)
    fleet.cases[2]["benchmark"] = "allreduce"
    fleet.write()
    row = next(
        row
        for row in csv.DictReader(io.StringIO(analyze("export", "r.h5").stdout))
        if row["bus_gb_per_s"]
    )
    assert float(row["bus_gb_per_s"]) == pytest.approx(1.5 * float(row["gb_per_s"]))
