"""The rows of work between GPUs, and what all its judgements share."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumuster import text
from gpumuster.checks.conditions import Conditions
from gpumuster.checks.outcomes import Part, Symptom
from gpumuster.checks.peers import Limits, limits_for
from gpumuster.checks.timings import case_keys
from gpumuster.file.columns import mapped
from gpumuster.file.results import Run
from gpumuster.machine.rates import in_cases, joined
from gpumuster.machine.rules import is_card

MOST_NAMED = 4
PEERS_OF_RUN, PEERS_OF_BASELINE = "others of its kind", "the baseline's"


def team_rows(run: Run, selected: pd.Series[bool]) -> pd.DataFrame:
    """The outcomes of teams in those cases, with the `job` that each is from and its case's `key`.
    A rank's own faults, and what was skipped, are not among them. Nor are a soak's, whose cycles
    are judged apart."""
    selected = selected & (run.cases["role"] != "soak")
    has_run = (run.outcomes["team"] >= 0) & (run.outcomes["status"] != "skipped")
    rows = run.read("results", where=has_run & in_cases(run, selected & (run.cases["scope"] != "")))
    keys = pd.Series(case_keys(run.cases, across_libraries=True), dtype=object)
    return joined(run, rows, ["scope", "impl", "library", "bytes", "node", "shared"]).assign(
        job=run.jobs[rows["rank"]],
        key=keys.to_numpy()[rows["case"]],
    )


def limits_on(path: str, resource: str) -> Limits:
    """What crosses the host differs as much between healthy machines as a copy to the host."""
    crosses_host = any(word in path for word in ("SHM", "host", "pcie"))
    return limits_for(
        "host-link" if crosses_host and resource == "gpu-link" else resource, Limits()
    )


def listed(names: Iterable[str]) -> str:
    all_names = text.in_natural_order(set(names))
    if len(all_names) > MOST_NAMED:
        return f"{', '.join(all_names[:MOST_NAMED])} and {len(all_names) - MOST_NAMED} more"
    return " and ".join(filter(None, (", ".join(all_names[:-1]), all_names[-1])))


def gpu_text(part: Part) -> str:
    return part.in_node


def rate_text(size: float, seconds: float) -> str:
    return f"{size / seconds / 1e9:.1f} GB/s"


def slow_text(excess: float, whose: str, path: str, usual_path: str) -> str:
    by = f", by {path} in place of {usual_path}" if path != usual_path else ""
    return f"at {text.speed_share(excess)} of the speed of {whose}{by}"


def nodes_of(conditions: Conditions, symptom: Symptom) -> set[str]:
    return {conditions.parts[rank].node for rank in symptom.ranks}


def in_test(test: str, symptoms: Iterable[Symptom]) -> list[Symptom]:
    return [replace(symptom, tests=frozenset({test})) for symptom in symptoms]


def are_cards(run: Run) -> NDArray[np.bool_]:
    """For each rank, whether its GPU is one that may or may not have NVLink bridges."""
    return mapped(run.ranks["gpu_model"].to_numpy(), is_card, bool)
