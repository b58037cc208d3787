"""Which sources of evidence were read for which part, and the outcomes that follow from that."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.conditions import Conditions
from gpumuster.checks.network.flows import listed, parts_at
from gpumuster.checks.observed import READINGS, parts_of, shares_its_log
from gpumuster.checks.outcomes import NotChecked, Outcome, Part, Passed
from gpumuster.file.earlier_releases import sources_behind
from gpumuster.file.results import Run
from gpumuster.machine.rules import RULES

AGAINST = "the limits of the health rules"
NOUNS = {"gpu": "GPU", "node": "node", "port": "port"}
COLUMNS = ["component", "source", "is_read", "why_not", "required"]


class Sources:
    def __init__(self, run: Run, conditions: Conditions) -> None:
        self._conditions = conditions
        is_shared = shares_its_log(run)
        stated = run.sources.assign(
            is_read=run.sources["time"].notna() & ~is_shared,
            why_not=run.sources["why_not"].mask(is_shared, RULES["remarks"]["shared_log"]),
        )
        tables = [rows[COLUMNS] for rows in (stated, _of_earlier_releases(run, conditions))]
        rows = pd.concat([rows for rows in tables if len(rows)] or tables[:1], ignore_index=True)
        # The counters of a port that no job uses are nobody's loss.
        is_spare = (run.components["kind"] == "port") & (run.components["used_for"] != "jobs")
        is_spare_row = is_spare.to_numpy()[rows["component"].to_numpy(int)]
        rows = rows[~is_spare_row | (rows["source"] == "port-state")]
        self._parts = parts_of(run, rows["component"], conditions.parts)
        self._ports = parts_at(run.components[(run.components["kind"] == "port") & ~is_spare])
        self._rows = dict(list(rows.groupby("source", sort=False)))

    def read_for(self, source: str) -> list[Part]:
        """With the GPUs and ports of a node for which it was read."""
        if source == READINGS:
            gpus = self._conditions.gpus
            return [self._conditions.parts[rank] for rank in gpus["rank"][gpus["was_read"]]]
        if (rows := self._rows.get(source)) is None:
            return []
        return self._with_contents(
            [self._parts[each] for each in rows["component"][rows["is_read"]].tolist()]
        )

    def outcomes(self, sources: Sequence[str], kind: str, words: str = "") -> Iterator[Outcome]:
        """Those of a check that holds these sources against the health rules."""
        for symptom in self._conditions.observed:
            if symptom.flags and not symptom.tests.isdisjoint(sources):
                yield symptom
        # Sources that the same parts lack share a line.
        lacking: dict[tuple[frozenset[Part], bool], list[str]] = defaultdict(list)
        for source in sources:
            for what, parts, is_required in self._unread(source):
                lacking[parts, is_required].append(what)
        for (parts, is_required), names in lacking.items():
            where = text.plural(len(parts), NOUNS[next(iter(parts)).kind])
            own = [part for part in self._with_contents(list(parts)) if part.kind == kind]
            yield NotChecked(f"{', '.join(names)} (on {where})", own, is_required)
        # By identity first, which is many times faster.
        read = {id(part): part for source in sources for part in self.read_for(source)}.values()
        read_parts = [part for part in read if part.kind == kind]
        yield Passed(read_parts, AGAINST, words, parts_in=self.read_for)

    def _unread(self, source: str) -> Iterator[tuple[str, frozenset[Part], bool]]:
        if (rows := self._rows.get(source)) is None or rows["is_read"].all():
            return
        rows = rows[~rows["component"].isin(rows["component"][rows["is_read"]])]
        for why, alike in rows.groupby("why_not", sort=False):
            parts = frozenset(self._parts[each] for each in alike["component"])
            ports = listed(part.name for part in parts if part.kind == "port")
            what = f"{ports}: " * bool(ports) + RULES["evidence"][source]
            yield what + f" ({why})" * bool(why), parts, bool(alike["required"].any())

    def _with_contents(self, parts: list[Part]) -> list[Part]:
        nodes = {part.node for part in parts if part.kind == "node"}
        inside = (*self._conditions.parts, *self._ports) if nodes else ()
        return parts + [part for part in inside if part.node in nodes]


def _of_earlier_releases(run: Run, conditions: Conditions) -> pd.DataFrame:
    """For the ranks of the runs that have no rows in `sources`."""
    stating = run.sources.get("run", np.zeros(len(run.sources), int))
    rows = []
    if len(ranks := conditions.gpus[~np.isin(run.jobs, stating)]):
        keys = zip(run.components["node"], run.components["name"], strict=True)
        numbers = {key: number for number, key in enumerate(keys)}
        ranks = ranks.join(run.highest_readings(["remap_failed", "new_uncorrected_ecc"]))
        for rank in text.records(ranks):
            names = {"node": rank["node"], "gpu": rank["gpu_uuid"]}
            rows += [
                (numbers[rank["node"], names[kind]], source, is_read, "", 0)
                for kind, source, is_read in sources_behind(rank)
                if (rank["node"], names[kind]) in numbers
            ]
    return pd.DataFrame(rows, columns=COLUMNS)
