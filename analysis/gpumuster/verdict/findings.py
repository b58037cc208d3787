"""From all that speaks against each part to one finding for each cause."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace

from gpumuster import text
from gpumuster.checks.outcomes import FLEET, GRAVITY, MOST_NAMED, Part, Symptom
from gpumuster.machine.rules import CAUSES, RULES

ACROSS_NODES = {*RULES["between_gpus"]["causes"]["adapter"].values(), "tcp-fallback"}


@dataclass(frozen=True)
class Finding:
    verdict: str
    # Empty where no one node is at fault.
    node: str
    # Both are empty unless the finding is about one GPU.
    gpu_uuid: str
    pci_address: str
    # One sentence, which names the node and the GPU itself.
    message: str
    # How much longer than it should it took, as a share, where that is the finding.
    excess: float = math.nan
    # The name of a GPU, node, port, switch, group of nodes or path between nodes, or "fleet";
    # `kind` says which.
    component: str = ""
    kind: str = ""
    cause: str = ""
    action: str = ""
    # All the nodes and GPUs that show it.
    nodes: tuple[str, ...] = ()
    gpus: tuple[str, ...] = ()
    # As nvidia-smi numbers the GPU, where the finding is about one and that is known.
    gpu_index: float = math.nan
    # The case that showed it, if one did.
    case: str = ""
    # The name of the check that it comes from.
    check: str = ""
    # Where `verdict` is "waived": until when, and why.
    waiver: str = ""

    @property
    def advice(self) -> str:
        return str(RULES["actions"].get(self.action, ""))

    @property
    def place(self) -> str:
        """Which part of its node it is about, in few words. Empty for the node itself."""
        if self.kind != "gpu":
            return self.component if self.kind == "port" else ""
        return text.short_gpu_name(vars(self))


# Each with the symptoms behind it.
Findings = dict[Finding, list[Symptom]]


def crosses_nodes(found: Finding) -> bool:
    return (
        found.kind in ("port", "switch", "group", "path")
        or found.check.startswith("network.")
        or found.cause in ACROSS_NODES
    )


def gravest_first(symptoms: Iterable[Symptom]) -> list[Symptom]:
    return sorted(
        symptoms,
        key=lambda symptom: (
            -GRAVITY[symptom.verdict],
            CAUSES[symptom.code].precedence,
            not symptom.stands_out,
            -symptom.excess if symptom.excess > 0 else 0,
        ),
    )


def joined(symptoms: Iterable[Symptom]) -> Symptom:
    """The gravest of one part's symptoms, whose sentence gains the other causes."""
    first, *others = gravest_first(symptoms)
    said = {first.cause}
    for symptom in others:
        if symptom.cause not in said:
            said.add(symptom.cause)
            first = replace(first, sentence=f"{first.sentence}; it also {symptom.sentence}")
    return first


def grouped(symptoms: Iterable[Symptom], key: Callable[[Symptom], Hashable]) -> list[list[Symptom]]:
    groups = defaultdict(list)
    for symptom in symptoms:
        groups[key(symptom)].append(symptom)
    return list(groups.values())


def finding_of(symptoms: list[Symptom], about: Part, message: str) -> Finding:
    """With the verdict, cause and action of the first symptom."""
    first, is_gpu = symptoms[0], about.kind == "gpu"
    rule = CAUSES[first.code]
    is_of_no_node = about.kind == "fleet" and rule.spares_nodes
    nodes = set() if is_of_no_node else {symptom.part.node for symptom in symptoms} - {""}
    return Finding(
        first.verdict,
        about.node,
        about.name if is_gpu and about.name != about.pci_address else "",
        about.pci_address,
        message,
        first.excess,
        about.name,
        about.kind,
        rule.name,
        (about.kind == "fleet" and rule.fleet_action) or rule.action,
        about.members or tuple(text.in_natural_order(nodes)),
        tuple(
            dict.fromkeys(symptom.part.name for symptom in symptoms if symptom.part.kind == "gpu")
        ),
        about.index,
        first.case or first.phase,
        first.check,
    )


def findings_of(symptoms: list[Symptom], gpus: set[Part], nodes: set[str]) -> Findings:
    """What all nodes share is said once, then what a node's GPUs share, then each part's own."""
    findings, rest = _of_fleet([symptom for symptom in symptoms if symptom.flags], gpus, nodes)
    gpus_on = Counter(gpu.node for gpu in gpus)

    def unit(symptom: Symptom) -> Hashable:
        # A node can have unrelated faults. Those of a GPU lead to one action.
        is_apart = symptom.part.kind == "node" and CAUSES[symptom.code].blames_node
        return symptom.part, is_apart and symptom.cause

    of_unit = {unit(own[0]): own for own in grouped(rest, unit)}
    for alike in grouped(
        map(joined, of_unit.values()),
        lambda symptom: (symptom.part.node, symptom.part.kind, symptom.cause),
    ):
        alike = gravest_first(alike)
        first, node = alike[0], alike[0].part.node
        is_all = sum(symptom.part in gpus for symptom in alike) == len(alike) == gpus_on[node]
        if first.part.kind == "gpu" and len(alike) > 1 and (is_all or CAUSES[first.code].shared):
            found = finding_of(alike, Part.of_node(node), _of_node(alike, is_all))
            findings[found] = [symptom for one in alike for symptom in of_unit[unit(one)]]
        else:
            findings |= {
                finding_of([one], one.part, one.message): of_unit[unit(one)] for one in alike
            }
    order = sorted(
        findings,
        key=lambda found: (
            -GRAVITY[found.verdict],
            -found.excess if found.excess > 0 else -math.inf,
        ),
    )
    return {found: findings[found] for found in order}


def _of_node(symptoms: list[Symptom], is_all: bool) -> str:
    first = symptoms[0]
    names = ", ".join(
        f"{symptom.part.index:.0f}" if symptom.part.index >= 0 else symptom.part.name
        for symptom in symptoms[:MOST_NAMED]
    )
    who = f"all {len(symptoms)} GPUs" if is_all else f"{len(symptoms)} GPUs ({names})"
    if all(symptom.case for symptom in symptoms):
        return (
            f"{first.part.node}: {who} are slow; the slowest, {first.part.in_node}, "
            f"{first.sentence}"
        )
    return f"{first.part.node}: {who} have one fault; {first.part.in_node} {first.sentence}"


def _of_fleet(
    symptoms: list[Symptom], gpus: set[Part], nodes: set[str]
) -> tuple[Findings, list[Symptom]]:
    """A cause on every node, and on most GPUs, of a model. Gives the other symptoms too."""
    findings: Findings = {}
    rest = [symptom for symptom in symptoms if symptom.stands_out]
    alike = grouped(
        (symptom for symptom in symptoms if not symptom.stands_out),
        lambda symptom: (symptom.cause, symptom.part.kind, symptom.part.model),
    )
    for group in map(gravest_first, alike):
        first = group[0]
        like = [gpu for gpu in gpus if gpu.model == first.part.model]
        everywhere = {gpu.node for gpu in like} if first.part.kind == "gpu" else nodes
        parts = {symptom.part for symptom in group}
        if len(everywhere) < 2 or {part.node for part in parts} != everywhere:
            rest += group
        elif first.part.kind != "gpu":
            message = f"all {len(everywhere)} nodes have one fault; {first.message}"
            findings[finding_of(group, FLEET, message)] = group
        elif 2 * len(parts) > len(like):
            who = f"all {len(like)}" if len(parts) == len(like) else f"{len(parts)} of {len(like)}"
            message = (
                f"{who} {first.part.model}, on all their {len(everywhere)} nodes, have one fault; "
                f"{first.part} {first.sentence}"
            )
            findings[finding_of(group, FLEET, message)] = group
        else:
            rest += group
    return findings, rest
