"""The GPUs and network adapters that were found, as a vendor identifies them."""

from __future__ import annotations

import pandas as pd

from gpumuster import text
from gpumuster.file.results import Run
from gpumuster.views.roster import NO_RANK
from gpumuster.views.table import Table

MOST_RANGES = 12


def inventory(run: Run, roster: pd.DataFrame, most: int) -> dict[str, Table]:
    """By heading. The tables of kinds count every part, and the others list the first `most`."""
    gpus = roster[roster["gpu_uuid"] != ""]
    gpus = gpus.assign(
        gpu_model=gpus["gpu_model"].mask(gpus["rank"] == NO_RANK, "not tested"),
        gpu_index=gpus["gpu_index"].map("{:.0f}".format).mask(~(gpus["gpu_index"] >= 0), ""),
    )
    ports = _ports(run, roster)
    gpu_kind = {"gpu_model": "model", "vbios": "VBIOS", "driver": "driver"}
    port_kind = {"model": "model", "firmware": "firmware", "link_layer": "link", "rate": "rate"}
    gpu_names = {"gpu_index": "GPU", "serial": "serial", "gpu_uuid": "UUID", "pci_address": "PCI"}
    port_names = {"name": "port", "serial": "serial", "rail": "rail"}
    tables = {
        "Kinds of GPU": _kinds(gpus, "GPUs", gpu_kind),
        "Kinds of network adapter": _kinds(ports, "ports", port_kind),
        "Every GPU": _each(gpus, gpu_names | gpu_kind, most),
        "Every network port": _each(ports, port_names | port_kind, most),
    }
    return {heading: table for heading, table in tables.items() if table.rows}


def _ports(run: Run, roster: pd.DataFrame) -> pd.DataFrame:
    """A port that several runs found in different states is as the last file had it."""
    ports = run.components[run.components["kind"] == "port"]
    ports = ports.drop_duplicates(["node", "name"], keep="last")
    nodes = pd.Index(roster["node"].unique())
    names = pd.Index(text.in_natural_order(ports["name"].unique()))
    return ports.assign(
        rate=[f"{8e-9 * rate:g} Gb/s" if rate > 0 else "" for rate in ports["link_rate"]],
        of_node=nodes.get_indexer(pd.Index(ports["node"])),
        in_node=names.get_indexer(pd.Index(ports["name"])),
    ).sort_values(["of_node", "in_node"])


def some_nodes(names: set[str] | tuple[str, ...]) -> str:
    """As a host list, cut short where that would fill a page."""
    ranges = text.host_list(names).split(",")
    if len(ranges) <= MOST_RANGES:
        return ",".join(ranges)
    return f"{','.join(ranges[:MOST_RANGES])},... ({len(names)} nodes)"


def _kinds(parts: pd.DataFrame, noun: str, columns: dict[str, str]) -> Table:
    kinds = sorted(parts.groupby(list(columns))["node"], key=lambda kind: -len(kind[1]))
    rows = [
        [str(len(nodes)), *(str(cell) or "-" for cell in kind), some_nodes(set(nodes))]
        for kind, nodes in kinds
    ]
    return Table([noun, *columns.values(), "nodes"], rows, "r" + "l" * len(columns) + "w")


def _each(parts: pd.DataFrame, columns: dict[str, str], most: int) -> Table:
    cells = parts[["node", *columns]][:most].to_numpy().tolist()
    rows = [[cell or "-" for cell in row] for row in cells]
    header = ["node", *columns.values()]
    return Table(header, rows, "l" * len(header), len(parts) - len(rows))
