"""What the observations and the settings say about why a GPU is slow."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import pandas as pd

from gpumuster import text
from gpumuster.checks.hosts import host_symptoms
from gpumuster.checks.observed import observed_symptoms
from gpumuster.checks.outcomes import Part, Symptom
from gpumuster.checks.settings import odd_models, odd_settings
from gpumuster.checks.wiring import gpus_of
from gpumuster.file.results import Run
from gpumuster.machine.rules import CAUSES, RULES


class Conditions:
    """All that is known of a run's GPUs apart from their times."""

    def __init__(self, run: Run, baseline: Run | None = None) -> None:
        self.gpus = gpus_of(run)
        self.parts = [
            Part.of_rank(rank)
            for rank in text.records(
                run.ranks[["node", "gpu_uuid", "pci_address", "gpu_model", "gpu_index"]]
            )
        ]
        self.observed = observed_symptoms(run, baseline)
        self.of_hosts = host_symptoms(run, baseline)
        self.symptoms = [
            *self.observed,
            *odd_settings(run, baseline),
            *odd_models(run),
            *self.of_hosts,
        ]
        self._of_part: dict[Part, list[Symptom]] = defaultdict(list)
        for symptom in sorted(
            [*self.symptoms, *self._differences(baseline)],
            key=lambda symptom: CAUSES[symptom.code].precedence,
        ):
            self._of_part[symptom.part].append(symptom)

    def of_rank(self, rank: int) -> list[Symptom]:
        return self._of_part.get(self.parts[rank], [])

    def ran_hot(self) -> list[int]:
        """The ranks that a rest would speed up, whatever their health."""
        return [
            rank
            for rank in range(len(self.parts))
            if any(CAUSES[symptom.code].passes_with_rest for symptom in self.of_rank(rank))
        ]

    def explain(self, rank: int, resource: str) -> tuple[str, str]:
        """The code of the likeliest cause of slow work on that resource, and all in words."""
        seen = self.of_rank(rank)
        likely: dict[str, Symptom] = {}
        for symptom in seen:
            if resource in CAUSES[symptom.code].slows:
                likely.setdefault(symptom.cause, symptom)
        code = next(
            (symptom.code for symptom in likely.values()), RULES["resources"][resource]["cause"]
        )
        odd = [
            symptom
            for symptom in seen
            if symptom.cause == "odd-setting"
            and not ("power-limit" in likely and symptom.code == "odd-power-limit")
        ]
        phrases = [symptom.sentence.removeprefix("shows ") for symptom in (*likely.values(), *odd)]
        return code, f"likely cause: {', and '.join(phrases)}" if phrases else "no cause is known"

    def slowness(
        self,
        rank: int,
        resource: str,
        verdict: str,
        what: str,
        excess: float = math.nan,
        case: str = "",
        stands_out: bool = False,
        tests: Iterable[str] = (),
    ) -> Symptom:
        code, why = self.explain(rank, resource)
        part, sentence = self.parts[rank], f"{what}; {why}"
        symptom = Symptom(part, verdict, code, sentence, excess, case, stands_out, rank)
        symptom = replace(symptom, tests=frozenset(tests))
        if CAUSES[code].blames_node:
            sentence = f"the host's path to {part.in_node} {sentence}"
            node = Part.of_node(part.node)
            return replace(symptom, part=node, sentence=sentence, rank=-1, via=(part,))
        return (
            replace(symptom, sentence=f"rank {rank} {sentence}") if part.kind == "node" else symptom
        )

    def _differences(self, baseline: Run | None) -> list[Symptom]:
        """What is no fault by itself, but would explain a slow GPU."""
        fleet = pd.concat([self.gpus, gpus_of(baseline)]) if baseline else self.gpus
        usual = fleet.groupby("gpu_model")[["power_limit_w", "temperature_c"]].median()
        usual = usual.reindex(self.gpus["gpu_model"]).set_index(self.gpus.index)
        over = self.gpus[usual.columns] - usual
        hot_from = CAUSES["thermal-cap"].fail_from
        differences = {
            "power-limit": ("power_limit_w", over["power_limit_w"] < 0),
            "hotter": (
                "temperature_c",
                over["temperature_c"] >= RULES["peers"]["hotter_by_degrees"],
            ),
            "hot": ("temperature_c", self.gpus["temperature_c"] >= hot_from),
        }
        return [
            Symptom(
                self.parts[rank],
                "pass",
                code,
                "shows "
                + CAUSES[code].phrase(
                    {"value": self.gpus[column][rank], "reference": usual[column][rank]}
                ),
            )
            for code, (column, is_odd) in differences.items()
            for rank in self.gpus.index[is_odd]
        ]


def resource_behind(cases: pd.DataFrame) -> pd.Series[str]:
    """What a slow time speaks of. A latency on the host's clock is the host's, or its link's."""
    is_own = (cases["role"] != "latency") | (cases["resource"] == "host-link")
    return cases["resource"].where(is_own & cases["resource"].isin(RULES["resources"]), "host")
