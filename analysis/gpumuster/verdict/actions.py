"""A verdict as work: what to do on which nodes, and why each is to be drained."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from gpumuster import text
from gpumuster.checks.outcomes import GRAVITY
from gpumuster.machine.rules import CAUSES
from gpumuster.verdict.findings import Finding
from gpumuster.verdict.result import Verdict


@dataclass(frozen=True)
class Task:
    verdict: str
    # Nodes as a host list, or a switch, or the fleet.
    where: str
    # Such as "GPU 3" or "mlx5_0". Empty for all of `where`.
    place: str
    advice: str
    findings: tuple[Finding, ...]


def gravity(found: Finding) -> tuple[int, int]:
    """The gravest is the least."""
    return -GRAVITY[found.verdict], CAUSES[found.cause].precedence


def by_node(findings: list[Finding]) -> list[list[Finding]]:
    """Each node's findings together, with the gravest first among them and among the nodes."""
    groups = defaultdict(list)
    # The order so far is by how slow they are.
    for found in sorted(findings, key=gravity):
        groups[found.node or (found.kind, found.component)].append(found)
    return list(groups.values())


def _where(found: Finding) -> str:
    if found.kind == "fleet":
        return "all nodes"
    return (
        f"switch {found.component}"
        if found.kind == "switch"
        else text.host_list(found.nodes) or found.component
    )


def tasks_of(result: Verdict) -> list[Task]:
    """Nodes that need just the same are one task."""
    alike = defaultdict(list)
    for own in by_node(result.findings):
        needs = tuple((found.verdict, found.place, found.action) for found in own)
        alike[needs, None if own[0].node else _where(own[0])].append(own)
    tasks = []
    for (_, where), groups in alike.items():
        where = where or text.host_list(own[0].node for own in groups)
        for same in zip(*groups, strict=True):
            tasks.append(Task(same[0].verdict, where, same[0].place, same[0].advice, same))
    return tasks


def drain_reasons(result: Verdict, strict: bool) -> dict[str, str]:
    """For each node to take out of service, in order."""
    reasons: dict[str, dict[str, None]] = defaultdict(dict)
    for found in sorted(result.flagged(strict), key=gravity):
        for node in {found.node, *found.nodes} - {""}:
            reasons[node][f"{found.place} {found.cause} ({found.action})".strip()] = None
    return {node: ", ".join(reasons[node]) for node in text.in_natural_order(reasons)}
