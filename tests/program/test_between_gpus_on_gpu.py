"""`nccl`, `pairs` and the sums on NCCL, with real NCCL and four ranks that share a real GPU."""

import ctypes
import os
import signal

import pytest

import gpumuster
from launching import (
    MPIRUN,
    REAL,
    finish,
    mpirun,
    mpirun_each,
    needs_gpu,
    pid_of_rank,
    rows_of,
    start,
)


def has_nccl():
    try:
        ctypes.CDLL("libnccl.so.2")
    except OSError:
        return False
    return True


pytestmark = needs_gpu
needs_nccl = pytest.mark.skipif(not has_nccl(), reason="needs libnccl.so.2 in LD_LIBRARY_PATH")
RUN = [REAL, "run", "--suite", "quick", "--share-gpu", "--force", "-o", "r.h5"]


def test_every_pair_copies_right():
    assert mpirun(4, *RUN, "--only", "pairs", "--elements", "1000003").returncode == 0
    rows = rows_of()
    assert set(rows.status) == {"ok"}
    assert list(rows.groupby("case").size()) == [12, 4, 12, 4]


@needs_nccl
def test_every_collective_is_right_in_every_scope():
    nodes = [f"SLURMD_NODENAME=n{rank // 2}" for rank in range(4)]
    options = ["--only", "nccl,pairs", "--impl", "nccl", "--elements", "2,300007"]
    assert mpirun_each(nodes, *RUN, *options).returncode == 0
    rows = rows_of()
    assert set(rows.status) == {"ok"}
    collectives = rows.query("benchmark == 'nccl'")
    assert list(collectives.groupby(["scope", "collective"]).size()) == [2 * 4] * 12
    assert all(path for path in rows.path)
    pytest.importorskip("ClusterShell")
    assert gpumuster.verdict(gpumuster.load("r.h5")).findings == []


@needs_nccl
def test_the_exact_form_on_nccl_has_the_bits_of_one_gpu():
    answers = []
    for ranks, impls in (
        (1, "cuda-exact"),
        (1, "nccl-exact"),
        (3, "nccl-exact"),
        (4, "nccl,nccl-exact"),
    ):
        options = ["--only", "sum,dot", "--impl", impls, "--elements", 1_200_036 // ranks]
        assert mpirun(ranks, *RUN, *options).returncode == 0
        rows = rows_of().query("metric == 'allreduce'")
        assert list(rows.status) == ["ok"] * 4 * ranks * len(impls.split(","))
        exact = rows[rows.impl != "nccl"]
        answers.append(exact.groupby(["benchmark", "dtype"]).answer.agg(frozenset).to_dict())
    assert answers[1:] == answers[:1] * 3
    rounded = rows[rows.impl == "nccl"].answer
    assert list(rounded) == pytest.approx(list(exact.answer), rel=1e-9)


@needs_nccl
def test_a_rank_that_stops_inside_a_collective_is_named():
    options = ["--only", "sum,nccl", "--elements", "2^26", "--deadline", 15]
    job = start(*MPIRUN, "-n", 4, *RUN, *options, env={"NCCL_DEBUG": "INFO"})
    # NCCL connects the ranks inside their first collective.
    assert any("Connected all rings" in line for line in job.stderr)
    os.kill(pid_of_rank(2), signal.SIGSTOP)
    assert finish(job).returncode == 1
    assert list(gpumuster.load("r.h5").ranks.status) == ["ok", "ok", "lost", "ok"]
    assert list(rows_of().query("benchmark == 'sum'").status) == ["ok"] * 4 * 2 * 6
