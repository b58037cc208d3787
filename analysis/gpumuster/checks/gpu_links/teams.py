"""The teams that tried a case, and which of them are alike. src/locate/narrowing.cpp chose them
by the same likeness."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import pandas as pd

from gpumuster import text
from gpumuster.checks.gpu_links.rows import are_cards, team_rows
from gpumuster.file.results import Run
from gpumuster.file.schema import FAULTS

# Inside a node a team is made of ranks, and across nodes of nodes.
Unit = int | str


@dataclass
class Team:
    ranks: frozenset[int]
    units: frozenset[Unit]
    # The first team that its ranks were in, which was then narrowed down. None for such a one.
    whole: Team | None
    spans_nodes: bool
    # What a team of any job must share with it to be as fast.
    kind: Hashable
    # The nodes and GPUs, by which it is known in another run.
    members: frozenset[tuple[str, str]]
    # Of its best try. They are the slowest member's, and missing where GPUs were shared.
    seconds: float = math.nan
    low: float = math.nan
    path: str = ""
    # Of its first try that went wrong.
    status: str = "ok"
    message: str = ""

    @property
    def is_faulty(self) -> bool:
        return self.status in FAULTS

    @property
    def likeness(self) -> Hashable:
        """One rail may be built slower than another, so its parts are like only each other."""
        return self.kind, self.whole.ranks if self.whole and self.spans_nodes else None


def timed_cases(run: Run) -> list[int]:
    """Those whose speed is judged: each job's largest allreduce in each scope, and its largest
    copies among all of a node's GPUs at once."""
    cases = run.cases
    is_copy = (cases["scope"] == "node") & (cases["collective"] == "") & (cases["role"] != "stress")
    rows = team_rows(run, (cases["collective"] == "allreduce") | is_copy)
    rows = rows[rows["status"] == "ok"].drop_duplicates(["job", "case"])
    rows = rows.join(cases[["benchmark", "variant"]], on="case").sort_values("bytes")
    return sorted(set(rows.groupby(["job", "benchmark", "variant"])["case"].last()))


def teams_in(run: Run, case: int) -> list[Team]:
    rows = team_rows(run, pd.Series(run.cases.index == case, run.cases.index))
    names = ["node", "gpu_uuid", "gpu_model", "pci_address", "cpu_model", "nvlink_domain"]
    facts = text.records(run.ranks[names])
    teams: dict[frozenset[int], Team] = {}
    whole_of: dict[int, Team] = {}
    tries = rows.groupby(["attempt", "job", "team"]).agg(
        ranks=("rank", frozenset),
        paths=("path", frozenset),
        seconds=("median", "max"),
        low=("median_low", "max"),
        shared=("shared", "max"),
        status=("status", "first"),
        message=("message", "first"),
    )
    for tried in text.records(tries):
        ranks = tried["ranks"]
        if ranks not in teams:
            whole = whole_of.get(min(ranks))
            teams[ranks] = _team({rank: facts[rank] for rank in ranks}, whole)
            whole_of |= dict.fromkeys(ranks, whole or teams[ranks])
        team = teams[ranks]
        if tried["status"] in FAULTS and not team.is_faulty:
            team.status, team.message = tried["status"], tried["message"]
        elif tried["status"] == "ok" and not team.seconds <= tried["seconds"]:
            team.path = joined_paths(tried["paths"])
            if not tried["shared"]:
                team.seconds, team.low = tried["seconds"], tried["low"]
    _set_bridged_apart(run, list(teams.values()))
    return list(teams.values())


def _set_bridged_apart(run: Run, teams: list[Team]) -> None:
    """Cards with NVLink bridges are a standard for others only where most have them."""
    is_bridged = are_cards(run) & (run.ranks["nvlinks_up"] > 0).to_numpy()
    bridged = [team for team in teams if is_bridged[list(team.ranks)].any()]
    some, all_of = Counter(team.kind for team in bridged), Counter(team.kind for team in teams)
    for team in bridged:
        if 2 * some[team.kind] <= all_of[team.kind]:
            team.kind = team.kind, "bridged"


def joined_paths(paths: Iterable[str]) -> str:
    return " + ".join(sorted({part for path in paths for part in path.split(" + ")} - {""}))


def _team(members: dict[int, dict[str, str]], whole: Team | None) -> Team:
    nodes = frozenset(rank["node"] for rank in members.values())
    spans_nodes = len(nodes) > 1
    columns = ["gpu_model"] if spans_nodes else ["gpu_model", "pci_address", "cpu_model"]
    gpus = frozenset(tuple(rank[column] for column in columns) for rank in members.values())
    return Team(
        frozenset(members),
        nodes if spans_nodes else frozenset(members),
        whole,
        spans_nodes,
        # Nodes of one NVLink domain need no network between them.
        (
            len(nodes),
            len(members),
            gpus,
            len({rank["nvlink_domain"] for rank in members.values()}) if spans_nodes else 1,
        ),
        frozenset((rank["node"], rank["gpu_uuid"]) for rank in members.values()),
    )


def standards(teams: Iterable[tuple[Hashable, Team]], fewest: int) -> dict[Hashable, Team]:
    """For each key with that many timed teams, the one at the lower quartile of their times: the
    faster are the healthy ones."""
    like: dict[Hashable, list[Team]] = {}
    for key, team in teams:
        if team.seconds > 0:
            like.setdefault(key, []).append(team)
    return {
        key: sorted(group, key=lambda team: team.seconds)[(len(group) - 1) // 4]
        for key, group in like.items()
        if len(group) >= fewest
    }
