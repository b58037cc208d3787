"""A fault of the set-up costs no node, and what a parent leaves behind changes no verdict."""

import fcntl
import os
import re
import resource
import shutil
import signal
from pathlib import Path

import h5py
import pytest

import gpumuster
from launching import (
    FAULTY,
    MPIRUN,
    analyze,
    finish,
    mpirun,
    mpirun_each,
    refusal,
    rows_of,
    run,
    start,
)
from mishaps import preloading_mishaps

pytestmark = pytest.mark.usefixtures("one_gpu_on_a_node")
RUN = [FAULTY, "run", "--only", "startup,sum", "--suite", "quick", "-o", "r.h5"]
COMMANDS = {
    "run": RUN,
    "check": [FAULTY, "check"],
    "bind": [FAULTY, "bind"],
    "list": [FAULTY, "list"],
    "help": [FAULTY, "--help"],
    "reduce": [FAULTY, "reduce", "data.h5", "x", "--device", "cpu"],
}
TWO_NODES = ["SLURMD_NODENAME=a", "SLURMD_NODENAME=b"]
WRONG = {"FAKE_FAULTS": "GPU-n1-0/sum/wrong"}


@pytest.fixture(autouse=True)
def _data(_in_a_folder_of_its_own):
    with h5py.File("data.h5", "w") as file:
        file["x"] = [1.0, 2.0]


def ignore_signals():
    for number in (signal.SIGCHLD, signal.SIGPIPE, signal.SIGALRM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)


def block_signals():
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())


def set_soft_limits():
    limits = {resource.RLIMIT_NOFILE: 6, resource.RLIMIT_NPROC: 1, resource.RLIMIT_STACK: 2**40}
    for which, soft in limits.items():
        hard = resource.getrlimit(which)[1]
        resource.setrlimit(which, (soft if hard < 0 else min(soft, hard), hard))


def close_streams():
    os.closerange(0, 3)


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize("parent", [ignore_signals, block_signals, set_soft_limits, close_streams])
def test_what_a_parent_leaves_behind_changes_no_verdict(command, parent):
    assert run(*COMMANDS[command], preexec_fn=parent).returncode == 0
    assert command != "run" or gpumuster.load("r.h5").complete


def test_a_crash_is_caught_although_the_parent_blocked_it():
    faults = {"FAKE_FAULTS": "GPU-n1-0/sum/segfault"}
    result = run(*RUN, env=faults, preexec_fn=block_signals)
    assert (result.returncode, "stopped by signal 11" in result.stdout) == (3, True)


@pytest.mark.parametrize("command", ["run", "check"])
@pytest.mark.parametrize("files", [4, 5, 8])
def test_a_hard_limit_on_open_files_is_no_finding(command, files):
    result = run("prlimit", f"--nofile={files}", *COMMANDS[command])
    assert result.returncode in (0, 2, 3)
    assert not re.search("fail(ed)?: ", result.stdout)
    assert result.returncode == 0 or "gpumuster: " in result.stderr


@pytest.mark.parametrize("command", ["run", "check"])
def test_a_limit_on_threads_is_no_finding(command):
    result = run(*COMMANDS[command], env=preloading_mishaps() | {"FAKE_NO_THREADS": "1"})
    assert (result.returncode, result.stdout) == (2, "")
    assert "no hardware is blamed; check `ulimit -a`" in result.stderr


def test_cuda_without_address_space_is_no_finding():
    result = run("prlimit", f"--as={2**50}", *RUN, env={"FAKE_FAULTS": "n1/survey/2"})
    assert "ulimit -v" in refusal(result)


@pytest.mark.parametrize(("faults", "status"), [({}, 0), (WRONG, 1)])
def test_a_run_outlives_its_reader(faults, status):
    reading, writing = os.pipe()
    os.close(reading)
    assert run(*RUN, stdout=writing, stderr=writing, env=faults).returncode == status
    os.close(writing)
    assert gpumuster.load("r.h5").complete


def test_a_run_does_not_wait_for_the_reader_of_its_progress():
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    assert finish(start(*RUN, stderr=writing), 60).returncode == 0
    os.close(reading)
    os.close(writing)


@pytest.mark.parametrize("command", ["check", "bind", "list", "help", "reduce"])
def test_an_answer_that_was_not_delivered_is_an_error(command):
    with open("/dev/full", "w") as full:
        result = run(*COMMANDS[command], stdout=full)
    assert "cannot write to stdout: No space left on device" in refusal(result)


@pytest.mark.parametrize("command", [RUN, [FAULTY, "check", "--json"]])
def test_a_finding_that_was_not_delivered_stays_one(command):
    with open("/dev/full", "w") as full:
        result = run(*command, stdout=full, env=WRONG | {"FAKE_GPUS": "8"})
    assert result.returncode == 1
    assert "cannot write to stdout" in result.stderr


@pytest.mark.parametrize(
    "launch",
    [
        ["env", "TMPDIR=data.h5", "OMPI_MCA_orte_create_session_dirs=1"],
        [*MPIRUN, "-n", 2, "env", "OMPI_MCA_pml=absent"],
    ],
)
def test_mpi_that_cannot_start_is_no_finding(launch):
    result = run(*launch, *RUN)
    assert result.returncode == 2
    assert "gpumuster: MPI cannot start" in result.stderr


@pytest.mark.skipif(not shutil.which("orted"), reason="needs Open MPI 4")
@pytest.mark.parametrize("command", ["run", "bind"])
def test_a_lone_process_needs_no_session_folder_that_another_could_remove(command):
    assert run(*COMMANDS[command], env={"OMPI_MCA_orte_tmpdir_base": "data.h5"}).returncode == 0


def assert_nobody_is_blamed(result):
    assert "No hardware is blamed" in refusal(result)
    assert "failed" not in result.stdout
    if os.path.exists("r.h5"):
        verdict = analyze("verdict", "r.h5", "--exclude")
        assert (verdict.returncode != 1, verdict.stdout.strip()) == (True, "")


@pytest.mark.parametrize(
    ("fault", "has_file"),
    [
        ("n1/survey/803", False),
        ("GPU-*/try/209", False),
        ("GPU-*/try/805", False),
        ("GPU-n1-1/try/222", True),
        ("GPU-*/startup/804", True),
        ("GPU-*/open/810", True),
    ],
)
def test_a_cuda_error_of_the_set_up_blames_no_node(fault, has_file):
    assert_nobody_is_blamed(
        mpirun(2, *RUN, "--expect-gpus", 4, env={"FAKE_FAULTS": fault, "FAKE_GPUS": "4"})
    )
    assert os.path.exists("r.h5") == has_file
    if has_file:
        result = analyze("verdict", "r.h5")
        assert (result.returncode, "set-up" in result.stdout) == (2, True)


@pytest.mark.parametrize(
    ("command", "fault"),
    [
        (["bind"], "n1/survey/803"),
        (["reduce", "data.h5", "x"], "GPU-*/open/209"),
        (["audit"], "GPU-*/try/209"),
    ],
)
def test_so_too_in_the_other_commands(command, fault):
    assert_nobody_is_blamed(run(FAULTY, *command, env={"FAKE_FAULTS": fault}))


@pytest.mark.parametrize("fault", ["b/survey/803", "GPU-b-0/open/805"])
def test_it_is_a_finding_where_other_nodes_start_well(fault):
    assert mpirun_each(TWO_NODES, *RUN, env={"FAKE_FAULTS": fault}).returncode == 1
    assert analyze("verdict", "r.h5", "--exclude").stdout == "b\n"


def test_a_fault_of_the_build_hides_no_finding():
    faults = {"FAKE_FAULTS": "GPU-a-0/try/209,GPU-b-0/sum/wrong"}
    result = mpirun_each(TWO_NODES, *RUN, env=faults)
    assert (result.returncode, "CUDA error 209" in result.stderr) == (1, True)
    assert set(rows_of().query("rank == 0").status) == {"skipped"}
    assert analyze("verdict", "r.h5", "--exclude").stdout == "b\n"


@pytest.mark.parametrize("flags", [[], ["--deadline", 4]])
def test_mpi_leaves_the_driver_alone(flags):
    faults = "b/survey/hang" if flags else ""
    settings = preloading_mishaps() | {"FAKE_MPI_DRIVER": "ucx", "FAKE_FAULTS": faults}
    result = mpirun_each(TWO_NODES, *RUN, *flags, env=settings)
    assert result.returncode == (1 if flags else 0)
    assert list(gpumuster.load("r.h5").ranks.status) == ["ok", "timeout" if flags else "ok"]


def test_a_hung_gpu_that_stalls_mpi_all_the_same_is_named():
    settings = preloading_mishaps() | {"FAKE_MPI_DRIVER": "always", "FAKE_FAULTS": "b/survey/hang"}
    result = mpirun_each(TWO_NODES, *RUN, "--deadline", 4, env=settings)
    assert result.returncode == 1
    assert "MPI did not start within 10 s" in result.stderr
    assert "timeout: node b: a child process" in result.stdout


@pytest.mark.parametrize("state", ["4: ACTIVE", "1: DOWN"])
def test_the_transport_is_recorded_and_a_fall_back_reported(state):
    port = Path("pci/0000:3b:00.0/infiniband/mlx5_0/ports/1")
    port.mkdir(parents=True)
    (port / "state").write_text(state + "\n")
    settings = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    result = mpirun_each(TWO_NODES, *RUN, env=settings | {"FAKE_PCI_DEVICES": "pci"})
    falls_back = state.endswith("ACTIVE")
    assert result.returncode == 0
    assert result.stderr.count("MPI sends by TCP although mlx5_0 is active") == falls_back
    with h5py.File("r.h5") as file:
        assert file.attrs["mpi_transport"] == "ob1 (self, tcp)" + (
            ", a fall-back to TCP beside mlx5_0" if falls_back else ""
        )
    assert ("those of TCP" in analyze("verdict", "r.h5").stdout) == falls_back
