"""What is read or written piece by piece equals what is made in memory."""

import io
import sys
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import gpumuster
from fleets import Fleet
from gpumuster.file import merge, reading_ahead, results, results_file
from gpumuster.views import export, formats
from gpumuster.views.report.destination import Destination
from gpumuster.views.report.page import write_report
from gpumuster.views.summary import summarize
from launching import TOP, refusal, run


@pytest.mark.parametrize("rows_in_a_write", [1, 100, 10**6])
def test_files_of_any_release_and_with_any_columns(monkeypatch, rows_in_a_write):
    monkeypatch.setattr(merge, "ROWS_IN_A_WRITE", rows_in_a_write)
    for number in range(4):
        Fleet(2, first_node=2 * number, seed=number).write(f"{number}.h5")
    for name, columns in {"0": {"early": 7}, "2": {"late": 5, "word": b"x"}}.items():
        with h5py.File(f"{name}.h5", "r+") as file:
            for column, value in columns.items():
                file[f"results/{column}"] = np.full(len(file["results/rank"]), value)
    paths = [*sorted(Path().glob("?.h5")), *sorted(TOP.glob("tests/data/*.h5"))]
    in_memory = merge.load_all(paths)
    assert merge.merge_files(paths, Path("all.h5")) == len(in_memory.ranks)
    written = gpumuster.load("all.h5")
    assert (written.attrs, set(written)) == (in_memory.attrs, set(in_memory))
    for name, table in in_memory.items():
        pd.testing.assert_frame_equal(written[name], table, check_like=True, check_dtype=False)
    assert list(written.results.late.dropna()) == [5] * 40
    assert list(written.results.early.dropna().index) == list(range(40))
    last = gpumuster.load(paths[-1])
    own = written.results.tail(len(last.results))
    assert np.array_equal(written.samples_of(own), last.samples_of(last.results))


def test_many_files_are_read_by_several_processes_and_a_damaged_one_is_named():
    paths = [f"{number:02}.h5" for number in range(reading_ahead.FEWEST_FILES)]
    for number, path in enumerate(paths):
        Fleet(1, 1, first_node=number).write(path)
    command = [sys.executable, "-m", "gpumuster", "merge", *paths, "-o"]
    assert run(*command, "all.h5").returncode == 0
    merged = gpumuster.load("all.h5")
    assert list(merged.ranks.node) == [f"n{number}" for number in range(len(paths))]
    assert np.array_equal(merged.samples.value[-55:], gpumuster.load(paths[-1]).samples.value)
    Path("20.h5").write_bytes(Path("20.h5").read_bytes()[:5000])
    assert "20.h5 is truncated" in refusal(run(*command, "again.h5"))
    assert not list(Path().glob("*again*")) + list(Path().glob(".*partial"))


@pytest.mark.parametrize("size", [1, 55, 56])
def test_the_pieces_of_the_samples_make_the_whole(size):
    run = Fleet(1, 1).write()
    assert np.array_equal(np.concatenate(list(run.samples_in_pieces(size))), run.samples.value)


@pytest.fixture
def troubled_file():
    """Of today's form, with several kinds of finding and with work between GPUs."""
    fleet = Fleet(8)
    fleet.slowdown.loc[5, "compute"] = 1.3
    fleet.sense(9, temperature_c=91.0, throttle_reasons=0x40)
    fleet.add_links("n3")
    fleet.extra_rows += [(5, 1, 1.3, {"attempt": 2}), (20, 0, 1, {"status": "wrong"})]
    fleet.write("fleet.h5")
    merge.merge_files([Path("fleet.h5"), *sorted(TOP.glob("tests/data/*.h5"))], Path("r.h5"))
    return Path("r.h5")


def leave_tables_in_their_file(monkeypatch):
    monkeypatch.setattr(results, "MOST_ROWS_READ_AT_ONCE", 0)
    monkeypatch.setattr(results_file, "ROWS_IN_A_READ", 97)


def answers_about(run):
    found = gpumuster.verdict(run, baseline=run)
    exported = io.StringIO()
    for table in ("results", "evidence"):
        export.export(run, table, "csv", exported)
    return formats.as_json(found, False), summarize(run), exported.getvalue()


def test_a_run_that_stays_in_its_file_gives_the_same_answers(monkeypatch, troubled_file):
    whole = answers_about(gpumuster.load(troubled_file))
    leave_tables_in_their_file(monkeypatch)
    monkeypatch.setattr(export, "ROWS_AT_A_TIME", 333)
    assert answers_about(results.open_run(troubled_file)) == whole


def test_verdict_and_report_never_hold_a_long_table(monkeypatch):
    fleet = Fleet(8)
    fleet.slowdown.loc[5, "compute"] = 1.3
    fleet.write("fleet.h5")
    merge.merge_files([Path("fleet.h5")], Path("r.h5"))
    write_report(gpumuster.load("r.h5"), gpumuster.Limits(), Destination(Path("whole.html")))
    leave_tables_in_their_file(monkeypatch)
    run = results.open_run("r.h5")
    write_report(run, gpumuster.Limits(), Destination(Path("r.html")))
    assert Path("r.html").read_bytes() == Path("whole.html").read_bytes()
    Path("r.h5").unlink()
    for table in ("results", "evidence"):
        with pytest.raises(gpumuster.InputError, match="cannot read"):
            run[table]


def test_damage_in_rows_that_are_read_later_is_refused_too(monkeypatch, troubled_file):
    with h5py.File(troubled_file, "r+") as file:
        file["results/case"][200] = 10_000
    leave_tables_in_their_file(monkeypatch)
    with pytest.raises(gpumuster.InputError, match="refers to a case that is not there"):
        gpumuster.verdict(results.open_run(troubled_file))
