"""What a finding rests on, in words: rates against their references, readings, and observations."""

from __future__ import annotations

import math
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import pandas as pd

from gpumuster import text
from gpumuster.checks.outliers import worst_of_each
from gpumuster.file.results import Run
from gpumuster.machine.expected import held_text
from gpumuster.machine.rules import CAUSES
from gpumuster.verdict.result import Verdict

READINGS = {
    "temperature_c": "temperature, C",
    "memory_temperature_c": "memory temperature, C",
    "power_w": "power, W",
    "sm_clock_mhz": "SM clock, MHz",
    "pcie_generation": "PCIe generation",
    "pcie_width": "PCIe width",
    "new_corrected_ecc": "corrected ECC errors",
    "new_uncorrected_ecc": "uncorrected ECC errors",
    "remapped_rows": "remapped rows",
}


def _label(gpu: dict[str, Any], ranks: pd.DataFrame) -> str:
    return f"{text.gpu_name(gpu)}: " if ranks["gpu_uuid"].nunique() > 1 else ""


def measured_lines(run: Run, result: Verdict, ranks: pd.DataFrame) -> Iterator[str]:
    cases = run.cases
    assessed = result.assessed[
        result.assessed["rank"].isin(ranks.index)
        & result.assessed["compared"]
        & result.assessed["steady"]
    ]
    assessed = assessed.assign(
        benchmark=cases["benchmark"].to_numpy()[assessed["case"].to_numpy(int)]
    )
    for gpu in text.records(ranks):
        for rate in text.records(result.rates[result.rates["rank"] == gpu["rank"]]):
            yield f"{_label(gpu, ranks)}{rate['name']}: {held_text(rate)}"
        own = worst_of_each(assessed[assessed["rank"] == gpu["rank"]], "benchmark")
        for row in text.records(
            own if ranks["gpu_uuid"].nunique() == 1 else own[own["verdict"] != "pass"]
        ):
            (case,) = text.records(cases.loc[[row["case"]]])
            others = "the baseline's GPUs" if row["by_baseline"] else "GPUs of the same model"
            yield (
                f"{_label(gpu, ranks)}{text.title(case)}: "
                f"{text.pace(case, row['typical'] * (1 + row['excess']))}, "
                f"{text.speed_share(row['excess'])} of the "
                f"{text.pace(case, row['typical'])} of {others}"
            )


def reading_lines(run: Run, ranks: pd.DataFrame) -> list[str]:
    lines = []
    for gpu in text.records(ranks):
        own = run.evidence[run.evidence["rank"] == gpu["rank"]]
        ranges = [
            f"{words} "
            + " to ".join(f"{value:g}" for value in own[name].agg(["min", "max"]).unique())
            for name, words in READINGS.items()
            if own[name].notna().any()
        ]
        lines += [_label(gpu, ranks) + "; ".join(ranges)] * bool(ranges)
    return lines


def observed_lines(run: Run, is_own: pd.Series[bool]) -> Iterator[str]:
    rows = run.observations[run.observations["component"].isin(is_own.index[is_own])]
    for row in text.records(rows):
        job = row.get("run", 0)
        began = run.start_times[job] if job >= 0 else str(run.attrs.get("start_time", ""))
        when = f"before {text.date(began)}" if row["log_line"] else text.date(began)
        if began and not math.isnan(row["time"]) and job >= 0:
            start = datetime.fromisoformat(began.replace("Z", "+00:00"))
            when = text.date((start + timedelta(seconds=row["time"])).isoformat())
        rule = CAUSES.get(row["cause"])
        words = rule.phrase(row) if rule and rule.says else row["cause"]
        yield (
            f"{when}  {run.components['name'][row['component']]}: {words} (from "
            f"{row['source'] or 'its readings'})"
        )
        if row["log_line"]:
            yield f"    {row['log_line']}"
