"""The columns that the analysis uses, and what stands in for one that a file lacks."""

from math import nan
from typing import Final

FORMAT_VERSION: Final = 1

Default = str | int | float

REQUIRED: Final = {
    "ranks": ["rank", "node", "gpu_uuid", "gpu_model", "status"],
    "cases": ["benchmark", "impl", "dtype", "elements", "bytes", "metric"],
    "results": ["rank", "case", "status", "median", "first_sample", "sample_count"],
    "components": ["kind", "name", "node", "parent", "model"],
    "observations": ["component", "part", "cause", "value", "reference", "readings"],
    "sources": ["component", "source", "time"],
}

# Those with many rows for each rank.
LONG_TABLES: Final = ("results", "evidence")

# The columns that number the rows of another table, and whether they may hold -1 for none.
REFERENCES: Final = {
    "rank": ("ranks", False),
    "partner": ("ranks", True),
    "case": ("cases", False),
    "component": ("components", False),
    "peer": ("components", True),
    "parent": ("components", True),
}
WHOLE_NUMBERS: Final = [*REFERENCES, "first_sample", "sample_count", "elements", "attempt", "cycle"]

DEFAULTS: Final[dict[str, dict[str, Default]]] = {
    "ranks": {
        **dict.fromkeys(["hostname", "pci_address", "message", "phase", "placement"], ""),
        **dict.fromkeys(["persistence_mode", "driver", "vbios", "serial", "driver_held_by"], ""),
        **dict.fromkeys(["peak_bandwidth", "fp32_per_fp64", "power_limit_w"], nan),
        **dict.fromkeys(["compute_capability", "ecc_mode", "cpu_model", "host_kind"], ""),
        **dict.fromkeys(["pcie_max_generation", "pcie_max_width", "host_path_bandwidth"], nan),
        **dict.fromkeys(["slot_max_generation", "slot_max_width", "host_memory_bytes"], nan),
        **dict.fromkeys(["memory_bytes", "multiprocessors", "max_sm_clock_mhz"], nan),
        **dict.fromkeys(["host_cores", "gpu_index", "nvlinks_up", "gpus_in_node"], nan),
        **dict.fromkeys(["kernel", "recovery_action", "slot", "nvlink_domain"], ""),
        **dict.fromkeys(["nvlink_rate", "nvlinks_per_peer", "c2c_rate", "network_rate"], nan),
        **dict.fromkeys(["default_power_limit_w", "shared_path_bandwidth"], nan),
        **dict.fromkeys(["nvlink_peer", "host_link", "tool"], ""),
        "unread": "Xids and error counters, which that release did not read",
        "unread_of_node": "",
        "shared": 0,
    },
    "nodes": {
        **dict.fromkeys(["node", "message", "untested"], ""),
        **dict.fromkeys(["gpus_seen", "gpus_expected", "gpus_allocated", "cuda_error"], 0),
        "status": "ok",
    },
    "cases": {
        **dict.fromkeys(["variant", "operation", "backend", "scope", "alone_in", "part"], ""),
        **dict.fromkeys(["nccl_settings", "role_in_cycle"], ""),
        **dict.fromkeys(["operations", "memory_bound", "team_size", "both_ways"], 0),
        "unit": "s",
        "where": "gpu",
        "role": "work",
        "headline": 1,
    },
    "results": {
        **dict.fromkeys(["median_low", "median_high", "spread", "started", "ended", "answer"], nan),
        **dict.fromkeys(["cache", "message", "path"], ""),
        "attempt": 1,
        "cycle": 0,
        "partner": -1,
        "team": -1,
    },
    "evidence": {
        **dict.fromkeys(["rank", "case"], 0),
        **dict.fromkeys(["time", "sm_clock_mhz", "temperature_c", "power_w"], nan),
        **dict.fromkeys(["throttle_reasons", "pcie_generation", "pcie_width"], nan),
        **dict.fromkeys(["new_corrected_ecc", "new_uncorrected_ecc", "remap_failed"], nan),
        **dict.fromkeys(["remap_pending", "other_processes"], nan),
        **dict.fromkeys(["memory_temperature_c", "instant_power_w", "remapped_rows"], nan),
    },
}

# What tables that were derived, or written before these columns, get in their place.
LATER_DEFAULTS: Final[dict[str, dict[str, Default]]] = {
    "sources": {
        **dict.fromkeys(["component", "required", "fingerprint"], 0),
        **dict.fromkeys(["source", "why_not"], ""),
        "time": nan,
    },
    "components": {
        **dict.fromkeys(["serial", "firmware", "pci_address"], ""),
        **dict.fromkeys(["plugged_into", "rail", "link_layer", "path"], ""),
        **dict.fromkeys(["link_rate", "pcie_rate"], nan),
    },
    "observations": {
        **dict.fromkeys(["detail", "log_line", "source"], ""),
        **dict.fromkeys(["time", "seconds"], nan),
    },
}

# These name a case. Those of different runs are the same if their `revision` agrees too.
CASE_KEY: Final = ["benchmark", "variant", "impl", "backend", "dtype", "elements", "metric"]

FAULTS: Final = ["wrong", "failed", "timeout", "lost"]
