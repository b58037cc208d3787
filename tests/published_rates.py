"""What others have measured on healthy machines, in GB/s. As a script, it prints the rows of the
table in docs/expected-rates.md."""

import os
import re
import tempfile
from dataclasses import dataclass

from tool_outputs import GIB, H100, MIB, nccl_tests, nvbandwidth, verdict_of

MODELS = {
    "A100": "NVIDIA A100-SXM4-80GB",
    "H100": H100,
    "B300": "NVIDIA B300 SXM6 AC",
    "RTX 5090": "NVIDIA GeForce RTX 5090",
    "A100 PCIe": "NVIDIA A100 80GB PCIe",
}
THREE_SIZES = (256 * MIB, GIB, 8 * GIB)
COPIES = {"copy": "one way", "copy, both ways": "both ways", "host copy": "host"}


@dataclass(frozen=True)
class Published:
    model: str
    nodes: int
    gpus: int
    work: str
    # One for each of the last of THREE_SIZES, or for `size`.
    rates: tuple
    source: str
    remark: str = ""
    flags: tuple = ()
    size: int = 0
    # Whether half of it is a failure.
    is_tight: bool = True

    def each(self):
        sizes = [self.size] if self.size else THREE_SIZES[-len(self.rates) :]
        return zip(sizes, self.rates, strict=True)

    def verdict(self, size, rate):
        model = MODELS.get(self.model, f"NVIDIA {self.model}")
        if self.work in COPIES:
            return verdict_of(nvbandwidth(rate, model, self.gpus, COPIES[self.work]), *self.flags)
        output = nccl_tests(rate, model, self.nodes, self.gpus, self.work, size)
        return verdict_of(output, *self.flags)

    @property
    def machine(self):
        nodes = f"{self.nodes} nodes of " * (self.nodes > 1)
        return f"{nodes}{self.gpus} {self.model}" + f", {self.remark}" * bool(self.remark)

    def row(self, answers):
        lines = [next(line for line in each["checked"] if "% of the" in line) for each in answers]
        ways = 2 if self.work == "copy, both ways" else 1
        expected = [ways * float(re.search(r"% of the ([\d.]+)", line)[1]) for line in lines]
        errors = [f"{own / rate - 1:+.0%}" for own, rate in zip(expected, self.rates, strict=True)]
        cells = [[f"{rate:g}" for rate in rates] for rates in (self.rates, expected)] + [errors]
        size = f", {self.size // GIB} GiB" if self.size >= GIB else ", 64 MiB" * bool(self.size)
        row = [self.machine, self.work + size, *(" / ".join(each) for each in cells), self.source]
        return f"| {' | '.join(row)} |"


def inside(model, gpus, work, rates, source, remark="", **more):
    return Published(model, 1, gpus, work, rates, source, remark, **more)


def across(model, nodes, gpus, work, rates, source, remark, gbit_s, domains=0, **more):
    flags = ("--network-gbit-s", gbit_s, *("--nvlink-domains", domains) * bool(domains))
    more = {"is_tight": work == "allreduce"} | more
    return Published(model, nodes, gpus, work, rates, source, remark, flags, **more)


MARK = "a pass mark"
LOOSE = {"is_tight": False}
PUBLISHED = [
    inside("A100", 8, "allreduce", (214, 228, 232), "guide"),
    inside("A100", 8, "allreduce", (222, 230, 235), "superbench"),
    inside("A100", 8, "allreduce", (228,), "checks", MARK),
    inside("H100", 8, "allreduce", (423, 466, 479), "guide"),
    inside("H100", 8, "allreduce", (460,), "checks", MARK),
    inside("H200", 8, "allreduce", (432, 468, 480), "guide"),
    inside("H200", 8, "allreduce", (431,), "checks", MARK),
    inside("H200", 8, "allreduce", (368,), "book", "ring"),
    inside("B200", 8, "allreduce", (646, 723, 839), "book"),
    inside("B200", 8, "allreduce", (846,), "book", size=16 * GIB),
    inside("B200", 8, "allreduce", (401,), "book", size=64 * MIB),
    inside("B200", 8, "allreduce", (682,), "book", "ring"),
    inside("GB200", 4, "allreduce", (594, 647, 680), "guide"),
    inside("B300", 8, "allreduce", (835,), "oci"),
    inside("GB300", 4, "allreduce", (681,), "oci"),
    inside("A100", 8, "all-to-all", (198, 217, 224), "superbench"),
    inside("H100", 8, "all-to-all", (344,), "smol"),
    inside("B300", 8, "all-to-all", (676,), "oci"),
    inside("GB300", 4, "all-to-all", (625,), "oci"),
    inside("A100", 8, "copy", (275,), "nvbandwidth", "assumed"),
    inside("A100", 8, "copy", (271,), "book"),
    inside("A100", 8, "copy", (235,), "checks", MARK),
    inside("H100", 8, "copy", (363,), "book", "the slowest pair"),
    inside("H100", 8, "copy", (335,), "checks", MARK),
    inside("H200", 8, "copy", (396,), "book"),
    inside("GB200", 4, "copy", (744,), "book"),
    inside("H100", 8, "copy, both ways", (786,), "smol"),
    inside("H200", 8, "copy, both ways", (784,), "book"),
    inside("A100 PCIe", 2, "allreduce", (193,), "checks", f"bridged, {MARK}"),
    inside("H100 NVL", 2, "allreduce", (208,), "checks", f"bridged, {MARK}"),
    inside("A100 PCIe", 4, "allreduce", (25,), "checks", MARK, **LOOSE),
    inside("RTX 5090", 4, "allreduce", (35,), "nccl", **LOOSE),
    inside("RTX 5090", 8, "allreduce", (28,), "nccl", **LOOSE),
    inside("H200", 8, "host copy", (55,), "book", **LOOSE),
    inside(
        "H100", 8, "host copy", (14.2,), "smol", "Gen4 x8", flags=("--pcie-gb-s", 15.75), **LOOSE
    ),
    across("H100", 4, 8, "allreduce", (368,), "nccl", "InfiniBand, 46 for each adapter", 3200),
    across("H100", 4, 1, "allreduce", (46,), "nccl", "InfiniBand", 400),
    across("A100", 2, 8, "allreduce", (78.3,), "aws", "EFA", 400, size=2 * GIB),
    across("H100", 2, 8, "allreduce", (343, 437, 479), "aws", "EFA", 3200),
    across("H100", 3, 8, "allreduce", (350,), "smol", "EFA", 3200),
    across("H100", 16, 8, "allreduce", (320,), "smol", "EFA", 3200),
    across("H200", 4, 8, "allreduce", (365,), "book", "EFA", 3200),
    across("B200", 4, 8, "allreduce", (229, 362, 380), "book", "EFA", 3200),
    across("H100", 2, 8, "all-to-all", (81,), "smol", "EFA", 3200),
    across("H100", 3, 8, "all-to-all", (58,), "smol", "EFA", 3200),
    across("H100", 16, 8, "all-to-all", (45,), "smol", "EFA", 3200),
    across("H100", 2, 8, "sendrecv", (42,), "smol", "EFA", 3200),
    across("H100", 5, 8, "sendrecv", (21,), "smol", "EFA", 3200),
    across("GB300", 18, 4, "allreduce", (937,), "baseline", "one rack", 3200, 1, size=16 * GIB),
    across("GB300", 18, 4, "allreduce", (930,), "oci", "one rack", 3200, 1, size=16 * GIB),
    across("GB300", 36, 4, "allreduce", (738,), "oci", "two racks", 3200, 2, size=16 * GIB),
    across("GB300", 4, 4, "allreduce", (200,), "baseline", "InfiniBand alone", 3200, 4),
    across("GB300", 18, 4, "all-to-all", (649,), "oci", "one rack", 3200, 1, is_tight=True),
    across("GB300", 36, 4, "all-to-all", (47,), "oci", "two racks", 3200, 2),
]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for own in PUBLISHED:
            print(own.row([own.verdict(*pair) for pair in own.each()]))
