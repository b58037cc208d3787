"""Names the node or GPU that is slow with every one of its partners."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.network.flows import is_ping_pong
from gpumuster.checks.observed import parts_of
from gpumuster.checks.outcomes import Outcome, Passed, Symptom
from gpumuster.checks.outliers import FEWEST_PEERS
from gpumuster.checks.peers import NOISY_LIMITS, PEERS, Limits, centre_and_spread, limits_for
from gpumuster.checks.timings import has_gpus
from gpumuster.file.results import Run
from gpumuster.machine.rates import joined, of_cases
from gpumuster.machine.rules import RULES

LINK_KEY = ["benchmark", "resource", "bytes", "kind", "model"]


def best_links(run: Run) -> pd.DataFrame:
    """For each `component` and kind of pair (`LINK_KEY`): its `best` time, that time's `low` end,
    and how many `partners` it met. A healthy component has a good round, whoever else it met.
    Ports are left to the other checks, which also locate what was timed in `streams`."""
    rows = of_cases(run, run.cases["role"] == "link")
    rows = rows[(rows["status"] == "ok") & (rows["median"] > 0)]
    rows = joined(run, rows, ["benchmark", "resource", "bytes", "shared"])
    is_own_gpu = (rows["shared"] == 0) | (rows["resource"] == "network")
    rows = rows[is_own_gpu].join(run.components[["kind", "model"]], on="component")
    rows = rows[rows["kind"] != "port"]
    rows["streams"] = (rows["resource"] == "network") & ~is_ping_pong(rows)
    # The network is the same whatever processor a node has.
    rows["model"] = rows["model"].where(rows["kind"] != "node", "")
    return rows.groupby([*LINK_KEY, "component"], as_index=False).agg(
        best=("median", "min"),
        low=("median_low", "min"),
        partners=("peer", "nunique"),
        streams=("streams", "any"),
    )


def link_text(link: dict[str, object]) -> str:
    return f"{link['resource']} {'bandwidth' if link['bytes'] else 'latency'}"


def check(facts: Facts) -> Iterator[Outcome]:
    run, baseline = facts.run, facts.baseline
    earlier = dict(list(best_links(baseline).groupby(LINK_KEY))) if baseline else {}
    for key, own in best_links(run).groupby(LINK_KEY):
        # A busy host delays small messages, however good its network.
        if own["resource"].iloc[0] == "network" and not own["bytes"].iloc[0]:
            continue
        if len(own) >= FEWEST_PEERS and not own["streams"].any():
            yield from _held_against(run, own, own, "the others'")
        if key in earlier:
            yield from _held_against(run, own, earlier[key], "the baseline's")


def _held_against(
    run: Run, own: pd.DataFrame, others: pd.DataFrame, whose: str
) -> Iterator[Outcome]:
    resource, among_peers = own["resource"].iloc[0], own is others
    limits = limits_for(resource, Limits()) if own["bytes"].iloc[0] else NOISY_LIMITS
    centre, spread = centre_and_spread(np.log(others["best"].to_numpy()))
    own = own.assign(excess=own["best"] / math.exp(centre) - 1)
    slow = own[
        (own["excess"] >= max(limits.warn, math.expm1(PEERS["stands_out"] * spread)))
        & (own["partners"] > 1)
        & ~(own["low"] < math.exp(centre) * (1 + limits.warn / 2))
    ]
    parts = parts_of(run, slow["component"])
    yield Passed(
        list(parts_of(run, own["component"]).values()),
        f"{whose} best rounds",
        among_peers=among_peers,
    )
    yield from [
        Symptom(
            parts[link["component"]],
            # A run on the CPU back end is a rehearsal, and its times fail nothing.
            "fail" if link["excess"] >= limits.fail and has_gpus(run) else "warn",
            RULES["resources"][resource]["cause"],
            f"{'its' if link['kind'] == 'node' else 'has a'} {link_text(link)} test "
            f"{'runs' if link['kind'] == 'node' else 'that runs'} at "
            f"{text.speed_share(link['excess'])} of the speed of {whose}, "
            f"with each of {link['partners']} partners",
            link["excess"],
            stands_out=among_peers,
        )
        for link in text.records(slow)
    ]
