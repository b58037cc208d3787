"""The rates that each GPU should reach. src/health/expected.cpp does the same."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.file.results import Run
from gpumuster.machine.rules import RULES

# Above this many floats for a double, arithmetic can be slower than the memory.
SLOW_DOUBLES = 4
COLUMNS = ["rank", "name", "resource", "dtype", "rate", "expected", "basis", "warn", "fail"]


def against_hardware(run: Run, gpus: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Each rank's best `rate` of each `name`, with the `expected` one, its `basis`, and the rates
    under which to `warn` and `fail`. Those are missing where nothing is known. `gpus` are the
    run's ranks, with the link that each showed under load."""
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
    parts = []
    for (name, model), like in rows.groupby(
        [names[rows["case"]], gpus["gpu_model"].to_numpy()[rows["rank"]]], sort=False
    ):
        case = records[like["case"].iloc[0]]
        best = like.groupby("rank")["rate"].max()
        part = _expectation(case, str(model), gpus.loc[best.index])
        parts.append(
            part.assign(
                rank=best.index,
                rate=best,
                name=str(name),
                resource=case["resource"],
                dtype=case["dtype"],
            )
        )
    if not parts:
        return pd.DataFrame(columns=COLUMNS, dtype=float)
    return pd.concat(parts, ignore_index=True)[COLUMNS]


def _floors(basis: str, expected: pd.Series[float]) -> pd.DataFrame:
    shares = RULES["floors"][basis]
    return pd.DataFrame({"expected": expected}).assign(
        basis=basis, warn=shares["warn"] * expected, fail=shares["fail"] * expected
    )


def _from_physics(case: dict[str, Any], gpus: pd.DataFrame) -> pd.DataFrame:
    if case["resource"] == "memory":
        return _floors("peak-memory", gpus["peak_bandwidth"])
    if case["resource"] == "host-link":
        lanes = {float(key): rate for key, rate in RULES["pcie_lane_gb_per_s"].items()}
        trained = 1e9 * gpus["pcie_width"] * gpus["pcie_generation"].map(lanes)
        path = gpus["host_path_bandwidth"]
        # Without a maximum, the data takes another link than PCIe.
        return _floors(
            "link", trained.mask(path < trained, path).where(gpus["pcie_max_width"].notna())
        )
    table = RULES["f32_lanes_per_multiprocessor"]
    f32 = 2e6 * gpus["max_sm_clock_mhz"] * gpus["multiprocessors"]
    f32 *= gpus["compute_capability"].map(table).astype(float).fillna(table["other"])
    peaks = {"f32": f32, "f64": f32 / gpus["fp32_per_fp64"]}
    return _floors("peak-compute", peaks.get(case["dtype"], f32 * math.nan))


def model_rule(model: str) -> dict[str, Any]:
    """Empty for a model that the rules do not know."""
    return next((rule for rule in RULES["models"] if re.fullmatch(rule["name"], model)), {})


def _expectation(case: dict[str, Any], model: str, gpus: pd.DataFrame) -> pd.DataFrame:
    physics, rule, resource = _from_physics(case, gpus), model_rule(model), case["resource"]
    figure = rule.get("figures", {}).get(case["dtype"] if resource == "compute" else resource)
    if not figure:
        return physics
    units = {"memory": gpus["peak_bandwidth"], "compute": 1e12}
    known = _floors(
        figure["basis"], pd.Series(figure["value"] * units.get(resource, 1e9), gpus.index)
    )
    for level in ("warn", "fail"):
        if resource in units:
            # Speed falls more slowly than the power limit does, so this leaves room.
            known[level] *= np.fmin(1, gpus["power_limit_w"] / rule["power_limit_w"])
        if resource == "memory":
            known[level] = np.fmax(known[level], physics["fail"])
    return known


def rate_text(value: float, row: dict[str, Any]) -> str:
    if row["resource"] != "compute":
        return f"{value / 1e9:.0f} GB/s"
    return f"{value / 1e12:.1f} {'Top/s' if row['dtype'].startswith('int') else 'Tflop/s'}"


def held_text(row: dict[str, Any]) -> str:
    """As "3150 GB/s, 100% of the 3151 GB/s that a healthy one reaches"."""
    rate = rate_text(row["rate"], row)
    if math.isnan(row["expected"]):
        return f"{rate}, with no expected figure"
    return (
        f"{rate}, {row['rate'] / row['expected']:.0%} of the "
        f"{rate_text(row['expected'], row)} "
        f"{RULES['floors'][row['basis']]['says']}"
    )
