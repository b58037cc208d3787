"""Names the GPU, node or pair that a case's bad teams share and its good teams lack."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpumuster import text
from gpumuster.checks.conditions import Conditions
from gpumuster.checks.gpu_links.rows import (
    PEERS_OF_RUN,
    gpu_text,
    limits_on,
    listed,
    slow_text,
)
from gpumuster.checks.gpu_links.teams import Team, Unit, standards
from gpumuster.checks.outcomes import Part, Symptom
from gpumuster.checks.peers import PEERS
from gpumuster.machine.rules import RULES

CODES = RULES["between_gpus"]["causes"]


@dataclass(frozen=True)
class Located:
    """The smallest bad team that shows a cause, and its one unit at fault if that is known."""

    team: Team
    unit: Unit | None
    # How many bad teams hold that unit.
    count: int = 1


def locate(bad: list[Team], good: list[Team]) -> Iterator[Located]:
    """A unit is at fault if it is in no good team, and in a bad one whose other units all are.
    Of the bad teams with no such unit, those are given that hold no smaller bad team."""
    bad_in: dict[int, list[Team]] = defaultdict(list)
    cleared: dict[int, set[Unit]] = defaultdict(set)
    for team in sorted(bad, key=lambda team: len(team.units)):
        bad_in[id(team.whole or team)].append(team)
    for team in good:
        cleared[id(team.whole or team)] |= team.units
    for pool, teams in bad_in.items():
        culprits: dict[Unit, Team] = {}
        for team in teams:
            if len(team.units) > 1 and len(suspects := team.units - cleared[pool]) == 1:
                culprits.setdefault(next(iter(suspects)), team)
        for unit, team in culprits.items():
            yield Located(team, unit, sum(unit in other.units for other in teams))
        smallest: list[Team] = []
        for team in teams:
            if team.units.isdisjoint(culprits) and not any(
                other.units <= team.units for other in smallest
            ):
                smallest.append(team)
                yield Located(team, None)


def fault_symptoms(conditions: Conditions, teams: list[Team], title: str) -> list[Symptom]:
    bad = [team for team in teams if team.is_faulty]
    symptoms = []
    for found in locate(bad, [team for team in teams if not team.is_faulty]):
        team = found.team
        says = RULES["statuses"][team.status]["says"]
        # A large team that only timed out may just need longer to connect.
        is_vague = team.spans_nodes and found.unit is None and len(team.units) > 2
        verdict = "warn" if is_vague and team.status != "wrong" else "fail"
        what = f"{says} in {title} ({team.message})"
        symptoms.append(_symptom(conditions, found, verdict, "faulty", what))
    return symptoms


def excess_over(team: Team, standard: Team, resource: str) -> float:
    """How much longer it took, as a share. Missing unless that is clearly too long."""
    warn = limits_on(standard.path, resource).warn
    excess = team.seconds / standard.seconds - 1
    is_steady = standard.seconds >= PEERS["shortest_steady_seconds"]
    is_erratic = team.low < standard.seconds * (1 + warn / 2)
    return excess if excess >= warn and is_steady and not is_erratic else math.nan


def slow_symptom(
    conditions: Conditions, found: Located, standard: Team, title: str, whose: str
) -> Symptom:
    team = found.team
    limits = limits_on(standard.path, resource_of(team))
    excess = team.seconds / standard.seconds - 1
    # Between two healthy nodes lie switches, and other jobs' traffic.
    can_fail = found.unit is not None or not team.spans_nodes
    what = (
        f"ran {slow_text(excess, whose, team.path, standard.path)} in {title} "
        f"({text.seconds(team.seconds)} against {text.seconds(standard.seconds)})"
    )
    verdict = "fail" if can_fail and excess >= limits.fail else "warn"
    return _symptom(conditions, found, verdict, "slow", what, excess, title, whose == PEERS_OF_RUN)


def resource_of(team: Team) -> str:
    return "network" if team.spans_nodes else "gpu-link"


def slow_symptoms(
    conditions: Conditions, teams: list[Team], title: str
) -> tuple[list[Symptom], list[str], set[int]]:
    """Against the run's like teams. It also gives notes on rails that are slower throughout, and
    the ranks whose teams had a like."""
    usual = standards(((team.likeness, team) for team in teams), fewest=2)
    judged = [team for team in teams if team.seconds > 0 and team.likeness in usual]
    bad = [
        team for team in judged if excess_over(team, usual[team.likeness], resource_of(team)) > 0
    ]
    is_bad = set(map(id, bad))
    symptoms, notes = [], []
    for found in locate(bad, [team for team in judged if id(team) not in is_bad]):
        team, standard = found.team, usual[found.team.likeness]
        symptom = slow_symptom(conditions, found, standard, title, PEERS_OF_RUN)
        is_rail = (
            team.spans_nodes and team.whole is None and not team.units.isdisjoint(standard.units)
        )
        if is_rail and found.unit is None and (len(team.units) > 2 or team.path != standard.path):
            excess = team.seconds / standard.seconds - 1
            notes.append(
                f"the rail of {conditions.parts[min(team.ranks)]} runs "
                f"{slow_text(excess, 'the others', team.path, standard.path)} in {title}; no node "
                "stands out on it, so that may be how the machines are wired"
            )
        else:
            symptoms.append(symptom)
    return symptoms, notes, {rank for team in judged for rank in team.ranks}


def _symptom(
    conditions: Conditions,
    found: Located,
    verdict: str,
    trouble: str,
    what: str,
    excess: float = math.nan,
    case: str = "",
    stands_out: bool = False,
) -> Symptom:
    """`what` tells what the team did."""
    team, unit = found.team, found.unit
    gpus = [conditions.parts[rank] for rank in sorted(team.ranks)]
    tried = f"{text.plural(found.count, 'bad group')} of GPUs"
    ranks = team.ranks
    if isinstance(unit, int):
        part, place = conditions.parts[unit], "gpu"
        sentence = f"is the one GPU common to {tried}; the smallest {what}"
    elif isinstance(unit, str):
        part, place = Part.of_node(unit), "adapter"
        ranks = frozenset(rank for rank in ranks if conditions.parts[rank].node == unit)
        rail = f", on the rail of {gpu_text(conditions.parts[min(ranks)])}" * (len(ranks) == 1)
        sentence = (
            f"across the network{rail}, it is the one node common to {tried}; the smallest {what}"
        )
    elif team.spans_nodes:
        part, place = Part("path", listed(gpu.node for gpu in gpus), ""), "network"
        sentence = f"together {what}; no one node is known to be the cause"
    else:
        part, place = Part.of_node(gpus[0].node), "node"
        who = listed(map(gpu_text, gpus)) if team.whole else f"its {len(gpus)} GPUs"
        sentence = f"{who} together {what}"
    code = CODES[place][trouble]
    if isinstance(unit, int) and trouble == "slow":
        ranks = frozenset({unit})
        code, why = conditions.explain(unit, "gpu-link")
        sentence += f"; {why}"
    symptom = Symptom(part, verdict, code, sentence, excess, case, stands_out or unit is not None)
    return replace(symptom, ranks=ranks)
