"""What a run's observations mean under today's rules. src/health/observed.cpp does the same."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.cycles import Cycles
from gpumuster.checks.outcomes import Part, Symptom
from gpumuster.checks.wiring import Wiring
from gpumuster.file.columns import kinds_of
from gpumuster.file.results import Run
from gpumuster.file.schema import FAULTS, LATER_DEFAULTS
from gpumuster.machine.architectures import default_power_limit
from gpumuster.machine.rules import CAUSES, RULES

# The source that is the table `evidence`.
READINGS = "readings"
FROM_LOG = "kernel log"


def parts_of(run: Run, numbers: pd.Series[int], of_ranks: Iterable[Part] = ()) -> dict[int, Part]:
    """For those rows of `run.components`. A caller that has the ranks' parts gives them."""
    rows = run.components.loc[numbers.unique(), ["kind", "name", "node", "pci_address", "model"]]
    if not of_ranks:
        names = ["node", "gpu_uuid", "pci_address", "gpu_model", "gpu_index"]
        gpus = run.ranks.loc[run.ranks["gpu_uuid"].isin(rows["name"]), names]
        of_ranks = map(Part.of_rank, text.records(gpus))
    of_rank = {(part.node, part.name): part for part in of_ranks}
    return {
        number: of_rank.get((row["node"], row["name"]))
        or Part(
            row["kind"],
            row["name"],
            row["node"],
            row["pci_address"] if row["kind"] == "gpu" else "",
            "" if row["kind"] == "node" else row["model"],
        )
        for number, row in zip(rows.index, text.records(rows), strict=True)
    }


def shares_its_log(run: Run) -> pd.Series[bool]:
    """For each of `run.sources`, whether it is a copy of a log that another node has read too."""
    marked = run.sources[run.sources["fingerprint"] != 0]
    readers = marked.groupby("fingerprint")["component"].transform("nunique")
    return readers.reindex(run.sources.index) > 1


def source_of(row: dict[str, Any]) -> str:
    """The source, or the benchmark, that shows it again for as long as it lasts."""
    rule = CAUSES[row["cause"]]
    if row["log_line"] or row["source"] == FROM_LOG:
        return "kernel-log"
    return rule.read_from or ("xid-events" if rule.cleared_by_reset else READINGS)


def verdict_on(row: dict[str, Any]) -> str:
    """By its numbers alone. Empty for one that does not count."""
    rule = CAUSES[row["cause"]]
    # A snapshot has 0, since it could show nothing twice.
    is_slight = 0 < row["readings"] < rule.fewest_readings or rule.allows(row)
    return "" if is_slight else rule.verdict_on(row["value"])


def _low_power_limits(run: Run) -> pd.DataFrame:
    """As observations, which the files of earlier releases and of other tools lack."""
    kinds, examples = kinds_of(run.ranks, ["gpu_model", "default_power_limit_w"])
    defaults = np.array(list(map(default_power_limit, examples)), float)[kinds]
    if not (is_low := run.ranks["power_limit_w"].to_numpy() < defaults).any():
        return pd.DataFrame()
    gpus = run.ranks.assign(name=run.ranks["gpu_uuid"], reference=defaults)[is_low]
    rows = gpus.merge(run.components[["node", "name"]].rename_axis("component").reset_index())
    return rows[["component", "reference"]].assign(
        value=rows["power_limit_w"],
        cause="low-power-limit",
        part="",
        readings=1,
        **LATER_DEFAULTS["observations"],
    )


def observed_symptoms(run: Run, baseline: Run | None = None) -> list[Symptom]:
    """The sentence of each is "shows" and its rule's phrase."""
    rows = run.observations[run.observations["cause"].isin(list(CAUSES))]
    if len(low := _low_power_limits(run)):
        rows = pd.concat([rows, low], ignore_index=True) if len(rows) else low
    if rows.empty:
        return []
    nodes = run.components["node"].to_numpy()
    sharing = nodes[run.sources["component"][shares_its_log(run)].to_numpy(int)]
    rows = rows[~((rows["source"] == FROM_LOG) & np.isin(nodes[rows["component"]], sharing))]
    rows = rows.assign(is_from_before=(rows["log_line"] != "") & rows["time"].isna())
    # Merged runs may have seen it twice.
    rows = rows.sort_values("value", kind="stable").drop_duplicates(
        ["component", "part", "cause", "detail", "is_from_before"], keep="last"
    )
    parts = parts_of(run, rows["component"])
    wiring, resets = Wiring(run, baseline), _Resets(run, rows)
    is_judged = (run.components["kind"] != "port") | (run.components["used_for"] == "jobs")
    cycles, symptoms = Cycles(run), []
    for row in text.records(rows[is_judged.to_numpy()[rows["component"]]].sort_index()):
        part, rule, source = parts[row["component"]], CAUSES[row["cause"]], source_of(row)
        if not (verdict := verdict_on(row)):
            continue
        is_under_load = source == READINGS or rule.fewest_readings > 1 or row["seconds"] > 0
        symptom = Symptom(
            part,
            verdict,
            row["cause"],
            f"shows {rule.phrase(row)}{cycles.when_seen(row.get('run', 0), row['time'])}",
            tests=frozenset({source}),
            loads=tuple(rule.slows) if is_under_load else (),
        )
        if rule.wired_like and wiring.explains(row, part):
            symptoms.append(replace(symptom, verdict="note", code="wiring"))
        else:
            symptoms.append(resets.as_it_stands(symptom, row))
    return symptoms


def unknown_causes(run: Run) -> list[str]:
    """Those of a later release, for which these rules have nothing."""
    return sorted(set(run.observations["cause"]) - set(CAUSES))


class _Resets:
    """Says whether what was logged before the run still stands."""

    def __init__(self, run: Run, rows: pd.DataFrame) -> None:
        ranks, self._sources = run.ranks, run.sources
        self._actions: dict[str, set[str]] = defaultdict(set)
        for key in ("gpu_uuid", "node"):
            for name, action in zip(ranks[key], ranks["recovery_action"], strict=True):
                self._actions[name].add(action)
        self._started = set(ranks["gpu_uuid"][~ranks["status"].isin(FAULTS)])
        self._shown = {
            (component, CAUSES[cause].read_from)
            for component, cause in zip(rows["component"], rows["cause"], strict=True)
        }

    @cached_property
    def _clear(self) -> set[tuple[int, str]]:
        """The sources that were read for a component, and show nothing."""
        read = self._sources[self._sources["time"].notna()]
        read = read[read["source"].isin({rule.shown_by for rule in CAUSES.values()})]
        return set(zip(read["component"], read["source"], strict=True)) - self._shown

    def as_it_stands(self, symptom: Symptom, row: dict[str, Any]) -> Symptom:
        rule, actions = CAUSES[symptom.code], self._actions.get(symptom.part.name)
        if rule.until_gpu_starts and symptom.part.name in self._started:
            return replace(symptom, verdict="pass")
        if not (rule.cleared_by_reset and row["is_from_before"]):
            return symptom
        if actions is None:
            # It may have been reset since, which leaves no line in the log.
            return symptom if rule.action == "reboot-node" else replace(symptom, verdict="warn")
        if actions == {"none"} or (row["component"], rule.shown_by) in self._clear:
            if rule.after_reset != "note":
                return replace(symptom, verdict=rule.after_reset)
            sentence = f"shows {CAUSES['old-xid'].phrase(row)}"
            return replace(symptom, verdict="note", code="old-xid", sentence=sentence)
        if actions == {""} and rule.action.startswith("reset-"):
            return replace(symptom, sentence=symptom.sentence + RULES["remarks"]["unknown_reset"])
        return symptom
