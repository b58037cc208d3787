"""Works out what the files of earlier releases do not state: what each case declares, the
components, the observations and the errors' numbers. Only this module knows benchmarks by name."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpumuster.file.columns import Columns, Tables, filled, length_of, mapped, stacked
from gpumuster.file.schema import DEFAULTS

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

ADDED = {
    "cases": ["revision", "library", "rate_name", "loads_uplinks"],
    "ranks": ["cuda_error"],
    "components": ["transport", "memory"],
}
# The sources that a release without /sources named where it could not read them.
SOURCES_OF_GPU = {
    "power-brakes": "power brakes",
    "recovery-action": "recovery action",
    "sram-threshold": "SRAM error",
    "memory-temperature": "memory temperature",
    "nvlink-fabric": "NVLink fabric",
    "nvlinks": "NVLinks",
    "nvlink-errors": "NVLink errors",
    "pcie-replays": "PCIe replays",
    "xid-events": "Xid events",
}
SOURCES_OF_NODE = {"kernel-log": "kernel log", "port-errors": "error counter"}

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


def is_of_today(names: Mapping[str, Collection[str]]) -> bool:
    """Whether `derive` has nothing to add, even to the short tables."""
    return not is_anything_derived(names) and all(
        set(columns) <= set(names[table]) for table, columns in ADDED.items()
    )


def derive(tables: Tables, attrs: dict[str, Any]) -> None:
    """Adds whichever of them the tables and attributes lack."""
    cases = tables["cases"]
    if absent := [column for column in DECLARED if column not in cases]:
        declared = _declarations(cases)
        cases.update({column: declared[column] for column in absent})
    if "cuda_error" not in (ranks := tables["ranks"]):
        ranks["cuda_error"] = mapped(ranks["message"], _cuda_error_in, np.int32)
    if "revision" not in cases:
        cases["revision"] = _revisions(cases, tables["ranks"])
    if "components" not in tables or "component" not in tables["results"]:
        _add_components(tables)
        tables.pop("observations", None)
    if "observations" not in tables:
        tables["observations"] = _observations(tables)
    if "used_for" not in (components := tables["components"]):
        rails = components.get("rail", filled(length_of(components), ""))
        components["used_for"] = np.where(rails == "", "", "jobs").astype(object)
    if not set(ADDED["components"]) <= set(components):
        components |= _transports(components) | components
    if not set(ADDED["cases"]) <= set(cases):
        cases |= _later_declarations(cases, attrs) | cases
    if "fall-back" in str(attrs.get("mpi_transport")):
        attrs.setdefault("mpi_bypasses", "its adapters")


def _transports(components: Columns) -> Columns:
    paths = components.get("path", filled(length_of(components), ""))
    return {
        "transport": mapped(paths, lambda path: path.partition(",")[0]),
        "memory": mapped(paths, lambda path: path.partition(", ")[2].split(" ")[0].lower()),
    }


def _later_declarations(cases: Columns, attrs: Mapping[str, Any]) -> Columns:
    def library(impl: str) -> str:
        name = impl.partition("-")[0]
        return "" if name in ("cuda", "mpi", "ucx") else str(attrs.get(f"{name}_version", ""))

    ways = mapped(cases["variant"], lambda variant: f"copy {variant.partition(' ')[0]}".strip())
    names = np.where(cases["resource"] == "host-link", ways, cases["resource"])
    names = np.where(cases["resource"] == "compute", "compute " + cases["dtype"], names)
    return {
        "library": mapped(cases["impl"], library),
        "rate_name": np.where(cases["rated"] == 1, names, "").astype(object),
        "loads_uplinks": mapped(cases["variant"], lambda text: text.startswith("across"), np.int32),
    }


def sources_behind(rank: Mapping[str, Any]) -> Iterator[tuple[str, str, bool]]:
    """The kind of part, the source and whether it was read, for a rank with its readings."""
    is_first_release = rank["unread"] == DEFAULTS["ranks"]["unread"]
    for source, words in SOURCES_OF_NODE.items():
        yield "node", source, not is_first_release and words not in rank["unread_of_node"]
    yield "node", "numa-memory", not is_first_release
    if rank["gpu_uuid"]:
        has_nvml = not is_first_release and rank["was_read"]
        for source, words in SOURCES_OF_GPU.items():
            if source != "nvlink-errors" or SOURCES_OF_GPU["nvlinks"] not in rank["unread"]:
                yield "gpu", source, has_nvml and words not in rank["unread"]
        yield "gpu", "remapping", rank["remap_failed"] >= 0
        yield "gpu", "ecc", rank["new_uncorrected_ecc"] >= 0


def _is_among(values: NDArray[Any], *words: str) -> NDArray[np.bool_]:
    return np.array([value in words for value in values.tolist()], bool)


def _declarations(cases: Columns) -> Columns:
    name, impl = cases["benchmark"], cases["impl"]
    reduces = _is_among(name, "sum", "dot")
    resource = filled(len(name), "host")
    resource[_is_among(name, "sum", "dot", "scan", "texture", "memory")] = "memory"
    resource[_is_among(name, "compute", "constant")] = "compute"
    resource[name == "transfer"] = "host-link"
    resource[(name == "transfer") & (cases["memory_bound"] == 1)] = "memory"
    resource[cases["where"] == "host"] = "host"
    resource[_is_among(name, "allreduce", "link", "scaling")] = "network"
    streams = (reduces & _is_among(impl, "cuda", "cub", "cublas")) | (name == "memory")
    is_one_way = np.array([not str(text).startswith("both") for text in cases["variant"]], bool)
    rated = (cases["role"] == "work") & (
        (streams & (cases["bytes"] >= 1 << 28))
        | ((name == "compute") & (cases["operations"] >= 1e11))
        | ((resource == "host-link") & is_one_way)
    )
    flags = {
        "rated": rated,
        "adds_in_f64": reduces & ~_is_among(impl, "cub", "cublas"),
        "sustained": name == "compute",
        "same_bits": name == "compute",
        "fresh_process": name == "startup",
    }
    return {column: values.astype(np.int32) for column, values in flags.items()} | {
        "resource": resource,
        "collective": np.where(name == "allreduce", name, ""),
    }


def _cuda_error_in(message: str) -> int:
    named = re.search(r"CUDA error (\d{1,4})", message)
    return int(named[1]) if named else 0


def _revisions(cases: Columns, ranks: Columns) -> NDArray[np.int32]:
    """Two releases were called 1.0.0. The second tuned some kernels, and says what went unread."""
    is_second = (ranks["unread"] != DEFAULTS["ranks"]["unread"]).any()
    name, impl = cases["benchmark"], cases["impl"]
    was_tuned = _is_among(impl, "cuda-exact", "nccl-exact", "kokkos", "kokkos-exact")
    was_tuned |= (name == "scan") & (impl == "cuda")
    return np.where(was_tuned & is_second, 2, 1).astype(np.int32)


def component_keys(components: Columns) -> list[tuple[str, ...]]:
    return list(zip(*(components[column].tolist() for column in COMPONENT_KEY), strict=True))


def _numbers_in(components: Columns, wanted: Columns) -> NDArray[np.int32]:
    """The rows of `components` that have the kind, node and name of each `wanted` row."""
    known = {key: number for number, key in enumerate(component_keys(components))}
    return np.array([known.get(key, -1) for key in component_keys(wanted)], np.int32)


def _nodes_and_gpus(ranks: Columns) -> tuple[Columns, Columns]:
    """A row for each rank in both. A rank without a GPU has its node in both."""
    count = length_of(ranks)
    nodes = {"kind": filled(count, "node"), "name": ranks["node"], "node": ranks["node"]}
    nodes |= {
        "model": ranks["cpu_model"],
        "serial": filled(count, ""),
        "firmware": filled(count, ""),
    }
    gpus = nodes | {
        "kind": filled(count, "gpu"),
        "name": ranks["gpu_uuid"],
        "model": ranks["gpu_model"],
        "serial": ranks["serial"],
        "firmware": ranks["vbios"],
    }
    has_gpu = ranks["gpu_uuid"] != ""
    return nodes, {name: np.where(has_gpu, gpus[name], nodes[name]) for name in nodes}


def _add_components(tables: Tables) -> None:
    nodes, gpus = _nodes_and_gpus(tables["ranks"])
    both = stacked([nodes, gpus])
    firsts = {key: row for row, key in reversed(list(enumerate(component_keys(both))))}
    rows = sorted(firsts.values())
    components = {name: values[rows] for name, values in both.items()}
    own_nodes = components | {"kind": filled(len(rows), "node"), "name": components["node"]}
    is_node = components["kind"] == "node"
    components["parent"] = np.where(is_node, -1, _numbers_in(components, own_nodes)).astype("int32")
    tables["components"] = components

    results = tables["results"]
    of_rank = np.array([_numbers_in(components, nodes), _numbers_in(components, gpus)])
    on_gpu = (tables["cases"]["where"] == "gpu").astype("int8")[results["case"]]
    results["component"] = of_rank[on_gpu, results["rank"]]
    results["peer"] = np.where(results["partner"] < 0, -1, of_rank[on_gpu, results["partner"]])


def _observations(tables: Tables) -> Columns:
    """As src/evidence/driver/nvml.cpp makes them from the same readings."""
    readings, ranks = tables["evidence"], tables["ranks"]
    rank, count = readings["rank"].astype(int), length_of(ranks)
    component = _numbers_in(tables["components"], _nodes_and_gpus(ranks)[1])

    def highest(column: str) -> NDArray[np.float64]:
        best = np.full(count, np.nan)
        np.fmax.at(best, rank, readings[column])
        return best

    def seen(
        cause: str, shown: NDArray[np.bool_], value: NDArray[np.float64], reference: str = ""
    ) -> Columns:
        times, first = np.bincount(rank[shown], minlength=count), np.full(count, np.nan)
        np.fmin.at(first, rank[shown], readings["time"][shown])
        who = np.flatnonzero(times)
        # Ranks that share a GPU have all seen it.
        who = who[np.sort(np.unique(component[who], return_index=True)[1])]
        return {
            "component": component[who],
            "part": filled(len(who), ""),
            "cause": filled(len(who), cause),
            "value": value[who],
            "reference": ranks[reference][who] * 1.0 if reference else filled(len(who), np.nan),
            "readings": times[who],
            "time": first[who],
            "source": filled(len(who), "nvml"),
        }

    parts = []
    for cause, (column, reference) in LINK_READINGS.items():
        best = highest(column)
        is_low = (best < ranks[reference])[rank]
        parts.append(seen(cause, ~np.isnan(readings[column]) & is_low, best, reference))
    reasons = np.nan_to_num(readings["throttle_reasons"]).astype("int64")
    degrees = highest("temperature_c")
    for cause, (bit, unless) in CLOCK_REASONS.items():
        parts.append(seen(cause, (reasons & (bit | unless)) == bit, degrees))
    parts += [seen(cause, readings[name] > 0, highest(name)) for cause, name in COUNTS.items()]
    return stacked(parts)
