"""What every check is given."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gpumuster.checks import timings
from gpumuster.checks.conditions import Conditions
from gpumuster.checks.cycles import Cycles
from gpumuster.checks.network.flows import Fabric
from gpumuster.checks.outcomes import Part, Symptom
from gpumuster.checks.peers import Limits
from gpumuster.checks.sources import Sources
from gpumuster.checks.work import cases_named, test_names
from gpumuster.file.results import Run
from gpumuster.machine.expected import against_hardware
from gpumuster.machine.links import Links, links_of
from gpumuster.machine.rates import cases_with
from gpumuster.machine.site import NO_SITE, Site


@dataclass(frozen=True)
class Facts:
    """A run, and the tables that several checks or views need from it."""

    run: Run
    limits: Limits
    baseline: Run | None = None
    # False where the baseline is only an earlier one of several runs.
    is_baseline_asked: bool = True
    site: Site = NO_SITE

    @cached_property
    def conditions(self) -> Conditions:
        return Conditions(self.run, self.baseline)

    @cached_property
    def sources(self) -> Sources:
        return Sources(self.run, self.conditions)

    @cached_property
    def cycles(self) -> Cycles:
        return Cycles(self.run)

    @cached_property
    def tests(self) -> list[str]:
        """The name of each case's test."""
        return test_names(self.run.cases)

    @cached_property
    def times(self) -> pd.DataFrame:
        return timings.times_to_judge(self.run, self.conditions)

    @cached_property
    def assessed(self) -> pd.DataFrame:
        """`times`, each held against its peers."""
        earlier = timings.baseline_times(self.baseline) if self.baseline else {}
        return timings.against_peers(self.run, self.conditions, self.times, self.limits, earlier)

    @cached_property
    def rates(self) -> pd.DataFrame:
        """Each rank's best rates, with the expected ones."""
        return against_hardware(self.run, self.conditions.gpus, self.times)

    @cached_property
    def links(self) -> list[Links]:
        """For each rank."""
        return links_of(self.conditions.gpus)

    @cached_property
    def fabric(self) -> Fabric:
        return Fabric(self.run)

    @cached_property
    def baseline_fabric(self) -> Fabric | None:
        fabric = Fabric(self.baseline) if self.baseline else None
        return fabric if fabric and len(fabric.flows) else None

    @cached_property
    def judged_resources(self) -> set[str]:
        """Those that the run loaded with work whose speed counts."""
        cases = cases_with(self.run, self.run.outcomes["status"] != "skipped")
        is_between_gpus = (cases["scope"] == "pair") | (
            (cases["scope"] != "") & (cases["collective"] != "")
        )
        return set(cases["resource"][cases["role"].isin(["work", "link"]) | is_between_gpus])

    def observed_in(self, benchmark: str) -> list[Symptom]:
        """The findings among what that benchmark has observed."""
        return [each for each in self.conditions.observed if each.flags and benchmark in each.tests]

    def parts_in(self, rows: pd.DataFrame, name: str) -> list[Part]:
        """The parts of those `rows` of results that are of that test or benchmark."""
        return self.parts_of(rows["rank"][cases_named(self.run.cases, name)[rows["case"]]])

    def parts_that_ran(self, name: str) -> list[Part]:
        rows = self.run.outcomes
        if not cases_named(self.run.cases, name).any():
            return []
        return self.parts_in(rows.loc[rows["status"] == "ok", ["rank", "case"]], name)

    def parts_of(self, ranks: Iterable[int]) -> list[Part]:
        """Their GPUs, or their nodes where they have none."""
        numbers = np.fromiter(ranks, int) if isinstance(ranks, set) else np.asarray(ranks, int)
        return [self.conditions.parts[rank] for rank in np.flatnonzero(np.bincount(numbers))]
