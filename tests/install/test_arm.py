"""The aarch64 build of .ci/arm, under qemu-user."""

import os
from pathlib import Path

import pytest

import gpumuster
from launching import REAL, mpirun, needs_host_kokkos, rows_of

ARM = os.environ.get("GPUMUSTER_ARM_BUILD")
pytestmark = [needs_host_kokkos, pytest.mark.skipif(not ARM, reason="run .ci/arm")]
EM_AARCH64 = 183


def answers_of(program, path, *options):
    ran = mpirun(2, *program, "run", "--device", "cpu", "--suite", "quick", "-o", path, *options)
    assert ran.returncode == 0
    rows = rows_of(path).dropna(subset="answer")
    return {
        (
            row.benchmark,
            row.dtype,
            row.variant,
            row.elements,
            row.metric,
            row.rank,
        ): row.answer.hex()
        for row in rows.itertuples()
    }


@pytest.fixture
def on_arm():
    program = Path(ARM, "gpumuster")
    assert program.read_bytes()[18] == EM_AARCH64
    return ["qemu-aarch64", program]


def test_the_exact_sums_have_the_same_bits(on_arm):
    exact = ("--only", "sum,dot", "--impl", "kokkos-exact", "--elements", "1,1000,100003")
    here = answers_of([REAL], "here.h5", *exact)
    assert {key[:2] for key in here} == {(a, b) for a in ("sum", "dot") for b in ("f32", "f64")}
    assert answers_of(on_arm, "arm.h5", *exact) == here


def test_a_whole_cpu_run_is_right(on_arm):
    answers_of(on_arm, "r.h5", "--elements", "2^14", "--deadline", 120)
    rows = rows_of()
    assert set(rows.status) <= {"ok", "skipped"}
    assert {"sum", "dot", "scan", "allreduce"} <= set(rows[rows.status == "ok"].benchmark)
    assert gpumuster.load("r.h5").attrs["complete"]
