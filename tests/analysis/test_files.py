"""Reading files, sound and not, and writing text out."""

import csv
import fcntl
import io
import random
import shutil
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest

import gpumuster
from fleets import Fleet
from launching import TOP, analyze, refusal, run

DATA = TOP / "tests/data"


@pytest.mark.parametrize("path", sorted(DATA.glob("*.h5")), ids=lambda path: path.stem)
def test_every_released_file_opens_whole(path):
    results = gpumuster.load(path)
    with h5py.File(path) as file:
        for name, group in file.items():
            for column, values in group.items():
                stored = values.asstr()[:] if h5py.check_string_dtype(values.dtype) else values[:]
                np.testing.assert_array_equal(results[name][column].to_numpy(), stored)
    assert len(results.results) > 0
    assert set(results.components.kind[results.results.component]) <= {"gpu", "node"}


def test_format_1_from_an_h100_is_judged():
    run = gpumuster.load(DATA / "format-1-h100.h5")
    assert (run.attrs["format_version"], run.complete, run.ranks.gpu_model[0]) == (
        1,
        True,
        "NVIDIA H100 80GB HBM3",
    )
    assert len(run.samples) == run.results.sample_count.sum()
    assert 90 < gpumuster.verdict(run).gpus.percent_of_peak[0] < 100


def test_format_1_with_components_from_an_h200_passes():
    run = gpumuster.load(DATA / "format-1-h200.h5")
    assert list(run.components.kind) == ["node", "gpu", "port"]
    result = gpumuster.verdict(run)
    assert (list(result.gpus.verdict), result.findings) == (["pass"], [])


def test_the_stresses_of_an_h100_pass_and_only_those_that_ran_are_listed():
    run = gpumuster.load(DATA / "format-1-stress.h5")
    result = gpumuster.verdict(run)
    assert (result.findings, len(result.rates), result.rates.expected.notna().all()) == (
        [],
        10,
        True,
    )
    assert "the answers of every SM (by itself, while hot), drawing 254 to 866 W" in result.checked
    run.results = run.results[run.results.case.map(run.cases.variant) != "while hot"]
    assert not any("while hot" in line for line in gpumuster.verdict(run).checked)


def test_a_real_xid_of_another_process_blames_no_gpu():
    result = gpumuster.verdict(gpumuster.load(DATA / "format-1-xid.h5"))
    assert result.findings == []
    assert "application-xid" in [note.cause for note in result.noted]


def test_format_1_with_real_collectives_blames_nothing():
    run = gpumuster.load(DATA / "format-1-nccl.h5")
    rows = run.results.join(run.cases, on="case")
    assert set(rows.path[rows.collective != ""]) == {"NET/Socket"}
    assert gpumuster.verdict(run).findings == []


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


@pytest.mark.parametrize("kind", [">i4", ">f8", "f4", "u8", "u1"])
def test_columns_as_other_programs_store_them(kind):
    fleet = Fleet()
    fleet.slowdown.loc[6, "compute"] = 1.2
    fleet.write()
    expected = analyze("verdict", "r.h5").stdout
    with h5py.File("r.h5", "a") as file:
        for name in (
            "results/rank",
            "results/case",
            "evidence/rank",
            "ranks/rank",
            "results/median",
        ):
            values = file.pop(name)[:]
            file[name] = values.astype(">f8" if name.endswith("median") else kind)
    assert analyze("verdict", "r.h5").stdout == expected


def test_an_index_that_is_no_whole_number_is_refused():
    Fleet().write()
    with h5py.File("r.h5", "a") as file:
        file["results/case"] = file.pop("results/case")[:] + 0.5
    assert "whole numbers" in refusal(analyze("verdict", "r.h5"))


def store_as(name, convert):
    with h5py.File("r.h5", "a") as file:
        file[name] = convert(file.pop(name)[:])


@pytest.mark.parametrize(
    ("name", "convert", "wanted"),
    [
        ("results/median", lambda values: values.astype("S"), "numbers"),
        ("ranks/shared", lambda values: values.astype("S"), "numbers"),
        ("ranks/node", lambda values: np.arange(len(values)), "text"),
    ],
)
def test_a_column_of_the_wrong_kind_is_named(name, convert, wanted):
    Fleet().write()
    store_as(name, convert)
    with pytest.raises(gpumuster.InputError, match=f"/{name} must hold {wanted}"):
        gpumuster.load("r.h5")


def test_wide_floats_and_a_flag_as_text():
    fleet = Fleet()
    fleet.attrs["complete"] = "0"
    fleet.slowdown.loc[6, "compute"] = 1.2
    fleet.write()
    store_as("results/median", np.longdouble)
    result = gpumuster.verdict(gpumuster.load("r.h5"))
    assert (result.complete, result.flagged_nodes()) == (False, ["n2"])


def test_a_file_with_sources_says_what_was_read():
    run = gpumuster.load(DATA / "format-1-sources.h5")
    assert set(run.sources.source[run.sources.time.isna()]) == {"nvlinks", "nvlink-fabric"}
    result = gpumuster.verdict(run)
    assert (result.status(), list(result.gpus.verdict)) == (0, ["pass"])


def test_a_column_in_a_newer_format_is_not_dropped():
    Fleet().write()
    with h5py.File("r.h5", "a", libver="earliest") as file:
        del file["evidence/remap_failed"]
        file["evidence/remap_failed"] = np.ones(len(file["evidence/rank"]))
        address = file["evidence/remap_failed"].id.get_offset()
    # This oldest format has no checksums. A layout message is its version, class and address.
    data = bytearray(Path("r.h5").read_bytes())
    data[data.index(b"\3\1" + address.to_bytes(8, "little"))] = 99
    Path("r.h5").write_bytes(data)
    with pytest.raises(gpumuster.InputError, match="newer version of the HDF5 format"):
        gpumuster.load("r.h5")


def test_merge_takes_any_file_name_in_an_ascii_locale():
    names = ["é.h5", "\udcff.h5"]
    for name in names:
        Fleet(1, 1).write(name)
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert analyze("merge", *names, "-o", "all.h5", env=ascii_only).returncode == 0
    assert list(gpumuster.load("all.h5")["runs"].file) == ["é.h5", "\ufffd.h5"]


@pytest.mark.parametrize("command", ["summary", "verdict", "export", "report"])
def test_a_name_that_the_terminal_or_the_font_lacks(command):
    fleet = Fleet(1, 1)
    fleet.ranks = fleet.ranks.assign(node="節點-ü\x1b", status="failed")
    fleet.write()
    result = analyze(command, "r.h5", env={"PYTHONIOENCODING": "ascii"})
    assert (result.returncode, result.stderr) == (int(command == "verdict"), "")
    assert command != "report" or "節點-ü?" in Path("r.html").read_text()


def test_names_that_differ_only_in_zeros_keep_one_order():
    fleet = Fleet(3, 1)
    fleet.ranks = fleet.ranks.assign(node=["n01", "n1", "n001"], status="lost")
    fleet.write()
    for seed in "123":
        assert (
            analyze("verdict", "r.h5", "--exclude", env={"PYTHONHASHSEED": seed}).stdout
            == "n001,n01,n1\n"
        )


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-", ">/dev/full 2>/dev/full", ">&- 2>&-"])
@pytest.mark.parametrize(
    ("command", "sick", "status"), [("verdict", 0, 2), ("verdict", 1, 1), ("export", 1, 2)]
)
def test_an_answer_that_was_not_delivered_is_an_error_or_a_finding(
    redirection, command, sick, status
):
    fleet = Fleet(1, 1)
    fleet.sense(0, remap_failed=sick)
    fleet.write()
    result = run(
        "bash",
        "-c",
        f'"$@" {redirection}',
        "bash",
        sys.executable,
        "-m",
        "gpumuster",
        command,
        "r.h5",
    )
    assert (result.returncode, "Traceback" in result.stderr) == (status, False)


@pytest.mark.parametrize("kibibytes", [4, 40, 100])
def test_a_merge_that_fills_the_disk_is_one_line(kibibytes):
    if not shutil.which("unshare") or run("unshare", "--mount", "true").returncode != 0:
        pytest.skip("needs root, to mount a small disk")
    Fleet(8).write("a.h5")
    Fleet(8, first_node=9).write("b.h5")
    Path("disk").mkdir()
    script = f'mount -t tmpfs -o size={kibibytes}k small disk && "$@"; s=$?; ls -A disk; exit $s'
    merge = [sys.executable, "-m", "gpumuster", "merge", "a.h5", "b.h5", "-o", "disk/all.h5"]
    result = run("unshare", "--mount", "bash", "-c", script, "bash", *merge)
    assert "No space left on device" in refusal(result)
    assert (result.stdout, result.stderr.count("\n")) == ("", 1)


def test_too_little_memory_is_named():
    Fleet().write()
    with h5py.File("r.h5", "a") as file:
        file.create_dataset("vast/column", (1 << 31,), "f8", chunks=(1 << 16,))
    result = run("prlimit", f"--as={6 << 30}", sys.executable, "-m", "gpumuster", "verdict", "r.h5")
    assert "out of memory" in refusal(result)


@pytest.mark.parametrize(("limit", "status"), [("60000000", 2), ("60000000:unlimited", 0)])
def test_a_limit_too_low_for_the_libraries_is_no_finding(limit, status):
    Fleet().write()
    command = [sys.executable, "-m", "gpumuster", "verdict", "r.h5"]
    assert run("prlimit", f"--as={limit}", *command).returncode == status


def test_a_broken_installation_is_no_finding():
    Path("h5py.py").write_text("raise ImportError('no libhdf5')")
    assert "no libhdf5" in refusal(analyze("verdict", "r.h5", cwd="."))


def test_export_names_the_components():
    fleet = Fleet()
    fleet.add_links(None)
    fleet.sense(5, remap_pending=1)
    fleet.write()
    *_, pair = csv.DictReader(io.StringIO(analyze("export", "r.h5").stdout))
    assert (pair["resource"], pair["component_node"], pair["peer_node"]) == ("network", "n4", "n1")
    (seen,) = csv.DictReader(
        io.StringIO(analyze("export", "r.h5", "--table", "observations").stdout)
    )
    assert (seen["component_name"], seen["cause"]) == ("GPU-n2-1", "remap-pending")
