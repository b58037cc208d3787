"""What was checked, against what, and with what outcome."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from gpumuster import text
from gpumuster.checks.catalog import CHECKS
from gpumuster.file.results import Run
from gpumuster.machine.expected import rate_text
from gpumuster.verdict.checking import NOT_CHECKED, Tally
from gpumuster.verdict.result import Verdict
from gpumuster.verdict.waivers import WAIVED
from gpumuster.views.table import Table

# A check that is not here goes by its name.
SUBJECTS = {
    "node.rates": "Memory, GEMM and host-copy rates",
    "node.results": "Wrong results, errors and hangs",
    "node.sustained": "Drift, dips and stalls under load",
    "node.readings": "Clocks, power, heat and PCIe link",
    "node.memory_errors": "ECC errors and remapped rows",
    "node.xids": "Xids and the kernel's log",
    "node.links": "NVLink and PCIe errors",
    "node.multiprocessors": "Every SM of each GPU",
    "node.numa": "NUMA nodes of each host",
    "fleet.speed": "Speed beside like GPUs",
    "fleet.baseline": "Work in common with the baseline",
    "fleet.bits": "The same GEMM bits on like GPUs",
    "fleet.overlap": "GEMM beside copies or NCCL",
    "fleet.host_memory": "Host memory bandwidth",
    "fleet.memory_size": "Host memory size",
    "fleet.gpu_count": "Number of GPUs",
    "soak": "Burn-in, cycle by cycle",
    "gpu_links.results": "Between GPUs: errors and hangs",
    "gpu_links.speed": "Between GPUs: speed beside their like",
    "gpu_links.copy_rates": "Between GPUs: copy rates",
    "gpu_links.collective_rates": "Between GPUs: NCCL bus bandwidth",
    "gpu_links.peer_access": "Between GPUs: peer access",
    "gpu_links.nccl": "NCCL's use of NVSwitch and RDMA",
    "network.port_state": "Network: port state and cabling",
    "network.port_errors": "Network: port error counters",
    "network.ports": "Network: speed of each port",
    "network.rails": "Network: speed of each rail",
    "network.switches": "Network: switch uplinks",
    "network.groups": "Network: all nodes sending at once",
    "network.partners": "Network: MPI between pairs of nodes",
}


@dataclass(frozen=True)
class CheckRow:
    subject: str
    name: str
    # What it counts, in the plural.
    parts: str
    # By outcome.
    counts: Counter[str]
    against: str
    why_not: str


def check_rows(result: Verdict) -> Iterator[CheckRow]:
    of_check: dict[str, list[Tally]] = defaultdict(list)
    # The clauses of a contract have a table of their own.
    for tally in (tally for tally in result.checks if tally.name in CHECKS):
        of_check[tally.name].append(tally)
    counted = {(each.check, each.part) for own in result.symptoms.values() for each in own}
    for name, tallies in of_check.items():
        counts = Counter[str]()
        for tally in tallies:
            waived = 0
            if result.waived and tally.outcome in ("warn", "fail"):
                waived = sum((name, part) not in counted for part in tally.parts)
            counts.update({tally.outcome: len(tally.parts) - waived, WAIVED: waived})
        kinds = sorted({part.kind for tally in tallies for part in tally.parts})
        plurals = [{"gpu": "GPUs", "switch": "switches"}.get(kind, f"{kind}s") for kind in kinds]
        yield CheckRow(
            SUBJECTS.get(name, name),
            name,
            ", ".join(plurals),
            counts,
            _reasons([each for each in tallies if each.outcome != NOT_CHECKED]),
            _reasons([each for each in tallies if each.outcome == NOT_CHECKED]),
        )


def _reasons(tallies: list[Tally]) -> str:
    return "; ".join(dict.fromkeys(each.against for each in tallies if each.against))


def also_not_checked(result: Verdict) -> list[str]:
    """What no row of the checks says."""
    said = {tally.against for tally in result.checks if tally.name in CHECKS}
    return [words for words in result.not_checked if words not in said]


def rate_table(run: Run, result: Verdict) -> Table:
    """Each GPU's best rates, beside what its hardware should reach."""
    rows, rates = [], result.rates
    models = run.ranks["gpu_model"].to_numpy()[rates["rank"].to_numpy(int)]
    for model, of_model in rates.groupby(models):
        for name, own in of_model.groupby("name", sort=False):
            own = own.sort_values("rate")
            slowest, middle = text.records(own.iloc[[0, (len(own) - 1) // 2]])
            figures = [middle["rate"], slowest["rate"], slowest["fail"], slowest["expected"]]
            rows.append(
                [
                    str(model),
                    str(name).replace("compute", "GEMM"),
                    str(len(own)),
                    *("-" if math.isnan(each) else rate_text(each, middle) for each in figures),
                    f"the rate {slowest['says']}" if slowest["expected"] > 0 else "none is known",
                ]
            )
    header = ["model", "rate", "GPUs", "median", "slowest", "fails under", "expected", "which is"]
    return Table(header, rows, "llrrrrrw")


def other_figures(result: Verdict) -> list[str]:
    """What the verdict prints as checked, less what `rate_table` has."""
    models = result.gpus["gpu_model"].unique()
    in_table = tuple(
        f"{model}, {name}:" for model in models for name in result.rates["name"].unique()
    )
    return [line for line in result.checked if not line.startswith(in_table)]
