"""The main job on the CPU back end, and what it refuses."""

import csv
import io
import json
import os
import pty
import re
from pathlib import Path

import h5py
import numpy as np
import pytest

import gpumuster
from launching import (
    FAULTY,
    HAS_CUDA,
    REAL,
    TOP,
    analyze,
    finish,
    mpirun,
    mpirun_each,
    needs_host_kokkos,
    needs_no_gpu,
    refusal,
    rows_of,
    run,
    start,
)

CPU = [REAL, "run", "--device", "cpu", "--suite", "quick"]


@needs_host_kokkos
def test_three_ranks_write_one_whole_file():
    result = mpirun(
        3,
        *CPU,
        "--elements",
        "0,1,643",
        "--impl",
        "kokkos,kokkos-exact",
        "-o",
        "r.h5",
        env={"SECRET_TOKEN": "hunter2", "CUDA_MODULE_LOADING": "EAGER"},
    )
    assert result.returncode == 0
    assert os.listdir() == ["r.h5"]
    results, rows = gpumuster.load("r.h5"), rows_of()
    assert results.complete
    assert results.attrs["CUDA_MODULE_LOADING"] == "EAGER"
    assert b"hunter2" not in Path("r.h5").read_bytes()
    assert set(rows.status) == {"ok"}
    assert len(rows) == 3 * len(results.cases)
    assert set(rows[rows.benchmark == "dot"].metric) == {
        "device",
        "enqueue",
        "total",
        "local",
        "wait",
        "allreduce",
    }
    for index, row in rows.iloc[::17].iterrows():
        samples = results.samples.value[row.first_sample : row.first_sample + row.sample_count]
        assert np.median(samples) == row["median"]
        assert list(results.samples_of(rows.loc[[index]])) == list(samples)
    assert result.stdout.count("benchmark") == 1
    assert "\x1b" not in result.stderr

    exported = list(csv.DictReader(io.StringIO(analyze("export", "r.h5").stdout)))
    assert (
        len(exported)
        == len(rows)
        == len(json.loads(analyze("export", "r.h5", "--format", "json").stdout))
    )
    assert "3 ranks on 1 node" in analyze("summary", "r.h5").stdout


@needs_host_kokkos
def test_the_manual_names_every_column_and_attribute():
    assert run(*CPU, "--only", "sum", "--elements", "1", "-o", "r.h5").returncode == 0
    documented = set(re.findall(r"`/?(\w+)`", (TOP / "docs/file-format.md").read_text()))
    with h5py.File("r.h5") as file:
        names = {*file, *file.attrs, *(column for group in file.values() for column in group)}
    assert {name for name in names if not name.isupper()} <= documented


@needs_host_kokkos
def test_the_summary_repeats_the_table_that_the_run_printed():
    printed = mpirun(3, *CPU, "--elements", "643,2^18", "-o", "r.h5").stdout.split("\n\n")[0]
    assert "allreduce" in printed
    assert printed.split() == analyze("summary", "r.h5").stdout.split("\n\n")[1].split()


@needs_host_kokkos
def test_the_exact_answer_does_not_depend_on_the_number_of_ranks():
    answers = []
    for ranks in (1, 2, 3):
        assert (
            mpirun(
                ranks,
                *CPU,
                "--only",
                "sum,dot",
                "--impl",
                "kokkos-exact",
                "--elements",
                60006 // ranks,
                "-o",
                "r.h5",
                "--force",
            ).returncode
            == 0
        )
        rows = rows_of()
        answers.append(set(rows[rows.metric == "allreduce"].answer))
    assert len(answers[0]) == 4
    assert answers[0] == answers[1] == answers[2]


@needs_host_kokkos
def test_strong_scaling_with_fewer_elements_than_ranks():
    assert mpirun(5, *CPU, "--only", "scaling", "--elements", 3, "-o", "r.h5").returncode == 0
    strong = rows_of().query("variant.str.startswith('strong')")
    assert strong.groupby("team_size").size().to_dict() == {1: 1, 2: 2, 4: 4, 5: 5}
    # The whole call's time, which job scripts know by this name.
    assert set(strong.metric) == {"total"}
    assert np.allclose(strong.answer, strong.answer.iloc[0], rtol=1e-14)


@needs_host_kokkos
def test_links_meet_another_partner_each_round():
    nodes = [f"SLURMD_NODENAME={name}" for name in "abcab"]
    assert (
        mpirun_each(
            nodes, REAL, "run", "--device", "cpu", "--only", "link", "-o", "r.h5"
        ).returncode
        == 0
    )
    partners = rows_of().groupby("rank").partner.agg(set).to_dict()
    assert partners == {0: {1, 2}, 1: {0, 2}, 2: {0, 1}}


@needs_host_kokkos
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--only", "summ"], "sum, dot, scan"),
        (["--impl", "thrust"], "kokkos, kokkos-exact"),
        (["--dtype", "f128"], "f32"),
        (["--dtype", "f16"], "gpumuster list"),
        (["--only", "link", "--impl", "kokkos"], "matches nothing"),
        (["--only", "link", "--elements", "5"], "no effect"),
        (["--soak", "5"], "no effect"),
        (["--elements=-5"], "negative"),
        (["--elements", "-5"], "negative"),
        (["--elements", "2^64"], "limit"),
        (["--elements", "1,000,000"], "separators"),
        (["--elements", "2^37"], "or fewer would fit"),
        (["--sweet", "quick"], "--sweet"),
        (["-o", "no/such/r.h5"], "No such file or directory"),
        (["-o", "."], "not a regular file"),
        (["-o", "/dev/null", "--force"], "not a regular file"),
        (["-o", "old.h5"], "--force"),
        (["-o", "old.h5", "--force", "--elements", "2^37"], "would fit"),
    ],
)
def test_bad_input_is_one_message_and_touches_nothing(arguments, cause):
    Path("old.h5").write_text("precious")
    assert cause in refusal(mpirun(2, *CPU, *arguments))
    assert os.listdir() == ["old.h5"]
    assert Path("old.h5").read_text() == "precious"


@needs_no_gpu
@pytest.mark.parametrize("command", ["run", "bind", "check", "audit"])
def test_without_a_gpu_it_never_falls_back(command):
    assert ("GPU" if HAS_CUDA else "no CUDA") in refusal(run(REAL, command))
    assert os.listdir() == []


def test_gpu_aware_mpi_is_checked_before_it_is_used():
    if (
        "support:value:true"
        in run("ompi_info", "--parsable", "--all").stdout.partition("mpi_built_with_cuda_")[2][:40]
    ):
        pytest.skip("this MPI is CUDA-aware")
    assert "takes no GPU memory" in refusal(run(FAULTY, "run", "--gpu-aware-mpi"))


def test_the_default_name_holds_the_job_id_or_the_time_and_replaces_nothing():
    for env in ({"SLURM_JOB_ID": "42"}, {"SLURM_JOB_ID": "42"}, {}):
        assert run(FAULTY, "run", "--only", "sum", env=env | {"FAKE_GPUS": "1"}).returncode == 0
    by_time, second, first = sorted(os.listdir())
    assert (first, second) == ("gpumuster-42.h5", "gpumuster-42-2.h5")
    assert re.fullmatch(r"gpumuster-\d{8}T\d{6}Z\.h5", by_time)


def test_a_terminal_shows_progress_on_one_line():
    ours, theirs = pty.openpty()
    finish(start(FAULTY, "run", "--only", "sum,dot", stderr=theirs))
    shown = re.sub(rb"about \d+ s", b"a while", os.read(ours, 4096))
    assert shown.split(b"\x1b[K") == [
        b"",
        b"[1/2] sum cuda f32, a while left\r",
        b"[2/2] dot cuda f32, a while left\r",
        b"",
    ]


def test_output_does_not_depend_on_the_locale():
    Path("locales").mkdir()
    if run("localedef", "-i", "de_DE", "-f", "UTF-8", "locales/de_DE.UTF-8").returncode != 0:
        pytest.skip("needs the locales package")
    german = {"LOCPATH": "locales", "LC_ALL": "de_DE.UTF-8"}
    assert run("locale", "decimal_point", env=german).stdout == ",\n"
    assert (
        "1000.0 GB/s"
        in run(FAULTY, "run", "--only", "sum", "--deadline", "9.5", "-o", "r.h5", env=german).stdout
    )
    assert "1000.0 GB/s" in analyze("summary", "r.h5", env=german).stdout


@pytest.mark.parametrize("command", ["", "run", "list", "bind", "check", "audit", "reduce"])
def test_help_has_examples(command):
    result = run(REAL, *command.split(), "--help")
    assert (result.returncode, "Examples:" in result.stdout) == (0, True)


def test_both_commands_have_one_version():
    assert (
        run(REAL, "--version").stdout.split()[1]
        == analyze("--version").stdout.split()[1]
        == gpumuster.__version__
    )


@needs_host_kokkos
def test_a_list_that_may_be_one_number_is_explained_once():
    options = ["--device", "cpu", "--only", "sum", "--suite", "quick", "-o", "r.h5"]
    result = mpirun(2, REAL, "run", *options, "--elements", "16,777,216")
    assert result.stderr.count("if you mean one number, write 16777216") == 1
    assert set(rows_of().elements) == {16, 777, 216}
