"""Judges how a GPU's speed moves under a sustained load: its drift, its dips and its stalls."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.conditions import Conditions
from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import Outcome, Passed, Symptom
from gpumuster.checks.outliers import FEWEST_PEERS
from gpumuster.checks.peers import Limits, centre_and_spread
from gpumuster.file.results import SAMPLES_IN_A_READ, Run
from gpumuster.machine.rules import RULES

SERIES = RULES["series"]
FEWEST_WINDOWS = 3
SENTENCES = {
    "drift": "ends {case} at {speed} of the speed at which it began",
    "dip": "dips in {case} to {speed} of its usual speed",
    "stalls": "averages only {speed} of its usual speed in {case}, for its slow spells",
}


def _shapes_of(run: Run, rows: pd.DataFrame, windows: int) -> pd.DataFrame:
    counts, medians = rows["sample_count"].to_numpy(), rows["median"].to_numpy()
    samples, longest = run.samples_of(rows), SERIES["longest_sample"] * medians
    # One sample that waited for something else must not count as a dip.
    if not samples.max() <= longest.min():
        samples = np.minimum(samples, np.repeat(longest, counts))
    edges = counts[:, None] * np.arange(windows + 1) // windows
    starts = (np.cumsum(counts) - counts)[:, None] + edges[:, :-1]
    means = np.add.reduceat(samples, starts.ravel()).reshape(starts.shape) / np.diff(edges)
    means /= medians[:, None]
    ends = max(1, round(SERIES["end_share"] * windows))
    return pd.DataFrame(
        {
            "drift": means[:, -ends:].mean(axis=1) / np.median(means[:, :ends], axis=1) - 1,
            "dip": means.max(axis=1) / np.median(means, axis=1) - 1,
            "stalls": means.mean(axis=1) - 1,
        },
        rows.index,
    )


def _shapes(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    """The rows whose series is long enough, with `drift`, `dip` and `stalls` as shares of time.

    At its power cap a healthy GPU's speed swings by a fifth about once a second. So the samples
    are averaged over windows that hold a whole swing.
    """
    rows = rows[(run.cases["sustained"] == 1).to_numpy()[rows["case"]]]
    seconds = rows["median"] * rows["sample_count"]
    windows = np.minimum(seconds // SERIES["shortest_window_seconds"], rows["sample_count"] // 3)
    rows = rows.assign(windows=windows.clip(upper=SERIES["most_windows"]))
    rows = rows[rows["windows"] >= FEWEST_WINDOWS]
    # So that each batch is one read.
    batches = rows["first_sample"] // SAMPLES_IN_A_READ
    shapes = [
        _shapes_of(run, batch, int(batch["windows"].iloc[0]))
        for _, batch in rows.groupby([batches, rows["windows"]])
    ]
    return rows.join(pd.concat(shapes) if shapes else pd.DataFrame(columns=list(SENTENCES)))


def _usual_drifts(conditions: Conditions, shapes: pd.DataFrame) -> pd.DataFrame:
    """As logarithms: `centre` and `spread` among like GPUs, missing where they are too few."""
    usual = pd.DataFrame(np.nan, shapes.index, ["centre", "spread"])
    models = conditions.gpus["gpu_model"].to_numpy()[shapes["rank"]]
    for _, peers in shapes.groupby([shapes["case"].to_numpy(), models]):
        if len(peers) >= FEWEST_PEERS:
            usual.loc[peers.index] = centre_and_spread(np.log1p(peers["drift"].to_numpy()))
    return usual


def _symptoms(facts: Facts, shapes: pd.DataFrame) -> list[Symptom]:
    """Each shape has limits of its own. Drift beyond that of like GPUs counts from `limits` on."""
    if shapes.empty:
        return []
    run, conditions, limits = facts.run, facts.conditions, facts.limits
    usual = _usual_drifts(conditions, shapes)
    # A GPU that began slow and recovered leaves no credit to its peers' start.
    beyond = np.log1p(shapes["drift"]) - usual["centre"].clip(lower=0)
    apart = beyond >= RULES["peers"]["stands_out"] * usual["spread"]
    odd = np.expm1(beyond).where(apart) - SERIES["drift_noise"]
    tests = [(shape, shapes[shape], Limits(**SERIES[shape]), False) for shape in SENTENCES]

    titles, names = text.titles(run.cases), facts.tests
    symptoms: dict[tuple[int, int], Symptom] = {}
    for level in ("fail", "warn"):
        for shape, values, own_limits, stands_out in [*tests, ("drift", odd, limits, True)]:
            for row in text.records(shapes[values >= getattr(own_limits, level)]):
                if (row["rank"], row["case"]) not in symptoms:
                    title = titles[row["case"]]
                    symptoms[row["rank"], row["case"]] = conditions.slowness(
                        row["rank"],
                        run.cases["resource"][row["case"]],
                        level,
                        SENTENCES[shape].format(case=title, speed=text.speed_share(row[shape])),
                        row[shape],
                        title,
                        stands_out,
                        [names[row["case"]]],
                    )
    return list(symptoms.values())


def check(facts: Facts) -> Iterator[Outcome]:
    shapes = _shapes(facts.run, facts.times)
    yield from _symptoms(facts, shapes)
    yield Passed(
        facts.parts_of(shapes["rank"]),
        "its own speed",
        "drift and dips under load",
        parts_in=partial(facts.parts_in, shapes),
    )
