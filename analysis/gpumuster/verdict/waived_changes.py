"""A change between two runs is no regression where a waived finding accounts for it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from gpumuster.file.results import Run
from gpumuster.machine.rules import CAUSES, RULES
from gpumuster.verdict.findings import Finding

# Stands for a fault that is no slowness.
NO_RESOURCE = ""


def _slowed_by(cause: str) -> set[str]:
    slowed = {name for name, rule in RULES["resources"].items() if rule["cause"] == cause}
    return slowed.union(*(rule.slows for rule in CAUSES.values() if rule.name == cause))


def excuses_in(run: Run, waived: Iterable[Finding]) -> dict[tuple[str, str], str]:
    """For a GPU's UUID and a resource, the waiver that accounts for its being slower."""
    gpus_on = defaultdict(list)
    for node, uuid in zip(run.ranks["node"], run.ranks["gpu_uuid"], strict=True):
        gpus_on[node].append(uuid)
    return {
        (uuid, resource): f"{found.cause} is {found.waiver}"
        for found in waived
        for uuid in filter(None, found.gpus or gpus_on[found.node])
        for resource in _slowed_by(found.cause) or [NO_RESOURCE]
    }
