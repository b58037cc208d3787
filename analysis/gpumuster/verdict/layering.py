"""Sorts merged runs into rounds. In a round no GPU runs twice, so it is judged as one fleet."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.outcomes import Part
from gpumuster.file.results import Run

Jobs = list[int]


def slots_of(run: Run) -> list[tuple[str, str]]:
    """For each rank. One without a GPU has its node's."""
    names = ["node", "gpu_uuid", "pci_address", "gpu_model", "gpu_index"]
    return [Part.of_rank(rank).slot for rank in text.records(run.ranks[names])]


def rounds_of(run: Run) -> list[Jobs]:
    """Each run is in the round after the last that had one of its GPUs or slots. A run that was
    given twice, as in its own file and a merged one, is there once."""
    if len(run.start_times) < 2:
        return [[0]]
    places: dict[int, set[Hashable]] = defaultdict(set)
    nodes: dict[int, set[str]] = defaultdict(set)
    for job, slot, uuid in zip(
        run.jobs.tolist(), slots_of(run), run.ranks["gpu_uuid"], strict=True
    ):
        places[job] |= {slot, uuid or slot}
        nodes[job].add(slot[0])
    for job, node in zip(run.nodes.get("run", ()), run.nodes["node"], strict=False):
        if job in nodes and node not in nodes[job]:
            places[job].add((node, node))
            nodes[job].add(node)

    rounds: list[Jobs] = []
    last: dict[Hashable, int] = {}
    for job in sorted(places, key=run.start_times.__getitem__):
        # A run that had a node without its GPUs had all of it.
        wholes = [node for node in nodes[job] if (node, node) in places[job]]
        met = [*places[job], *wholes, *((node, node) for node in nodes[job])]
        number = 1 + max(last.get(place, -1) for place in met)
        last |= dict.fromkeys(places[job], number)
        last |= {node: max(number, last.get(node, 0)) for node in nodes[job]}
        if number == len(rounds):
            rounds.append([])
        rounds[number].append(job)
    if len(rounds) > 1 and (twice := _given_twice(run, places)):
        rounds = [kept for jobs in rounds if (kept := [job for job in jobs if job not in twice])]
    return rounds or [[0]]


def _given_twice(run: Run, places: dict[int, set[Hashable]]) -> set[int]:
    starts = run.start_times
    if len(set(starts)) == len(starts):
        return set()
    rows = run.read("results", ["rank", "median"])
    sums = np.bincount(run.jobs[rows["rank"]], rows["median"].fillna(1), len(starts))
    firsts = {(starts[job], frozenset(places[job]), sums[job]): job for job in reversed(places)}
    return set(places) - set(firsts.values())


def with_latest_names(run: Run) -> Run:
    """A node whose GPUs all turn up under another name, which it never had, has been renamed."""
    ranks = run.ranks[run.ranks["gpu_uuid"] != ""]
    if not ranks.drop_duplicates(["gpu_uuid", "node"])["gpu_uuid"].duplicated().any():
        return run
    nodes = (
        ranks.assign(start=np.array(run.start_times)[run.jobs[ranks.index]])
        .groupby("node")
        .agg(gpus=("gpu_uuid", frozenset), first=("start", "min"), last=("start", "max"))
    )
    names: dict[str, str] = {}
    for _, same in nodes.sort_values("first").groupby("gpus", sort=False):
        earlier = same.index[same["last"] < same["first"].iloc[-1]]
        names |= dict.fromkeys(earlier, same.index[-1])
    tables = dict(run.tables)
    for name in ("ranks", "nodes", "components"):
        tables[name] = tables[name].assign(node=_renamed(tables[name]["node"], names))
    parts = tables["components"]
    parts["name"] = parts["name"].mask(parts["kind"] == "node", parts["node"])
    return Run(run.attrs, tables, run.read_samples)


def _renamed(nodes: pd.Series[str], names: dict[str, str]) -> pd.Series[str]:
    return pd.Series([names.get(node, node) for node in nodes], nodes.index, object)
