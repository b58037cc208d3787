"""Joins the symptoms of different checks that have one cause."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace

from gpumuster.checks.conditions import Conditions
from gpumuster.checks.gpu_links.rows import nodes_of
from gpumuster.checks.outcomes import Outcome, Passed, Symptom
from gpumuster.machine.rules import CAUSES, RULES
from gpumuster.verdict.findings import gravest_first

UNEXPLAINED = ("slow-port", "slow-network", "slow-fabric")
FLOORS = ("gpu_links.copy_rates", "gpu_links.collective_rates")
DETOURS = ("no-peer-access", "nccl-sockets")
CODES = RULES["between_gpus"]["causes"]
IN_NODE = {CODES["gpu"]["slow"], CODES["node"]["slow"]}
ON_NETWORK = CODES["adapter"]["slow"]


def without_meant_limits(
    said: Mapping[str, Iterable[Outcome]], clauses: Mapping[str, list[Outcome]]
) -> dict[str, list[Outcome]]:
    """A power limit under the default is no oddity where the site file asks for it."""
    meant = {
        part.node
        for name, own in clauses.items()
        for each in own
        if name.startswith("site.power_limit_w") and isinstance(each, Passed)
        for part in each.parts
    }

    def is_meant(each: Outcome) -> bool:
        if not isinstance(each, Symptom) or each.excess > 0:
            return False
        return each.code == "low-power-limit" and each.part.node in meant

    return {name: [each for each in own if not is_meant(each)] for name, own in said.items()}


def with_network_causes(slow: list[Symptom], seen: list[Symptom], nodes: set[str]) -> list[Symptom]:
    """What most nodes show explains only a fault of them all, and what few show only their own."""
    of_node: dict[str, list[Symptom]] = defaultdict(list)
    showing: dict[str, set[str]] = defaultdict(set)
    # One that is a finding by itself needs no slowness to be named.
    for symptom in gravest_first(
        s for s in seen if "network" in CAUSES[s.code].slows and not s.flags
    ):
        of_node[symptom.part.node].append(symptom)
        showing[symptom.code].add(symptom.part.node)

    def explained(symptom: Symptom) -> Symptom:
        is_of_all = symptom.part.kind == "fleet"
        places = sorted(of_node) if is_of_all else [symptom.part.node]
        for cause in (cause for node in places for cause in of_node.get(node, [])):
            is_of_other_port = (
                cause.part.kind == symptom.part.kind == "port"
                and cause.part.name != symptom.part.name
            )
            if (2 * len(showing[cause.code]) > len(nodes)) == is_of_all and not is_of_other_port:
                why = f"likely cause: {cause.part} {cause.sentence}"
                return replace(symptom, code=cause.code, sentence=f"{symptom.sentence}; {why}")
        return symptom

    return [explained(symptom) if symptom.code in UNEXPLAINED else symptom for symptom in slow]


def with_lost_gpus_named(symptoms: list[Symptom]) -> list[Symptom]:
    """A lost GPU that the kernel's log names takes over the symptoms of its node."""
    lost = {
        symptom.part.node: symptom.part
        for symptom in symptoms
        if symptom.part.kind == "gpu" and symptom.cause == "missing-gpu" and symptom.rank < 0
    }
    return [
        replace(symptom, part=lost[symptom.part.node], via=symptom.via or (symptom.part,))
        if symptom.part.kind == "node"
        and symptom.cause == "missing-gpu"
        and symptom.part.node in lost
        else symptom
        for symptom in symptoms
    ]


def unexplained(
    conditions: Conditions, slow: list[Symptom], others: list[Symptom]
) -> Iterator[Symptom]:
    """A slow GPU slows its teams, and a slow node, port or switch the network's. Only the nearest
    cause is given."""
    others = [symptom for symptom in others if symptom.flags]
    symptoms = [*others, *slow]
    slow_gpus = {
        symptom.part
        for symptom in symptoms
        if symptom.part.kind == "gpu" and (CAUSES[symptom.code].slows or symptom.code in IN_NODE)
    }
    slow_nodes = {symptom.part.node for symptom in symptoms if symptom.code in IN_NODE} | {
        symptom.part.node
        for symptom in others
        if symptom.part.kind == "port"
        or symptom.code == ON_NETWORK
        or "network" in CAUSES[symptom.code].slows
    }
    named_nodes = {symptom.part.node for symptom in symptoms if symptom.code == ON_NETWORK}
    has_bad_switch = any(symptom.part.kind in ("switch", "group") for symptom in others)
    paths: dict[str, list[Symptom]] = defaultdict(list)
    for symptom in slow:
        nodes = nodes_of(conditions, symptom)
        has_slow_gpu = any(conditions.parts[rank] in slow_gpus for rank in symptom.ranks)
        if symptom.part.kind == "gpu" or (symptom.code in IN_NODE and not has_slow_gpu):
            yield symptom
        elif has_slow_gpu or has_bad_switch or not nodes.isdisjoint(slow_nodes):
            continue
        elif symptom.code == ON_NETWORK:
            yield symptom
        elif nodes.isdisjoint(named_nodes):
            paths[symptom.part.name].append(symptom)
    yield from (max(alike, key=lambda symptom: symptom.excess) for alike in paths.values())


def beyond_others(
    conditions: Conditions, short: list[Symptom], others: list[Symptom]
) -> Iterator[Symptom]:
    """Of the pairs and teams that fall `short` of their links' figures, those that a fault in one
    of their parts does not account for."""
    # For each part and node, and for the switches under "", the most that it explains.
    inside: dict[Hashable, float] = defaultdict(float)
    across: dict[Hashable, float] = defaultdict(float)
    for each in others:
        rule, kind = CAUSES[each.code], each.part.kind
        excess = each.excess if each.excess > 0 else math.inf
        is_of_links = each.code in IN_NODE or "gpu-link" in rule.slows
        if not each.flags:
            continue
        if is_of_links or (kind == "gpu" and rule.slows and each.verdict == "fail"):
            inside[each.part] = max(inside[each.part], excess)
            across[each.part.node] = max(across[each.part.node], excess)
        elif each.check.startswith(("network.", "gpu_links.")) or "network" in rule.slows:
            for node in nodes_of(conditions, each) if kind == "path" else [each.part.node]:
                across[node] = max(across[node], excess)
    for symptom in short:
        nodes, known = nodes_of(conditions, symptom), 0.0
        if len(nodes) > 1:
            known = max(across.get(node, 0) for node in ("", *nodes))
        # A copy needs none of a GPU's SMs, and has been traced to its cause already.
        elif symptom.part.kind == "node" and symptom.check != FLOORS[0]:
            known = max(inside.get(conditions.parts[rank], 0) for rank in symptom.ranks)
        if not known or (1 + known) / (1 + symptom.excess) < RULES["floors"]["nvlink"]["warn"]:
            yield symptom


def with_nearest_causes(conditions: Conditions, found: list[Symptom]) -> list[Symptom]:
    short = [symptom for symptom in found if symptom.check in FLOORS and symptom.excess > 0]
    if short:
        is_short = set(map(id, short))
        found = [symptom for symptom in found if id(symptom) not in is_short]
    slow_teams = [symptom for symptom in found if symptom.check == "gpu_links.speed"]
    own = [symptom for symptom in found if not symptom.check.startswith("gpu_links.")]
    slow_teams = list(unexplained(conditions, slow_teams, own))
    # A slow node's finding says by which path it went.
    slow_nodes = {symptom.part.node for symptom in slow_teams}
    kept = [
        symptom
        for symptom in found
        if symptom.check != "gpu_links.speed"
        and not (symptom.code in DETOURS and symptom.part.node in slow_nodes)
    ] + slow_teams
    # From the nearest parts outwards, since each may explain the next.
    for kinds in (["gpu"], ["node"], ["path", "fleet"]) if short else ():
        own = [symptom for symptom in short if symptom.part.kind in kinds]
        kept += list(beyond_others(conditions, own, kept))
    nodes = {part.node for part in conditions.parts}
    return with_lost_gpus_named(with_network_causes(kept, conditions.symptoms, nodes))
