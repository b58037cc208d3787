"""Sets aside the symptoms that the site has accepted. src/health/waivers.cpp does the same."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gpumuster import text
from gpumuster.checks.outcomes import Part, Symptom
from gpumuster.machine.site import Nodes, Site, Waiver
from gpumuster.verdict.findings import Finding, findings_of

WAIVED = "waived"


def _covers(waiver: Waiver, symptom: Symptom) -> bool:
    """One that several nodes share is waived only for them all. A switch goes by its own name."""
    if waiver.cause != symptom.cause or symptom.verdict not in ("warn", "fail"):
        return False
    part = symptom.part
    if part.node or part.kind == "switch":
        return (part.node or part.name) in waiver.nodes
    nodes = {*part.members, *(each.node for each in symptom.via)}
    return all(node in waiver.nodes for node in nodes) if nodes else waiver.nodes == Nodes()


def waiver_for(site: Site, symptom: Symptom) -> Waiver | None:
    """The one that lasts longest, even if it has ended."""
    covering = (waiver for waiver in site.waivers if _covers(waiver, symptom))
    return max(covering, key=lambda waiver: waiver.until, default=None)


def is_waived(site: Site, symptom: Symptom) -> bool:
    return (waiver := waiver_for(site, symptom)) is not None and not waiver.has_ended


@dataclass(frozen=True)
class Waiving:
    # The symptoms that count.
    counted: list[Symptom]
    by_waiver: dict[Waiver, list[Symptom]]

    @staticmethod
    def of(site: Site, symptoms: list[Symptom]) -> Waiving:
        counted, by_waiver = [], defaultdict(list)
        for symptom in symptoms:
            if waiver := waiver_for(site, symptom):
                by_waiver[waiver].append(symptom)
            if not waiver or waiver.has_ended:
                counted.append(symptom)
        return Waiving(counted, by_waiver)

    @property
    def waived(self) -> list[Symptom]:
        return [
            each for waiver, own in self.by_waiver.items() if not waiver.has_ended for each in own
        ]

    def findings(self, gpus: set[Part], nodes: set[str]) -> Iterator[Finding]:
        for waiver, own in self.by_waiver.items():
            for found in () if waiver.has_ended else findings_of(own, gpus, nodes):
                yield replace(found, verdict=WAIVED, waiver=str(waiver))

    def notes(self) -> Iterator[str]:
        for waiver, own in self.by_waiver.items():
            if waiver.has_ended:
                where = text.host_list(each.part.node or each.part.name for each in own)
                yield (
                    f"the waiver of {waiver.cause} on {where} ended on {waiver.until} "
                    f"({waiver.reason})"
                )
