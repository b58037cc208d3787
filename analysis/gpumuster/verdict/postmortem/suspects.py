"""What a postmortem can name, and whose fault each cause is."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

from gpumuster.file.dead_jobs.record import Line
from gpumuster.machine.rules import CUDA_ERRORS

APPLICATION, HARDWARE, UNKNOWN = "application", "hardware", "unknown"
OF_A_GPU = ("sum", "memory", "compute", "sm", "transfer", "nccl")
BETWEEN_GPUS = ("pairs", "nccl")
BETWEEN_NODES = ("nccl", "link")


@dataclass(frozen=True)
class Meaning:
    blame: str
    says: str
    # Those that would show such a fault. None for all of them.
    benchmarks: tuple[str, ...] | None = None


MEANINGS: Final = {
    "xid": Meaning(HARDWARE, "the driver reported an error"),
    "ecc": Meaning(HARDWARE, CUDA_ERRORS[214]["says"], OF_A_GPU),
    "nvlink": Meaning(HARDWARE, "an NVLink or a GPU had a hardware error"),
    "fabric-manager": Meaning(HARDWARE, CUDA_ERRORS[802]["says"], BETWEEN_GPUS),
    "port": Meaning(HARDWARE, "a network port went down, or its adapter failed", BETWEEN_NODES),
    "node-failure": Meaning(HARDWARE, "Slurm lost a node"),
    "gpu-memory": Meaning(APPLICATION, "it ran out of GPU memory"),
    "host-memory": Meaning(APPLICATION, "it ran out of the host's memory"),
    "bad-index": Meaning(APPLICATION, "an assertion failed in a kernel, as for a bad index"),
    "bad-address": Meaning(APPLICATION, "a kernel used a bad address"),
    "exception": Meaning(APPLICATION, "the program raised an exception"),
    "mismatch": Meaning(APPLICATION, "the ranks did not call the same collectives"),
    "gpu-error": Meaning(UNKNOWN, "CUDA failed, and does not say why"),
    "system-error": Meaning(UNKNOWN, "a file or a helper process failed"),
    "killed": Meaning(UNKNOWN, "it was killed or crashed without a message"),
    "exited": Meaning(UNKNOWN, "it exited with an error, and without a known message"),
    "gpu-stopped": Meaning(UNKNOWN, "its GPU never reported collectives that the others finished"),
    "stalled": Meaning(UNKNOWN, "it never joined a collective in which others waited"),
    "silent": Meaning(UNKNOWN, "it left no word, while the others waited in a collective"),
    "stuck": Meaning(UNKNOWN, "a call of CUDA or NCCL never returned"),
    "no-answer": Meaning(UNKNOWN, "a connection between nodes failed", BETWEEN_NODES),
}


@dataclass(frozen=True)
class Suspect:
    """A first cause. What is not known of its place is empty."""

    cause: str
    evidence: tuple[Line, ...]
    rank: int | None = None
    node: str = ""
    # As nvidia-smi numbers it, where NCCL says so, and else as the job does.
    gpu: int | None = None
    pci_address: str = ""
    # Where the cause's own words do not say it all.
    detail: str = ""

    @property
    def is_placed(self) -> bool:
        return self.rank is not None or bool(self.node or self.pci_address)

    @property
    def says(self) -> str:
        return self.detail or MEANINGS[self.cause].says
