"""Judges merged runs round by round. `verdict`, `history`, `ticket` and `report` all read this."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache

from gpumuster.checks.facts import Facts
from gpumuster.checks.peers import Limits
from gpumuster.file.errors import UnlikeBaselineError
from gpumuster.file.results import Run
from gpumuster.file.split import Splitter
from gpumuster.machine.site import NO_SITE, Site
from gpumuster.verdict.judged import judged
from gpumuster.verdict.layering import Jobs, rounds_of, with_latest_names
from gpumuster.verdict.round import Round
from gpumuster.verdict.screening import repeats_among
from gpumuster.verdict.standing import Ledger, Standing
from gpumuster.verdict.superseded import current_state


@dataclass(frozen=True)
class Step:
    round: Round
    # What stood on its nodes before it, and no longer does.
    cleared: list[Standing]
    # Whether the baseline has nothing like it.
    is_unlike: bool


class Timeline:
    """`steps` leaves out the rounds that only repeat their neighbours, and `jobs` does not."""

    def __init__(
        self, run: Run, limits: Limits, baseline: Run | None = None, site: Site = NO_SITE
    ) -> None:
        self.run, self.limits, self.ledger = with_latest_names(run), limits, Ledger()
        self.site = site
        self.steps: list[Step] = []
        rounds = rounds_of(self.run)
        self.jobs = sorted(
            (job for jobs in rounds for job in jobs), key=run.start_times.__getitem__
        )
        baseline = baseline and current_state(baseline)
        splitter = Splitter(self.run)
        is_whole = len(rounds) == 1 and len(self.jobs) == len(run.start_times)
        part = cache(lambda *jobs: self.run if is_whole else splitter.part(list(jobs)))
        repeats = repeats_among(Facts(self.run, limits, baseline), rounds)
        for jobs in (jobs for number, jobs in enumerate(rounds) if number not in repeats):
            own = part(*jobs)
            before = self.ledger.on(own)
            reference = self._reference_for(own, before)
            facts = Facts(own, limits, baseline, site=site)
            is_unlike = baseline is not None and _is_unlike(facts)
            if reference and (baseline is None or is_unlike):
                facts = Facts(own, limits, part(*reference), is_baseline_asked=False, site=site)
            self.ledger.enter(entered := Round(jobs, judged(facts), reference))
            self.steps.append(
                Step(entered, [each for each in before if not each.pending], is_unlike)
            )
        if all(step.is_unlike for step in self.steps):
            raise UnlikeBaselineError

    def _reference_for(self, run: Run, standing: list[Standing]) -> Jobs:
        """A retest is held against the runs that failed it, and a few nodes against their fleet."""
        origins = {id(each.origin): each.origin for each in standing if each.is_relative}
        if origins:
            return sorted({job for each in origins.values() for job in each.reference or each.jobs})
        nodes = run.ranks["node"].nunique()
        larger = (
            step.round for step in reversed(self.steps) if len(step.round.job_on) >= 2 * nodes
        )
        return next((each.jobs for each in larger), [])


def _is_unlike(facts: Facts) -> bool:
    steady = facts.assessed["steady"]
    return bool(steady.any() and not facts.assessed["in_baseline"][steady].any())
