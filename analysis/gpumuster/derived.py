"""Works out what the first files of format 1 do not state: what each case declares, the
components, and the observations. Only this module knows benchmarks by name."""

from __future__ import annotations

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumuster.schema import LATER_DEFAULTS

Tables = dict[str, pd.DataFrame]
COMPONENT_KEY = ["kind", "node", "name"]
DECLARED = [
    "rated",
    "adds_in_f64",
    "sustained",
    "same_bits",
    "fresh_process",
    "resource",
    "collective",
]

# NVML's bit for each reason to lower the clock, and the bits that make it a mere echo.
CLOCK_REASONS = {
    "power-brake": (0x80, 0),
    "thermal": (0x40, 0),
    "thermal-cap": (0x20, 0),
    "hardware-slowdown": (0x08, 0x80 | 0x40),
    "clock-limit": (0x02, 0),
}
LINK_READINGS = {
    "narrow-link": ("pcie_width", "pcie_max_width"),
    "link-generation": ("pcie_generation", "pcie_max_generation"),
}
COUNTS = {
    "corrected-ecc": "new_corrected_ecc",
    "uncorrected-ecc": "new_uncorrected_ecc",
    "remap-pending": "remap_pending",
    "remap-failed": "remap_failed",
    "other-process": "other_processes",
}


def is_anything_derived(names: Mapping[str, Collection[str]]) -> bool:
    """Takes the names of each table's columns. Columns with a default do not count."""
    return not (
        {"components", "observations"} <= set(names)
        and "component" in names["results"]
        and set(DECLARED) <= set(names["cases"])
        and "used_for" in names["components"]
    )


def derive(tables: Tables) -> None:
    """Adds whichever of them the tables lack."""
    cases = tables["cases"]
    if absent := [column for column in DECLARED if column not in cases]:
        cases[absent] = _declarations(cases)[absent]
    if "components" not in tables or "component" not in tables["results"]:
        _add_components(tables)
        tables.pop("observations", None)
    if "observations" not in tables:
        tables["observations"] = _observations(tables)
    for name, defaults in LATER_DEFAULTS.items():
        for column, default in defaults.items():
            if column not in tables[name]:
                tables[name][column] = default
    if "used_for" not in (components := tables["components"]):
        components["used_for"] = np.where(components["rail"] == "", "", "jobs").astype(object)


def _declarations(cases: pd.DataFrame) -> pd.DataFrame:
    name, impl = cases["benchmark"], cases["impl"]
    reduces = name.isin(["sum", "dot"])
    resource = (
        pd.Series("host", cases.index, dtype=object)
        .mask(name.isin(["sum", "dot", "scan", "texture", "memory"]), "memory")
        .mask(name.isin(["compute", "constant"]), "compute")
        .mask(name == "transfer", "host-link")
        .mask((name == "transfer") & (cases["memory_bound"] == 1), "memory")
        .mask(cases["where"] == "host", "host")
        .mask(name.isin(["allreduce", "link", "scaling"]), "network")
    )
    streams = (reduces & impl.isin(["cuda", "cub", "cublas"])) | (name == "memory")
    rated = (cases["role"] == "work") & (
        (streams & (cases["bytes"] >= 1 << 28))
        | ((name == "compute") & (cases["operations"] >= 1e11))
        | ((resource == "host-link") & ~cases["variant"].astype(str).str.startswith("both"))
    )
    flags = {
        "rated": rated,
        "adds_in_f64": reduces & ~impl.isin(["cub", "cublas"]),
        "sustained": name == "compute",
        "same_bits": name == "compute",
        "fresh_process": name == "startup",
    }
    collective = name.where(name == "allreduce", "")
    return pd.DataFrame(flags).astype("int32").assign(resource=resource, collective=collective)


def numbers_in(components: pd.DataFrame, wanted: pd.DataFrame) -> NDArray[np.intp]:
    """The rows of `components` that have the kind, node and name of each `wanted` row."""
    known = pd.MultiIndex.from_frame(components[COMPONENT_KEY])
    return np.asarray(known.get_indexer(pd.MultiIndex.from_frame(wanted[COMPONENT_KEY])))


def _nodes_and_gpus(ranks: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each rank in both. A rank without a GPU has its node in both."""
    nodes = pd.DataFrame({"kind": "node", "name": ranks["node"], "node": ranks["node"]})
    nodes = nodes.assign(model=ranks["cpu_model"], serial="", firmware="")
    gpus = nodes.assign(
        kind="gpu",
        name=ranks["gpu_uuid"],
        model=ranks["gpu_model"],
        serial=ranks["serial"],
        firmware=ranks["vbios"],
    )
    return nodes, gpus.where(ranks["gpu_uuid"] != "", nodes)


def _add_components(tables: Tables) -> None:
    nodes, gpus = _nodes_and_gpus(tables["ranks"])
    components = pd.concat([nodes, gpus]).drop_duplicates(COMPONENT_KEY, ignore_index=True)
    parents = numbers_in(components, components.assign(kind="node", name=components["node"]))
    components["parent"] = np.where(components["kind"] == "node", -1, parents).astype("int32")
    tables["components"] = components

    results = tables["results"]
    of_rank = np.array([numbers_in(components, nodes), numbers_in(components, gpus)], "int32")
    on_gpu = (tables["cases"]["where"] == "gpu").to_numpy(dtype="int8")[results["case"]]
    results["component"] = of_rank[on_gpu, results["rank"]]
    results["peer"] = np.where(results["partner"] < 0, -1, of_rank[on_gpu, results["partner"]])


def _observations(tables: Tables) -> pd.DataFrame:
    """As src/evidence/nvml.cpp makes them from the same readings."""
    readings, ranks = tables["evidence"], tables["ranks"]
    rank = readings["rank"].to_numpy()
    component = numbers_in(tables["components"], _nodes_and_gpus(ranks)[1])

    def highest(column: str) -> NDArray[np.float64]:
        best = readings[column].groupby(rank).max()
        return np.asarray(best.reindex(ranks.index), dtype=float)

    def seen(
        cause: str, shown: pd.Series[bool], value: NDArray[np.float64], reference: str = ""
    ) -> pd.DataFrame:
        times = readings["time"][shown].groupby(rank[shown]).agg(["size", "min"])
        who = times.index.to_numpy(dtype=int)
        return pd.DataFrame(
            {
                "component": component[who],
                "part": np.full(len(who), "", dtype=object),
                "cause": np.full(len(who), cause, dtype=object),
                "value": value[who],
                "reference": ranks[reference].to_numpy(float)[who] if reference else np.nan,
                "readings": times["size"].to_numpy(),
                "time": times["min"].to_numpy(float),
                "source": np.full(len(who), "nvml", dtype=object),
            }
        )

    parts = []
    for cause, (column, reference) in LINK_READINGS.items():
        best = highest(column)
        is_low = (best < ranks[reference].to_numpy())[rank]
        parts.append(seen(cause, readings[column].notna() & is_low, best, reference))
    reasons = readings["throttle_reasons"].fillna(0).astype("int64")
    degrees = highest("temperature_c")
    for cause, (bit, unless) in CLOCK_REASONS.items():
        parts.append(seen(cause, (reasons & (bit | unless)) == bit, degrees))
    parts += [seen(cause, readings[name] > 0, highest(name)) for cause, name in COUNTS.items()]
    rows = pd.concat([part for part in parts if len(part)] or parts[:1])
    return rows.drop_duplicates(["component", "cause"], ignore_index=True)
