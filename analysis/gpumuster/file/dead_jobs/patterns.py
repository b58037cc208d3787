"""The messages that are read, and where each is written. The first that fits a message counts."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Final


@dataclass(frozen=True)
class Pattern:
    kind: str
    # Only lines with one of these are looked at, which is what makes a large log quick to read.
    words: tuple[str, ...]
    # The groups `rank`, `node`, `pid` and `local_rank` say whose message it is.
    form: re.Pattern[str]


def _patterns(*rows: tuple[str, str, str]) -> list[Pattern]:
    return [
        Pattern(kind, tuple(words.split("|")), re.compile(form.replace("#", r"\d{1,18}"), re.ASCII))
        for kind, words, form in rows
    ]


# NVIDIA/open-gpu-kernel-modules, and Linux's mm/oom_kill.c.
KERNEL: Final = _patterns(
    (
        "xid",
        "Xid (",
        r"(?P<switch>S)?Xid \((?:PCI:)?(?P<address>[\da-fA-F:.]{5,16})\): (?P<number>#),",
    ),
    ("off-the-bus", "fallen off the bus", r"NVRM: GPU (?:at )?(?P<address>[\da-fA-F:.]{5,16})"),
    ("oom-killer", "Killed process ", r"ut of memory: Killed process (?P<pid>#) "),
)

# SchedMD/slurm 20.11 to 25.05: srun's launch.c and allocate.c, slurmstepd's req.c, task/cgroup.
SLURM: Final = _patterns(
    ("node-failure", "Node failure on ", r"Node failure on (?P<hosts>[\w.,\[\]-]+)"),
    # The node in this line is the one that writes it, and need not be the one that failed.
    (
        "cancelled",
        " CANCELLED AT ",
        r"\*\*\* (?:JOB|STEP) (?P<job>#)\S* ON \S+ CANCELLED AT \S+ (?:DUE TO (?P<why>[A-Z ]+))?",
    ),
    ("terminating", "srun: Terminating |srun: Job step aborted|srun: forcing job term", ""),
    ("host-memory", " oom-kill event| oom_kill event", r"Detected # oom.kill event"),
    (
        "task-exit",
        "srun: error: ",
        r"srun: error: (?P<hosts>[\w.,\[\]-]+): tasks? (?P<tasks>[\d,-]+): (?P<how>\w[\w ()]*)",
    ),
)

# pytorch/pytorch, torch/distributed/elastic: multiprocessing/{api,errors} and agent/server/api.
TORCHRUN: Final = _patterns(
    ("summary-host", "  host      : ", r"host +: (?P<node>\S+)"),
    ("summary-rank", " (local_rank: ", r"rank +: (?P<rank>#) \(local_rank: (?P<local_rank>#)\)"),
    ("summary-exit", "  exitcode  : ", r"exitcode +: (?P<status>-?#) \(pid: (?P<pid>#)\)"),
    (
        "exit",
        "failed (exitcode: ",
        r"exitcode: (?P<status>-?#)\) local_rank: (?P<local_rank>#) \(pid: (?P<pid>#)\)",
    ),
    ("stopped", " closing signal ", r"Sending process (?P<pid>#) closing"),
    ("cancelled", " death signal, shutting down", ""),
    ("node-finished", "Error waiting on exit barrier", ""),
)

# The CUDA runtime's cudaGetErrorString, as PyTorch and NCCL pass it on, and PyTorch's allocators.
FAILURE = r"(?:Error: |what\(\): |CUDA error: |with exception: |(?:^|WARN |\]: )Cuda failure)"
# These are the program's or its installation's, and so count as any other exception.
MISUSE = r"(?!.*(?:invalid |no kernel image|not permitted|not supported|NOT_SUPPORTED|BAD_PARAM))"
CUDA: Final = _patterns(
    ("ecc", "uncorrectable ECC error encountered", ""),
    ("nvlink", "uncorrectable NVLink error detected|over nvlink or a hardware error", ""),
    ("fabric-manager", "system not yet initialized", ""),
    ("bad-index", "device-side assert triggered", FAILURE),
    ("bad-index", "] Assertion `", r"thread: \[#,#,#\] Assertion"),
    ("bad-address", "an illegal memory access was|misaligned address", FAILURE),
    (
        "gpu-memory",
        "CUDA out of memory|error: out of memory|'out of memory'|_ALLOC_FAILED",
        FAILURE,
    ),
    ("host-memory", "DefaultCPUAllocator: |std::bad_alloc", FAILURE),
    (
        "gpu-error",
        "CUDA error: |Cuda failure|cuDNN error: |unhandled cuda error|ncclUnhandledCudaError"
        "|CUDA unknown error|No CUDA GPUs are|CUDA driver initialization|unspecified launch fail",
        f"^{MISUSE}.*?{FAILURE}",
    ),
)

# pytorch/pytorch 2.2 to 2.11, torch/csrc/distributed/c10d: ProcessGroupNCCL, ProcessGroupWrapper.
PYTORCH: Final = _patterns(
    (
        "timeout",
        "Watchdog caught collective|raised the following async exception",
        r"\[Rank (?P<in_group>#)\] [\w :]{1,50}WorkNCCL\((?:SeqNum=(?P<number>#), )?"
        r"OpType=(?P<call>\w+), (?:NumelIn=(?P<size>#),|T)",
    ),
    (
        "progress",
        "ast enqueued ",
        r"\[PG (?:ID # PG GUID (?P<group>[^\s(]{1,80})|(?P<local_group>#))[^\]]{0,200}? "
        r"Rank (?P<in_group>#)\] +(?:(?P<asked>Received a)|[^\[]{0,80}? at [\w ]+: (?P<number>#))"
        r"[^\[]{0,200}?ast enqueued (?:NCCL )?work: (?P<called>-?#), "
        r"last completed (?:NCCL )?work: (?P<finished>-?#)(?(asked)\.)",
    ),
    ("stuck", "watchdog got stuck for", ""),
    (
        "mismatch",
        "Detected mismatch between collectives",
        r"on ranks(?:\. Rank # is running collective: (?P<call>.{1,300}?)(?:TensorDev|, but))?",
    ),
    ("aborted", "NCCL communicator was aborted on rank", r"on rank (?P<in_group>#)\."),
)

# NVIDIA/nccl 2.7 to 2.30: init.cc, bootstrap.cc, misc/socket.cc, transport/net_{ib,socket}.cc.
NCCL: Final = _patterns(
    (
        "communicator",
        " nranks ",
        r" rank (?P<in_group>#) nranks (?P<size>#) cudaDev (?P<device>#)"
        r"(?: nvmlDev (?P<index>#))? busId (?P<bus>[\da-f]{1,12}) (?P<ended>- Destroy COMPLETE)?",
    ),
    ("address", "NCCL INFO Bootstrap", r"Bootstrap ?: Using [^:\s]+:(?P<address>[^<\s]{1,60})<"),
    ("mismatch", "message truncated : receiving|collective mismatch error", ""),
    ("port", "NET/IB : ", r"(?:async fatal event: |event ?: port error)"),
    # 12 is IBV_WC_RETRY_EXC_ERR: the other end has not answered.
    (
        "no-answer",
        "Got completion ",
        r"Got completion (?:from peer (?P<peer>[^<\s]{1,80})\S* )?with "
        r"(?:error 12,|status=12 |status=\w+\(12\))",
    ),
    (
        "no-answer",
        "onnect to ",
        r"NCCL WARN .{0,40}onnect to (?P<peer>[^<\s]{1,80})<#> (?:failed|returned)",
    ),
    ("peer-gone", "closed by remote peer|remote process exited|Got completion ", ""),
    ("warning", " NCCL WARN ", ""),
)

# The last line of a traceback. First come those that another rank's end raises, in NCCL, Gloo, the
# store and torchrun.
RAISED = r"(?:^|\]: ?|what\(\): ) *(?:\w{1,60}\.){0,9}"
PYTHON: Final = _patterns(
    ("launcher", "ChildFailedError|SignalException|is killed by signal: Terminated", ""),
    (
        "communication",
        "Error: |Error\n",
        RAISED + r"(?:(?:Dist(?:Backend|Network|Store)?|nccl[A-Za-z]+|Rendezvous[A-Za-z]*|Timeout"
        r"|Connection[A-Za-z]*|BrokenPipe)Error|RuntimeError: .{0,200}?(?:NCCL|[Gg]loo|by peer"
        r"|[Tt]imed out|[Tt]imeout|Broken pipe|monitoredBarrier))",
    ),
    ("system-error", "Input/output error|Stale file handle|is killed by signal", FAILURE),
    ("exception", "Error: |Error\n|Exception: ", RAISED + r"\w{0,60}(?:Error|Exception)(?::|$)"),
)

PATTERNS: Final = (*KERNEL, *SLURM, *TORCHRUN, *CUDA, *PYTORCH, *NCCL, *PYTHON)
KERNEL_KINDS: Final = frozenset(pattern.kind for pattern in KERNEL)
