"""What a run's observations mean under today's rules. src/health/observed.cpp does the same."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from typing import Any

import pandas as pd

from gpumuster import text
from gpumuster.checks.outcomes import Part, Symptom
from gpumuster.file.results import Run
from gpumuster.machine.rules import CAUSES


def gpus_of(run: Run) -> pd.DataFrame:
    """`run.ranks`, with the highest temperature and the best link that each showed under load."""
    highest = run.highest_readings(["temperature_c", "pcie_width", "pcie_generation"])
    return run.ranks.join(highest).assign(was_read=run.ranks["rank"].isin(highest.index))


def parts_of(run: Run, numbers: pd.Series[int]) -> dict[int, Part]:
    """For those rows of `run.components`."""
    rows = run.components.loc[numbers.unique()]
    gpus = run.ranks[run.ranks["gpu_uuid"].isin(rows["name"])]
    of_rank = {(gpu["node"], gpu["gpu_uuid"]): Part.of_rank(gpu) for gpu in text.records(gpus)}
    return {
        number: of_rank.get((row["node"], row["name"]))
        or Part(
            row["kind"],
            row["name"],
            row["node"],
            row["pci_address"],
            "" if row["kind"] == "node" else row["model"],
        )
        for number, row in zip(rows.index, text.records(rows), strict=True)
    }


def observed_symptoms(run: Run, baseline: Run | None = None) -> list[Symptom]:
    """The sentence of each is "shows" and its rule's phrase."""
    rows = run.observations[run.observations["cause"].isin(list(CAUSES))]
    rows = rows.assign(is_from_before=(rows["log_line"] != "") & rows["time"].isna())
    # Merged runs may have seen it twice.
    rows = rows.sort_values("value", kind="stable").drop_duplicates(
        ["component", "part", "cause", "detail", "is_from_before"], keep="last"
    )
    parts = parts_of(run, rows["component"])
    wiring = _Wiring(run, baseline)
    is_clear = _asks_for_nothing(run)
    is_judged = (run.components["kind"] != "port") | (run.components["used_for"] == "jobs")
    symptoms = []
    for row in text.records(rows[is_judged.to_numpy()[rows["component"]]].sort_index()):
        code, part = row["cause"], parts[row["component"]]
        rule = CAUSES[code]
        if row["readings"] < rule.fewest_readings or rule.allows(row):
            continue
        verdict = rule.verdict_on(row["value"])
        if rule.cleared_by_reset and row["is_from_before"]:
            if is_clear.get(part.name):
                verdict, code, rule = "note", "old-xid", CAUSES["old-xid"]
            elif part.name not in is_clear and rule.action != "reboot-node":
                # It may have been reset since, which leaves no line in the log.
                verdict = "warn"
        if rule.wired_like and wiring.explains(row, part):
            verdict, code = "note", "wiring"
        symptoms.append(Symptom(part, verdict, code, f"shows {rule.phrase(row)}"))
    return symptoms


def _asks_for_nothing(run: Run) -> dict[Hashable, bool]:
    """For each GPU and node of the job, whether the driver said that it needs no reset."""
    is_clear = run.ranks["recovery_action"] == "none"
    return {
        name: bool(clear)
        for key in ("gpu_uuid", "node")
        for name, clear in is_clear.groupby(run.ranks[key]).all().items()
    }


def unknown_causes(run: Run) -> list[str]:
    """Those of a later release, for which these rules have nothing."""
    return sorted(set(run.observations["cause"]) - set(CAUSES))


class _Wiring:
    """Tells a link that is built narrow from one that has trained low."""

    def __init__(self, run: Run, baseline: Run | None) -> None:
        self.gpus = run.ranks.drop_duplicates("gpu_uuid").set_index("gpu_uuid")
        self.read: Counter[str] = Counter()
        self.alike: Counter[tuple[str, str, float]] = Counter()
        for each in filter(None, (run, baseline)):
            read = each.ranks[gpus_of(each)["was_read"]]
            self.read.update(read.drop_duplicates(["node", "gpu_uuid"])["gpu_model"])
            seen = each.observations.drop_duplicates(["component", "cause"])
            models = each.components["model"].to_numpy()[seen["component"]]
            self.alike.update(zip(models, seen["cause"], seen["value"], strict=True))

    def explains(self, row: dict[str, Any], gpu: Part) -> bool:
        column, read = CAUSES[row["cause"]].wired_like, self.read[gpu.model]
        alike = self.alike[gpu.model, row["cause"], row["value"]]
        if column == "peers":
            return 2 * alike > read
        slot, all_alike = self.gpus[column][gpu.name], alike == read
        # A lone GPU has only its slot to be held against.
        return bool(row["value"] == slot or (all_alike and (read > 1 or not slot > row["value"])))
