"""Holds each GPU's speed through a soak against its own, which needs no other GPU."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.node.sustained import SENTENCES, SERIES
from gpumuster.checks.outcomes import Symptom
from gpumuster.file.results import SAMPLES_IN_A_READ, Run
from gpumuster.machine.rates import in_cases

# Fewer cannot tell a start that was cold from a GPU that has slowed.
FEWEST_CYCLES = 3


def symptoms(facts: Facts) -> Iterator[Symptom]:
    """By the limits that hold for one sustained load."""
    turns = _turns(facts.run)
    if turns.empty:
        return
    shapes = _shapes(turns)
    is_odd = [shapes[shape] >= SERIES[shape]["warn"] for shape in SENTENCES]
    odd = shapes[np.any(is_odd, axis=0)]
    own_turns = turns.set_index(["rank", "case"]).sort_index() if len(odd) else turns
    cases = text.records(facts.run.cases)
    for row in text.records(odd.reset_index()):
        level, shape = next(
            (level, shape)
            for level in ("fail", "warn")
            for shape in SENTENCES
            if row[shape] >= SERIES[shape][level]
        )
        own, case = own_turns.loc[[(row["rank"], row["case"])]], cases[row["case"]]
        if shape != "stalls":
            times, usual = ("worst", "usual") if shape == "dip" else ("mean", "start")
            own = own[own[times] >= row[usual] * (1 + row[shape] / 2)]
        what = SENTENCES[shape].format(case=text.title(case), speed=text.speed_share(row[shape]))
        when = facts.cycles.when(facts.run.jobs[row["rank"]], own["cycle"].tolist())
        symptom = facts.conditions.slowness(
            row["rank"],
            case["resource"],
            level,
            f"{what}, {when}",
            row[shape],
            text.title(case),
            tests=[case["benchmark"]],
        )
        yield replace(symptom, loads=(case["resource"],))


def _turns(run: Run) -> pd.DataFrame:
    """A GPU's own work in each cycle, with the `mean` time and that of its `worst` stretch."""
    wanted = in_cases(run, run.cases["role_in_cycle"] == "work")
    wanted &= (run.outcomes["status"] == "ok").to_numpy()
    wanted &= (run.ranks["shared"] == 0).to_numpy()[run.outcomes["rank"].to_numpy()]
    columns = ["rank", "case", "cycle", "median", "first_sample", "sample_count"]
    rows = run.read("results", columns, wanted)
    rows = rows[(rows["sample_count"] > 0) & (rows["median"] > 0)]
    parts = []
    for _, batch in rows.groupby(rows["first_sample"] // SAMPLES_IN_A_READ):
        samples, counts = run.samples_of(batch), batch["sample_count"].to_numpy()
        firsts = np.cumsum(counts) - counts
        parts.append(
            batch[columns[:4]].assign(
                mean=np.add.reduceat(samples, firsts) / counts,
                worst=np.maximum.reduceat(samples, firsts),
            )
        )
    return pd.concat(parts) if parts else rows


def _shapes(turns: pd.DataFrame) -> pd.DataFrame:
    """For each rank and case, its `usual` time and that at its `start`, and each shape's share."""
    keys = [turns["rank"], turns["case"]]
    series = turns.groupby(keys)
    place, count = series.cumcount(), series["cycle"].transform("size")
    ends = np.ceil(SERIES["end_share"] * count)
    shapes = pd.DataFrame(
        {
            # A GPU that is slow for most of the soak has shown what it can do in the rest.
            "usual": series["mean"].quantile(0.25),
            "start": turns["mean"].where(place < ends, math.nan).groupby(keys).median(),
            "stalls": (turns["mean"] / turns["median"]).groupby(keys).mean() - 1,
        }
    )
    end = turns["mean"].where(place >= count - ends, math.nan).groupby(keys).median()
    shapes["drift"] = end / shapes["start"] - 1
    shapes["dip"] = series["worst"].max() / shapes["usual"] - 1
    return shapes[series.size() >= FEWEST_CYCLES]
