"""Collects what other tools' outputs say, and makes one run of it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpumuster.file.errors import InputError
from gpumuster.file.results import Run
from gpumuster.file.schema import DEFAULTS, FORMAT_VERSION, LATER_DEFAULTS

Row = dict[str, Any]
MOST_ROWS = 1_000_000
CASE: Row = {
    **dict.fromkeys(["benchmark", "impl", "dtype", "resource", "collective", "library"], ""),
    "rate_name": "",
    **dict.fromkeys(["elements", "bytes", "rated", "adds_in_f64", "sustained", "same_bits"], 0),
    **dict.fromkeys(["fresh_process", "loads_uplinks"], 0),
    "metric": "device",
    "revision": 1,
}
BLANK: dict[str, Row] = {
    "ranks": {
        **dict.fromkeys(["node", "gpu_uuid", "gpu_model", "unread"], ""),
        **dict.fromkeys(["rank", "cuda_error"], 0),
        "status": "ok",
    },
    "nodes": {},
    "cases": CASE,
    "results": {
        **dict.fromkeys(["rank", "case", "component", "first_sample", "sample_count"], 0),
        "peer": -1,
        "status": "ok",
        "median": math.nan,
    },
    "evidence": {},
    "components": {
        **dict.fromkeys(["kind", "name", "node", "model", "used_for", "transport", "memory"], ""),
        "parent": -1,
    },
    "observations": {
        **dict.fromkeys(["part", "cause"], ""),
        **dict.fromkeys(["value", "reference"], math.nan),
        **dict.fromkeys(["component", "readings"], 0),
    },
    "sources": {},
}


@dataclass(frozen=True)
class Stated:
    """What the user has said of the machine, with the flags of the same names."""

    host: str = ""
    gpu_model: str = ""
    nodes: int = 0
    gpus_per_node: int = 0
    nvlink_domains: int = 0
    network_gbit_s: float = math.nan
    pcie_gb_s: float = math.nan
    collective: str = ""
    algorithm: str = ""


@dataclass(frozen=True)
class Output:
    """What one program has written."""

    # For messages.
    file: str
    lines: list[str]
    # Its host's name, or something in place of that.
    node: str
    is_host_named: bool

    def cut_off(self, where: str) -> InputError:
        return InputError(f"{self.file} is cut off {where}; give the whole output")


def pci_address(text: str) -> str:
    """As sysfs has it, from such as "00000000:9B:00.0" or "0000:9b:00"."""
    domain, bus, device = text.lower().partition(".")[0].split(":")
    return f"{int(domain, 16):04x}:{bus}:{device}.0"


class Record:
    def __init__(self, stated: Stated) -> None:
        self.stated = stated
        self.rows: dict[str, list[Row]] = {name: [] for name in BLANK}
        # Those whose names are made up.
        self.unnamed_nodes: set[str] = set()
        self._components: dict[tuple[str, str], int] = {}
        self._nodes: dict[str, Row] = {}
        self._gpus: dict[tuple[str, str | int], Row] = {}
        self._uuids: set[str] = set()
        self._cases: dict[str, list[tuple[int, set[int]]]] = {}

    def add(self, table: str, **row: Any) -> int:
        if len(self.rows[table]) >= MOST_ROWS:
            raise InputError(f"the files hold over {MOST_ROWS:,} {table}; give fewer at a time")
        self.rows[table].append(row)
        return len(self.rows[table]) - 1

    def node(self, name: str, is_named: bool = True) -> Row:
        if name not in self._nodes:
            self._nodes[name] = self.rows["nodes"][self.add("nodes", node=name)]
            number = self.component("node", name, name)
            self.source(number, "kernel-log", False)
            self.unnamed_nodes |= set() if is_named else {name}
        return self._nodes[name]

    def component(self, kind: str, name: str, node: str, **facts: Any) -> int:
        if (node, name) not in self._components:
            parent = self._components.get((node, node), -1)
            row = {"kind": kind, "name": name, "node": node, "parent": parent}
            self._components[node, name] = self.add("components", **row, **facts)
        return self._components[node, name]

    def is_new(self, uuid: str) -> bool:
        """One that was blanked out may stand for several GPUs."""
        is_new = uuid not in self._uuids
        self._uuids.add(uuid)
        return is_new

    def gpu(self, node: str, tool: str, index: int, address: str = "", **facts: Any) -> Row:
        """Its rank's row, with its `component`. One that another output has named is the same."""
        rank = self._gpus.get((node, address))
        if rank is None and (rank := self._gpus.get((node, index))) is not None:
            # CUDA numbers only the GPUs that a job was given.
            rank = None if address and rank["pci_address"] else rank
        if rank is None:
            facts["gpu_uuid"] = facts.get("gpu_uuid") or f"{node} GPU {address or index}"
            facts["gpu_model"] = self.stated.gpu_model or facts.get("gpu_model", "")
            number = self.component(
                "gpu", facts["gpu_uuid"], node, model=facts["gpu_model"], pci_address=address
            )
            own = {"node": node, "tool": tool, "gpu_index": index, "pci_address": address}
            row = self.add("ranks", rank=len(self.rows["ranks"]), component=number, **own, **facts)
            rank = self._gpus[node, address or index] = self.rows["ranks"][row]
            self._gpus.setdefault((node, index), rank)
        return rank

    def case(self, ranks: set[int], **row: Any) -> int:
        """Other GPUs' runs of the same work share it, so that they are held against each other."""
        alike = self._cases.setdefault(repr(row), [])
        if not alike or not alike[-1][1].isdisjoint(ranks):
            again = {"variant": f"{row['variant']} (run {len(alike) + 1})"} if alike else {}
            alike.append((self.add("cases", **row | again), set()))
        alike[-1][1].update(ranks)
        return alike[-1][0]

    def result(self, rank: Row, case: int, seconds: float, **row: Any) -> None:
        times = dict.fromkeys(["median", "median_low", "median_high"], seconds)
        own = {"rank": rank["rank"], "component": rank["component"], "case": case}
        self.add("results", **own, **times, **row)

    def observe(self, component: int, cause: str, source: str, **row: Any) -> None:
        self.add("observations", component=component, cause=cause, source=source, **row)

    def source(self, component: int, name: str, is_read: bool, **row: Any) -> None:
        time = 0.0 if is_read else math.nan
        self.add("sources", component=component, source=name, time=time, **row)

    def run(self) -> Run:
        ranks = self.rows["ranks"]
        for node in sorted(set(self._nodes) - {rank["node"] for rank in ranks}):
            self.add("ranks", rank=len(ranks), node=node, tool="ibstat")
        tables = {}
        for name, rows in self.rows.items():
            blank = DEFAULTS.get(name, {}) | LATER_DEFAULTS.get(name, {}) | BLANK[name]
            tables[name] = pd.DataFrame(
                {
                    column: pd.Series([row.get(column, value) for row in rows], dtype=_type(value))
                    for column, value in blank.items()
                }
            )
        attrs = {"format": "gpumuster", "format_version": FORMAT_VERSION, "complete": 1}
        return Run(attrs, tables, lambda start, stop: np.empty(0))


def _type(blank: object) -> type:
    return object if isinstance(blank, str) else type(blank)
