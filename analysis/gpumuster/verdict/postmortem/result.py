"""All that a postmortem says of one dead job or several."""

from __future__ import annotations

from dataclasses import dataclass

from gpumuster.verdict.postmortem.diagnosis import Diagnosis
from gpumuster.verdict.postmortem.recurrence import Recurrence
from gpumuster.verdict.postmortem.retest import CONFIRMED, Conclusion, Plan
from gpumuster.verdict.postmortem.suspects import HARDWARE, UNKNOWN
from gpumuster.verdict.result import CUT_SHORT, FINDING, OK


@dataclass(frozen=True)
class Postmortem:
    jobs: list[Diagnosis]
    recurring: list[Recurrence]
    plan: Plan | None
    conclusion: Conclusion | None

    @property
    def blame(self) -> str:
        if self.conclusion and self.conclusion.outcome == CONFIRMED:
            return HARDWARE
        blames = {job.blame for job in self.jobs if job.has_died}
        return blames.pop() if len(blames) == 1 else UNKNOWN

    @property
    def status(self) -> int:
        """A test that passes clears a suspicion, but not what the hardware itself has reported."""
        if tested := self.conclusion:
            fails = any(found.verdict == "fail" for found in tested.other_findings)
            if fails or tested.findings or any(job.blame == HARDWARE for job in self.jobs):
                return FINDING
            return CUT_SHORT if tested.not_ruled_out else OK
        if self.recurring or any(job.causes for job in self.jobs):
            return FINDING
        return CUT_SHORT if any(job.has_died for job in self.jobs) else OK
