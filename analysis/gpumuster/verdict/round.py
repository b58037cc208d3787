"""Runs in which no GPU ran twice, and what the checks made of them."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpumuster.checks.outcomes import Part
from gpumuster.checks.soak import soaked_seconds
from gpumuster.checks.work import test_names
from gpumuster.file.results import Run
from gpumuster.machine.rates import in_cases, joined
from gpumuster.verdict.judged import Judged
from gpumuster.verdict.result import Verdict, verdict_of

# Seconds. Anything shorter heats no GPU, and counts as this long.
SHORTEST_LOAD = 1.0


@dataclass(frozen=True)
class Round:
    jobs: list[int]
    judged: Judged
    # The runs that it was held against, if it retested some of their nodes.
    reference: list[int]

    @property
    def run(self) -> Run:
        return self.judged.run

    @cached_property
    def result(self) -> Verdict:
        return verdict_of(self.judged)

    @cached_property
    def job_on(self) -> dict[str, int]:
        """For each node, its latest run."""
        run, starts = self.run, self.run.start_times
        known = [*zip(run.nodes["node"], run.nodes.get("run", ()), strict=False)]
        known = [(node, job) for node, job in known if job >= 0]
        known += zip(run.ranks["node"], run.jobs.tolist(), strict=True)
        return dict(sorted(known, key=lambda pair: starts[pair[1]]))

    def job_of(self, part: Part) -> int:
        return self.job_on.get(part.node, self.jobs[-1])

    def start_of(self, part: Part) -> str:
        return self.run.start_times[self.job_of(part)]

    @cached_property
    def _gpus(self) -> dict[Hashable, Part]:
        return {key: gpu for gpu in self.judged.gpus for key in (gpu.name, gpu.slot)}

    def present(self, part: Part) -> Part:
        """A GPU wherever it now sits, or else the one in its slot."""
        if part.kind != "gpu":
            return part
        return self._gpus.get(part.name) or self._gpus.get(part.slot, part)

    def load_on(self, part: Part, name: str) -> float:
        """The seconds for which that test or resource loaded the GPU, or else its node; or 0."""
        if name not in self._loads:
            self._loads[name] = _loads_in(self.run, name)
        return self._loads[name].get(part.name if part.kind == "gpu" else part.node, 0)

    @cached_property
    def _loads(self) -> dict[str, dict[str, float]]:
        return {}


def _loads_in(run: Run, name: str) -> dict[str, float]:
    cases = run.cases
    is_load = (cases["resource"] == name) & ~cases["role"].isin(["latency", "audit"])
    chosen = in_cases(run, is_load | (np.array(test_names(cases), object) == name))
    columns = ["rank", "case", "status", "median", "sample_count", "started", "ended"]
    rows = run.read("results", columns, chosen & (run.outcomes["status"] != "skipped"))
    rows = joined(run, rows, ["sustained", "gpu_uuid", "node"])
    # A case also lasts while a rank waits for others or for a busy host, which heats no GPU.
    under_load = (rows["median"] * rows["sample_count"]).where(rows["status"] == "ok", 0)
    seconds = (rows["ended"] - rows["started"]).clip(upper=under_load) * rows["sustained"]
    if (is_soak := (cases["role"] == "soak").to_numpy()[rows["case"]]).any():
        seconds = seconds.mask(is_soak, rows["rank"].map(soaked_seconds(run)))
    seconds = seconds.fillna(0).clip(SHORTEST_LOAD)
    return {
        str(part): longest
        for key in ("gpu_uuid", "node")
        for part, longest in seconds.groupby(rows[key]).max().items()
    }
