"""Each way in which a training job dies, and the cases that resemble it, through the postmortem."""

import pytest

from dead_jobs import (
    NOON,
    RANKS,
    all_wait_but,
    asked_to_dump,
    diagnosed,
    dumps,
    end,
    entry,
    named,
    nccl,
    raised,
    start,
    tagged,
    timeout,
    torchrun,
    watchdog,
    write,
    xid,
)

ECC = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
ADDRESS = "RuntimeError: CUDA error: an illegal memory access was encountered"
CANCELLED = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2030-03-01T12:00:00 {}***"
STALL = [*start(), *all_wait_but(5), asked_to_dump(5), *torchrun({4: -6, 5: -15})]
KILL = [*start(), *torchrun({5: -9, 4: -15}), *all_wait_but(4, 5), *torchrun({0: -6, 1: -15})]
PORT = nccl(4, "net_ib.cc:9 NCCL WARN NET/IB : mlx5_0:1 Got async event : port error")
DONE, WAITS = [entry(10)], [entry(10), entry(11, "scheduled")]
PAIRS = {"1": [4, 5], "2": [0, 4]}


def fails(rank, exception):
    ends = torchrun({rank: 1, rank ^ 1: -15})
    return [*start(), *raised(rank, exception), *ends, *all_wait_but(rank, rank ^ 1)]


def retries(rank, peer, status="status=IBV_WC_RETRY_EXC_ERR(12)"):
    words = f"NET/IB: Got completion from peer 10.0.0.{peer}<4711> with {status} opcode=0"
    return nccl(rank, f"transport/net_ib.cc:9 NCCL WARN {words}")


ADDRESSES = [nccl(r, f"NCCL INFO Bootstrap: Using ib0:10.0.0.{r // 2 + 1}<0>") for r in RANKS]


def row(name, log, blame, *suspects, **files):
    files = {key.replace("_dmesg", ".dmesg"): own for key, own in files.items()}
    return pytest.param({"job.log": log, **files}, blame, list(suspects), id=name)


DEATHS = [
    row("a rank stalls", STALL, "unknown", (5, "n3", "stalled")),
    row("a rank freezes", [*start(), *all_wait_but(7)], "unknown", (7, "n4", "silent")),
    row("a rank is killed", KILL, "unknown", (5, "n3", "killed")),
    row(
        "torchrun kills a frozen rank and its waiting neighbour",
        [
            *start(),
            *all_wait_but(5),
            f"{NOON} Sending process 105 closing signal SIGTERM",
            *torchrun({4: -6, 5: -9}),
            *torchrun({0: -6, 1: -9}),
        ],
        "unknown",
        (5, "n3", "silent"),
    ),
    row(
        "an old PyTorch, without tags",
        [*start(), *(f"[E ProcessGroupNCCL.cpp:475] {watchdog(r)}" for r in RANKS if r != 3)],
        "unknown",
        (3, "n2", "silent"),
    ),
    row(
        "a rank waits in a small group, and is missed in the large one",
        [*start(), *all_wait_but(4, 5), *timeout(4, 70, "3", in_group=0), asked_to_dump(4)],
        "unknown",
        (5, "n3", "silent"),
    ),
    row("most ranks' logs are lacking", [*start(), *timeout(0), *timeout(1)], "unknown"),
    row("one rank's log is all there is", timeout(1), "unknown"),
    row(
        "NCCL names the node, and PyTorch the rank",
        [nccl(7, f"init.cc:9 NCCL WARN Cuda failure '{ECC[26:]}'"), *raised(7, ECC)],
        "hardware",
        (7, "n4", "ecc"),
    ),
    row("all ranks wait", [*start(), *all_wait_but()], "unknown"),
    row(
        "a chain of three groups",
        [],
        "unknown",
        (5, "", "stalled"),
        **dumps(
            WAITS,
            PAIRS,
            r5=DONE,
            r4=[*DONE, entry(3, "scheduled", group="1")],
            r0=[*DONE, entry(8, "scheduled", group="2")],
        ),
    ),
    row(
        "a pipeline",
        [],
        "unknown",
        (5, "", "stalled"),
        **dumps(
            WAITS,
            r5=DONE,
            r6=[*DONE, entry(10, "scheduled", "recv 6<-5")],
            r7=[*DONE, entry(10, "scheduled", "recv 7<-6")],
        ),
    ),
    row(
        "a finished batch of transfers is no wait",
        [],
        "unknown",
        (5, "", "stalled"),
        **dumps(
            WAITS, r5=[*DONE, entry(10, "scheduled", "send 5->6"), entry(10, call="coalesced")]
        ),
    ),
    row(
        "a GPU never starts the collective",
        [],
        "unknown",
        (2, "", "stalled"),
        **dumps([*DONE, entry(11, "started")], r2=WAITS),
    ),
    row(
        "a GPU stops reporting",
        [],
        "unknown",
        (2, "", "gpu-stopped"),
        **dumps(WAITS, r2=[entry(number, "scheduled") for number in (9, 10, 11)]),
    ),
    row(
        "a host runs ahead of the others",
        [],
        "unknown",
        **dumps(WAITS, r2=[*WAITS, entry(12, "scheduled")]),
    ),
    row(
        "a send ends while a receive waits",
        [],
        "unknown",
        (5, "", "stalled"),
        **dumps(
            WAITS, r5=DONE, r6=[entry(10, "scheduled", "recv 6<-5"), entry(10, call="send 6->7")]
        ),
    ),
    row(
        "a collective ends between its timeout and the dump",
        all_wait_but(),
        "unknown",
        **dumps([*WAITS, entry(3, "scheduled", group="1")], {"1": RANKS}, r2=[entry(11)]),
    ),
    row("a rank leaves no dump", [], "unknown", (6, "", "silent"), **dumps(WAITS, r6=None)),
    row(
        "a call of CUDA hangs",
        [*start(), tagged(1, "ProcessGroupNCCL's watchdog got stuck for 480 seconds without")],
        "unknown",
        (1, "n1", "stuck"),
    ),
    row(
        "another collective",
        [*all_wait_but(2), *timeout(2, call="BROADCAST")],
        "application",
        (2, "", "mismatch"),
    ),
    row(
        "another size",
        [],
        "application",
        (2, "", "mismatch"),
        **dumps(WAITS, r2=[*DONE, entry(11, "scheduled", size=65)]),
    ),
    row(
        "all-to-all may differ in size",
        [],
        "unknown",
        **dumps(
            [entry(1, "scheduled", "all_to_all")], r2=[entry(1, "scheduled", "all_to_all", size=9)]
        ),
    ),
    row(
        "two groups in another order",
        [],
        "application",
        (5, "", "mismatch"),
        **dumps(WAITS, PAIRS, r5=[*DONE, entry(3, "scheduled", group="1")]),
    ),
    row(
        "PyTorch finds the mismatch",
        [
            f"[rank{rank}]: RuntimeError: Detected mismatch between collectives on ranks. Rank "
            f"{rank} is running collective: CollectiveFingerPrint(TensorShape=[{rank == 6:d}]), but"
            for rank in RANKS
        ],
        "application",
        (6, "", "mismatch"),
    ),
    row(
        "a rank goes on after the others have finished",
        [*timeout(1), *torchrun({1: -6}), f"{NOON} Error waiting on exit barrier. Elapsed: 9"],
        "application",
        (1, "n1", "mismatch"),
    ),
    row("out of memory", fails(3, MEMORY), "application", (3, "n2", "gpu-memory")),
    row(
        "out of memory, without tags",
        [MEMORY, *torchrun({3: 1, 2: -15})],
        "application",
        (3, "n2", "gpu-memory"),
    ),
    row("out of memory long before a stall", [MEMORY, *STALL], "unknown", (5, "n3", "stalled")),
    row(
        "a bad index",
        fails(0, "RuntimeError: CUDA error: device-side assert triggered"),
        "application",
        (0, "n1", "bad-index"),
    ),
    row(
        "a bad address",
        fails(5, ADDRESS),
        "application",
        (5, "n3", "bad-address"),
        n3_dmesg=xid(31),
    ),
    row(
        "a bad address from bad memory",
        fails(5, ADDRESS),
        "hardware",
        (5, "n3", "ecc"),
        n3_dmesg=xid(48),
    ),
    row(
        "a bad index that cuBLAS reports",
        [
            "Indexing.cu:1: indexSelect: block: [4,0,0], thread: [9,0,0] Assertion `i < n` failed.",
            *fails(2, "RuntimeError: CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling"),
        ],
        "application",
        (2, "n2", "bad-index"),
    ),
    row(
        "NCCL runs out of memory",
        [
            *fails(2, "torch.distributed.DistBackendError: NCCL error: unhandled cuda error"),
            "[rank2]: Cuda failure 2 'out of memory'",
        ],
        "application",
        (2, "n2", "gpu-memory"),
    ),
    row(
        "a GPU that the node does not have",
        fails(2, "RuntimeError: CUDA error: invalid device ordinal"),
        "application",
        (2, "n2", "exception"),
    ),
    row("an exception", fails(6, "KeyError: 'labels'"), "application", (6, "n4", "exception")),
    row(
        "an exception after a timeout",
        [*STALL, *raised(0, "ValueError: the loss is NaN")],
        "unknown",
        (5, "n3", "stalled"),
    ),
    row(
        "Gloo's peers see a rank go",
        [*raised(0, "RuntimeError: [pair.cc:534] Connection closed by peer"), *torchrun({5: -11})],
        "unknown",
        (5, "n3", "killed"),
    ),
    row(
        "a disk fails",
        fails(6, "OSError: [Errno 5] Input/output error"),
        "unknown",
        (6, "n4", "system-error"),
    ),
    row("an exit without a word", torchrun({2: 3, 3: -15}), "unknown", (2, "n2", "exited")),
    row(
        "Slurm kills a rank for memory",
        [*KILL, "slurmstepd: error: Detected 1 oom_kill event in StepId=7.0. Some of the step"],
        "application",
        (5, "n3", "host-memory"),
    ),
    row(
        "the kernel kills a rank for memory",
        KILL,
        "application",
        (5, "n3", "host-memory"),
        n3_dmesg=["[9.1] Out of memory: Killed process 105 (python) total-vm:9kB"],
    ),
    row(
        "the kernel kills another process",
        KILL,
        "unknown",
        (5, "n3", "killed"),
        n3_dmesg=["[9.1] Out of memory: Killed process 4 (java) total-vm:9kB"],
    ),
    row("an ECC error", fails(7, ECC), "hardware", (7, "n4", "ecc")),
    row(
        "an NVLink error",
        fails(7, "RuntimeError: CUDA error: uncorrectable NVLink error detected during the"),
        "hardware",
        (7, "n4", "nvlink"),
    ),
    row(
        "the fabric manager is down",
        [nccl(2, "init.cc:9 NCCL WARN Cuda failure 'system not yet initialized'")],
        "hardware",
        (None, "n2", "fabric-manager"),
    ),
    row(
        "CUDA fails",
        fails(7, "RuntimeError: CUDA error: unspecified launch failure"),
        "unknown",
        (7, "n4", "gpu-error"),
    ),
    row("a GPU falls off the bus", STALL, "hardware", (5, "n3", "xid"), n3_dmesg=xid(79)),
    row(
        "one syslog for all nodes",
        [*start(), *all_wait_but()],
        "hardware",
        (3, "n2", "xid"),
        syslog=[
            f"Mar  1 11:55:00 {n} kernel: NVRM: Xid (PCI:0000:01:00): 119, x" for n in ("n2", "n9")
        ],
    ),
    row(
        "an Xid of last week",
        STALL,
        "unknown",
        (5, "n3", "stalled"),
        n3_dmesg=xid(79, "2030-02-22T12:00:00"),
    ),
    row("an application's Xid", STALL, "unknown", (5, "n3", "stalled"), n3_dmesg=xid(13)),
    row(
        "an Xid, and out of memory",
        fails(3, MEMORY),
        "application",
        (3, "n2", "gpu-memory"),
        n3_dmesg=xid(79),
    ),
    row(
        "a node fails",
        [*start(), "srun: error: Node failure on n3", CANCELLED.format("DUE TO NODE FAILURE, SEE")],
        "hardware",
        (None, "n3", "node-failure"),
    ),
    row(
        "Slurm does not say which node", [CANCELLED.format("DUE TO NODE FAILURE, SEE")], "hardware"
    ),
    row(
        "the time limit",
        [*start(), CANCELLED.format("DUE TO TIME LIMIT "), "srun: error: n2: task 3: Killed"],
        "unknown",
    ),
    row(
        "a task of srun crashes",
        ["srun: error: n2: task 3: Segmentation fault", "srun: error: n1: tasks 0-1: Terminated"],
        "unknown",
        (3, "n2", "killed"),
    ),
    row(
        "a port goes down",
        [PORT, *start()],
        "hardware",
        (None, "n3", "port"),
    ),
    row(
        "a port's error, and out of memory",
        [PORT, *fails(3, MEMORY)],
        "application",
        (3, "n2", "gpu-memory"),
    ),
    row(
        "a rank is held in a collective that the others have left",
        [*all_wait_but(2), *timeout(2, 10)],
        "unknown",
        (2, "", "stalled"),
    ),
    row(
        "one node answers nobody",
        [*ADDRESSES, retries(0, 3), retries(7, 3, "error 12,"), retries(4, 2), *all_wait_but()],
        "unknown",
        (None, "n3", "no-answer"),
    ),
    row(
        "a killed rank answers nobody",
        [*ADDRESSES, retries(0, 3), *KILL],
        "unknown",
        (5, "n3", "killed"),
    ),
]

SURVIVALS = [
    row("it ends well", [*start(), "loss 0.3", *end()], ""),
    row("it halves its batch", [*start(), MEMORY, *end()], ""),
    row("it logs an exception", ["Traceback (most recent call last):", "KeyError: 'x'"], ""),
    row("it outlives an Xid", [*start(), *end()], "", n3_dmesg=xid(63)),
    row("NCCL ignores an error", [nccl(0, "NCCL INFO init.cc:9 Cuda failure 'out of memory'")], ""),
    row("it dumps at its end", [], "", **dumps(DONE)),
]


@pytest.mark.parametrize(("files", "blame", "suspects"), DEATHS + SURVIVALS)
def test_dead_job_drill(files, blame, suspects):
    found = diagnosed(write("job", files))
    assert (named(found), found.blame, found.has_died) == (
        suspects,
        blame or "unknown",
        bool(blame),
    )
    assert all(each.evidence for each in found.suspects)
    if blame == "unknown" and not suspects:
        assert found.settings
    if blame == "application":
        assert found.suspect_nodes == []
