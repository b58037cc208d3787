"""The nodes that are in more dead jobs than chance explains."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from gpumuster import text
from gpumuster.verdict.postmortem.diagnosis import Diagnosis
from gpumuster.verdict.postmortem.suspects import APPLICATION

LEVEL = 0.05


@dataclass(frozen=True)
class Recurrence:
    node: str
    # Of those that the application did not end.
    dead_jobs: int
    ran_in: int
    suspect_in: int
    # That any node would come up so often, if nodes had nothing to do with it.
    chance: float


def _chances(
    draws: Sequence[Collection[str]], pool: int, usual: Counter[str], controls: int
) -> dict[str, float]:
    """Each job draws its nodes from the pool. A node that the scheduler favours, as the jobs that
    ended well show, is drawn at least as often as it was there."""
    tails = {}
    for favour in {0, *usual.values()}:
        counts = np.ones(1)
        for drawn in draws:
            share = max(len(drawn) / pool, favour / (controls + 1))
            counts = np.convolve(counts, [1 - share, share])
        tails[favour] = np.cumsum(counts[::-1])[::-1]
    times = Counter(node for drawn in draws for node in drawn)
    return {node: pool * float(tails[usual[node]][count]) for node, count in times.items()}


def recurring(jobs: Sequence[Diagnosis], fleet: Collection[str] = ()) -> list[Recurrence]:
    """The pool is the nodes of all these jobs and of the `fleet`. A small one names fewer."""
    dead = [job for job in jobs if job.has_died and job.blame != APPLICATION and job.nodes]
    if len(dead) < 2:
        return []
    pool = len({*fleet, *(node for job in jobs for node in job.nodes)})
    well = [job for job in jobs if not job.has_died and job.nodes]
    usual = Counter(node for job in well for node in job.nodes)
    present = _chances([job.nodes for job in dead], pool, usual, len(well))
    suspected = _chances([job.suspect_nodes for job in dead], pool, Counter(), 0)
    ran_in = Counter(node for job in dead for node in job.nodes)
    suspect_in = Counter(node for job in dead for node in job.suspect_nodes)
    chances = {node: min(present[node], suspected.get(node, 1)) for node in present}
    return [
        Recurrence(node, len(dead), ran_in[node], suspect_in[node], chances[node])
        for node in sorted(text.in_natural_order(chances), key=chances.__getitem__)
        if chances[node] < LEVEL
    ]
