"""A soak's results over time: each part's series through the cycles, and one cycle as a run."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.file.results import Floats, Run
from gpumuster.file.schema import FAULTS
from gpumuster.machine.rates import in_cases

# The field's words, for the benchmarks that have others.
WORDS = {
    "compute": "GEMM",
    "memory": "memory test",
    "sm": "SM test",
    "pairs": "GPU pairs",
    "nccl": "NCCL",
    "link": "network",
}


class Cycles:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._is_soak = in_cases(run, run.cases["role"] == "soak")

    def __bool__(self) -> bool:
        return bool(self._is_soak.any())

    @cached_property
    def _cycle(self) -> np.typing.NDArray[np.int64]:
        """Of each result."""
        return self.run.read("results", ["cycle"])["cycle"].to_numpy()

    @cached_property
    def times(self) -> pd.DataFrame:
        """The first attempts that give a `time`, which is infinite where a team was faulty or a
        stream carried nothing. A `series` is one `case` of one `rank` and peer through the cycles,
        and `excess` is how much longer a time is than the lower quartile of its series."""
        run, outcomes = self.run, self.run.outcomes
        is_ok = (outcomes["status"] == "ok").to_numpy()
        is_lost = (outcomes["status"].isin(FAULTS) & (outcomes["team"] >= 0)).to_numpy()
        is_skipped = (outcomes["status"] == "skipped").to_numpy()
        is_skipped = is_skipped & in_cases(run, run.cases["role_in_cycle"] == "link")
        is_lost = is_lost.copy()
        is_lost[is_skipped] = run.read("results", ["answer"], is_skipped)["answer"] == 0
        is_timed = is_ok & in_cases(run, run.cases["role_in_cycle"] != "stress")
        wanted = self._is_soak & (is_timed | is_lost)
        wanted[wanted] = run.read("results", ["attempt"], wanted)["attempt"] == 1
        rows = run.read("results", ["rank", "case", "component", "peer", "median"], wanted)
        series = rows.groupby(["case", "rank", "peer"], sort=False).ngroup().astype(np.int32)
        time = rows["median"].astype(np.float32).mask(is_lost[wanted], math.inf)
        usual = time.groupby(series).quantile(0.25, interpolation="lower").to_numpy()[series]
        return rows[["rank", "case", "component"]].assign(
            cycle=self._cycle[wanted].astype(np.int32),
            job=run.jobs[rows["rank"]].astype(np.int32),
            series=series,
            time=time,
            excess=(time / usual - 1).mask(is_lost[wanted], math.inf),
        )

    def series(self, number: int) -> pd.DataFrame:
        return self.times.take(self._places[number])

    @cached_property
    def _places(self) -> Mapping[Any, Any]:
        return self.times.groupby("series").indices

    def times_in(self, cycle_of_job: Mapping[int, int]) -> pd.DataFrame:
        return self.times[self.times["cycle"] == self.times["job"].map(cycle_of_job)]

    @cached_property
    def starts(self) -> pd.Series[float]:
        """By job and cycle, when it began on the job's clock."""
        rows = self.run.read("results", ["rank", "started"], self._is_soak)
        keys = [self.run.jobs[rows["rank"]], self._cycle[self._is_soak]]
        return rows["started"].groupby(keys).min().rename_axis(["job", "cycle"])

    @cached_property
    def counts(self) -> dict[int, int]:
        """How many cycles each job began."""
        return dict(self.starts.index.tolist()) if self else {}

    def as_run(self, cycle_of_job: Mapping[int, int]) -> Run:
        """Those cycles' results, in cases that have the roles of a run without a soak."""
        run = self.run
        chosen = np.array([cycle_of_job.get(job, -1) for job in run.jobs], np.int32)
        wanted = self._is_soak & (self._cycle == chosen[run.outcomes["rank"].to_numpy()])
        roles = run.cases["role_in_cycle"].where(run.cases["role"] == "soak", run.cases["role"])
        tables = {name: run[name] for name in run if name not in ("results", "evidence", "samples")}
        tables["results"] = run.read("results", where=wanted).reset_index(drop=True)
        tables["cases"] = run.cases.assign(role=roles)
        return Run(run.attrs, tables, run.read_samples)

    def when(self, job: int, cycles: Collection[int]) -> str:
        """As "in cycle 3 of 24, 20 min into the soak"."""
        first, count = min(cycles), self.counts[job]
        # The last one may have ended before it came to that case.
        if first == 1 and len(cycles) >= max(count - 1, min(count, 2)):
            return "throughout the soak"
        moment = self._into_the_soak(job, self.starts[job, first])
        if len(cycles) == 1:
            return f"in cycle {first} of {count}, {moment}"
        return f"in {len(cycles)} of {count} cycles, first in cycle {first}, {moment}"

    def when_seen(self, job: int, time: float) -> str:
        """As " (seen in cycle 3, 24 min into the soak)". Empty for a time outside a soak."""
        if job not in self.counts or not (cycle := int((self._starts_of(job) <= time).sum())):
            return ""
        return f" (seen in cycle {cycle}, {self._into_the_soak(job, time)})"

    def _into_the_soak(self, job: int, time: float) -> str:
        return f"{text.duration(time - self._starts_of(job).min())} into the soak"

    def _starts_of(self, job: int) -> Floats:
        return np.asarray(self.starts.loc[[job]], float)
