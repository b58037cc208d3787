"""The rates that each GPU should reach. src/health/expected.cpp does the same."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.file.columns import kinds_of
from gpumuster.file.results import Run
from gpumuster.machine.architectures import (
    architecture_of,
    default_power_limit,
    family_of,
    model_rule,
    pcie_rate,
)
from gpumuster.machine.figure import Figure
from gpumuster.machine.links import pcie_path_of
from gpumuster.machine.rules import RULES

# Above this many floats for a double, arithmetic can be slower than the memory.
SLOW_DOUBLES = 4
EXPECTED = ["expected", "basis", "says", "warn", "fail"]
COLUMNS = ["rank", "name", "resource", "dtype", "rate", *EXPECTED]
# All that an expected rate depends on.
FACTS = ["gpu_model", "compute_capability", "multiprocessors", "max_sm_clock_mhz", "fp32_per_fp64"]
FACTS += ["peak_bandwidth", "power_limit_w", "default_power_limit_w", "host_link", "c2c_rate"]
FACTS += ["pcie_generation", "pcie_width", "pcie_max_width", "host_path_bandwidth", "tool"]

Facts = Mapping[str, Any]


def against_hardware(run: Run, gpus: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Each rank's best `rate` of each `name`, with the `expected` one, its `basis`, what it `says`,
    and the rates under which to `warn` and `fail`. Those are missing where nothing is known. `gpus`
    are the run's ranks, with the link that each showed under load."""
    cases = run.cases
    rows = rows[((cases["rated"] == 1) & (cases["where"] == "gpu")).to_numpy()[rows["case"]]]
    held_back = (cases["adds_in_f64"] == 1).to_numpy()[rows["case"]] & (
        gpus["fp32_per_fp64"] > SLOW_DOUBLES
    ).to_numpy()[rows["rank"]]
    rows = rows[~held_back]
    amounts = cases["operations"].where(cases["operations"] > 0, cases["bytes"]).to_numpy()
    records = text.records(cases)
    names = cases["rate_name"].to_numpy()
    rows = rows.assign(rate=amounts[rows["case"]] / np.fmin(rows["median"], rows["retest"]))
    kinds, examples = kinds_of(gpus, FACTS)
    parts = []
    for name, like in rows.groupby(names[rows["case"]], sort=False):
        case = records[like["case"].iloc[0]]
        best = like.groupby("rank")["rate"].max()
        of_kind = pd.DataFrame([_expectation(case, gpu) for gpu in examples], columns=EXPECTED)
        part = of_kind.iloc[kinds[best.index]]
        parts.append(
            part.assign(
                rank=best.index,
                rate=best.to_numpy(),
                name=str(name),
                resource=case["resource"],
                dtype=case["dtype"],
            )
        )
    if not parts:
        return pd.DataFrame(columns=COLUMNS, dtype=float)
    return pd.concat(parts, ignore_index=True)[COLUMNS]


def _of_host_link(gpu: Facts) -> Figure:
    c2c = gpu["c2c_rate"]
    if not c2c > 0 and gpu["host_link"] != "pcie":
        c2c = 1e9 * family_of(gpu["gpu_model"]).get("c2c_gb_per_s", math.nan)
    if c2c > 0:
        says = f"that its NVLink-C2C of {c2c / 1e9:.0f} GB/s allows"
        return Figure(RULES["c2c"]["share"] * c2c, "published", says)
    if gpu["tool"]:
        basis = "link" if gpu["host_path_bandwidth"] > 0 else "unknown-link"
        return Figure(pcie_path_of(gpu), basis, "that its PCIe path carries")
    # Without a maximum, the data takes another link than PCIe.
    if not gpu["pcie_max_width"] > 0:
        return Figure()
    trained = pcie_rate(gpu["pcie_generation"], gpu["pcie_width"])
    if gpu["host_path_bandwidth"] < 0.99 * trained:
        return Figure(gpu["host_path_bandwidth"], "link", "that the PCIe bridges above it carry")
    return Figure(trained, "link", "that its PCIe path carries")


def _of_products(dtype: str, gpu: Facts) -> Figure:
    if not (built := architecture_of(gpu)):
        return Figure()
    cycles = 1e6 * gpu["max_sm_clock_mhz"] * gpu["multiprocessors"]
    if dtype in ("f32", "f64"):
        peak = 2 * cycles * built["f32_lanes"] / (gpu["fp32_per_fp64"] if dtype == "f64" else 1)
        return Figure(peak, "peak-compute", "that its multiprocessors and clock allow")
    peak, says = cycles * built["tensor_flop"], "that its tensor cores and clock allow"
    if math.isnan(peak):
        # The files of release 1.0.0 have neither the multiprocessors nor the clock.
        peak = gpu["peak_bandwidth"] * built["tensor_flop_per_byte"]
        says = "that its architecture allows at its memory bandwidth"
    cuts = RULES["tensor_cuts"].items()
    peak *= math.prod(share for name, share in cuts if re.search(name, gpu["gpu_model"]))
    if not (peak := peak * built.get(dtype, math.nan)) > 0:
        return Figure()
    is_published = built["tensor_share"] and not built["is_future"] and dtype in ("bf16", "f16")
    return Figure(
        peak * (built["tensor_share"] or 1), "published" if is_published else "datasheet", says
    )


def _expectation(case: Facts, gpu: Facts) -> tuple[float, str, str, float, float]:
    resource, rule = case["resource"], model_rule(gpu["gpu_model"])
    pins = Figure(gpu["peak_bandwidth"], "peak-memory", "that is its peak memory bandwidth")
    power = np.fmin(1, gpu["power_limit_w"] / default_power_limit(gpu))
    if measured := rule.get("measured", {}).get(
        case["dtype"] if resource == "compute" else resource
    ):
        rate = measured * (pins.rate if resource == "memory" else 1e12)
        figure = Figure(rate, "measured", "that a healthy one reaches")
        power = np.fmin(1, gpu["power_limit_w"] / rule["power_limit_w"])
    elif resource == "compute":
        figure = _of_products(case["dtype"], gpu)
    else:
        figure, power = pins if resource == "memory" else _of_host_link(gpu), 1
    # Speed falls more slowly than the power limit does, so this leaves room.
    least = pins.limit("fail") if resource == "memory" else math.nan
    warn, fail = (np.fmax(power * figure.limit(level), least) for level in ("warn", "fail"))
    lowered = f" at full power, with limits lowered for its {gpu['power_limit_w']:.0f} W"
    return figure.rate, figure.basis, figure.says + lowered * bool(power < 1), warn, fail


def rate_text(value: float, row: dict[str, Any]) -> str:
    if row["resource"] != "compute":
        return f"{value / 1e9:.0f} GB/s"
    return f"{value / 1e12:.1f} {'Top/s' if row['dtype'].startswith('int') else 'Tflop/s'}"


def held_text(row: dict[str, Any]) -> str:
    """As "3150 GB/s, 100% of the 3151 GB/s that a healthy one reaches"."""
    rate = rate_text(row["rate"], row)
    if math.isnan(row["expected"]):
        return f"{rate}, with no expected figure"
    share = row["rate"] / row["expected"]
    return f"{rate}, {share:.0%} of the {rate_text(row['expected'], row)} {row['says']}"
