"""What has become of the work between GPUs since an earlier run."""

from __future__ import annotations

from gpumuster.checks.conditions import Conditions
from gpumuster.checks.gpu_links.results import fault_symptoms
from gpumuster.checks.gpu_links.speed import slower_than
from gpumuster.checks.outcomes import Symptom
from gpumuster.file.results import Run
from gpumuster.verdict.explained import unexplained


def changes_between_gpus(before: Run, after: Run) -> list[Symptom] | None:
    """One for each part that has got slower or has a new fault. None if the runs have no such work
    in common."""
    if not (after.outcomes["team"] >= 0).any():
        return None
    conditions = Conditions(after)
    known = {symptom.part for symptom in fault_symptoms(before, Conditions(before))}
    faults = [symptom for symptom in fault_symptoms(after, conditions) if symptom.part not in known]
    slow, held = slower_than(after, conditions, before, "the earlier run", same_parts=True)
    if not held and not faults:
        return None
    symptoms = sorted(unexplained(conditions, slow, []), key=lambda symptom: symptom.excess)
    return list({symptom.part: symptom for symptom in (*symptoms, *faults)}.values())
