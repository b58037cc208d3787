"""What a reader should know, though it fails nothing."""

from __future__ import annotations

from dataclasses import replace

from gpumuster import text
from gpumuster.checks.conditions import Conditions
from gpumuster.checks.outcomes import FLEET, Part, Symptom
from gpumuster.machine.rules import CAUSES
from gpumuster.verdict.findings import Finding, finding_of, grouped

# A fleet has few different settings and wirings, and each is worth its own line.
BY_VALUE = ("odd-setting", "wiring")


def remarks_in(conditions: Conditions) -> list[Symptom]:
    far = [
        Symptom(conditions.parts[rank], "note", "far-binding", "")
        for rank in conditions.gpus.index[conditions.gpus["placement"] == "far"]
    ]
    return [symptom for symptom in (*conditions.symptoms, *far) if symptom.verdict == "note"]


def noted(remarks: list[Symptom], flagged: list[Symptom]) -> list[Finding]:
    """One for each cause, however many GPUs show it. What a finding names is left out."""
    named = {(symptom.part, symptom.cause) for symptom in flagged}
    failed = {symptom.part for symptom in flagged if symptom.verdict == "fail"}
    symptoms = [
        symptom
        for symptom in remarks
        if (symptom.part, "power-limit" if symptom.code == "odd-power-limit" else symptom.cause)
        not in named
        and not (
            symptom.part in failed and (_is_under_its_limit(symptom) or _is_mere_echo(symptom))
        )
    ]
    return [
        _note(alike)
        for alike in grouped(
            symptoms,
            lambda symptom: (
                symptom.code,
                symptom.cause in BY_VALUE and (symptom.part.model, symptom.sentence),
            ),
        )
    ]


def _is_under_its_limit(note: Symptom) -> bool:
    rule = CAUSES[note.code]
    return rule.warn_from > 0 or rule.fail_from > 0


def _is_mere_echo(note: Symptom) -> bool:
    """A sick GPU stops its applications, and those Xids then say nothing of their own."""
    return note.cause in ("application-xid", "harmless-xid", "xid-cleanup")


def _note(symptoms: list[Symptom]) -> Finding:
    found = finding_of(symptoms, _about(symptoms), _message(symptoms))
    return replace(found, action="none") if _is_under_its_limit(symptoms[0]) else found


def _about(symptoms: list[Symptom]) -> Part:
    if len({symptom.part for symptom in symptoms}) == 1:
        return symptoms[0].part
    nodes = {symptom.part.node for symptom in symptoms}
    return Part.of_node(nodes.pop()) if len(nodes) == 1 else FLEET


def _message(symptoms: list[Symptom]) -> str:
    first, count = symptoms[0], len({symptom.part for symptom in symptoms})
    parts = text.plural(count, "GPU" if first.part.kind == "gpu" else first.part.kind)
    if note := CAUSES[first.code].note:
        return note.format(parts=parts, first=first.part, sentence=first.sentence)
    if count == 1:
        others = dict.fromkeys(symptom.sentence.removeprefix("shows ") for symptom in symptoms)
        return "; and ".join([first.message, *list(others)[1:]])
    nodes = text.host_list(symptom.part.node for symptom in symptoms)
    return f"{first.message}; in all {parts}, on {nodes}"
