"""Each GPU over several runs, and whether a fault went with the card or stayed in the slot."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.timings import is_steady
from gpumuster.file.results import Run
from gpumuster.verdict.compare import long_times
from gpumuster.verdict.inventory import slot
from gpumuster.verdict.result import Verdict


def trends(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each GPU and a column for each run: its time against its first, as a share, in the
    case that moved most. The GPUs that slowed most come first."""
    parts = []
    for number, run in enumerate(runs):
        rows = long_times(run, is_steady(run.cases))
        titles = np.array(text.titles(run.cases), dtype=object)
        parts.append(rows.assign(run=number, title=titles[rows["case"]]))
    times = pd.concat(parts, ignore_index=True)
    times["change"] = (
        times["median"] / times.groupby(["gpu_uuid", "key"])["median"].transform("first") - 1
    )
    most = times.sort_values("change", key=abs).drop_duplicates("gpu_uuid", keep="last")
    shown = times.merge(most[["gpu_uuid", "key"]])
    table = shown.pivot_table(index=["gpu_uuid", "title"], columns="run", values="change").reindex(
        columns=range(len(runs))
    )
    return table.loc[table.max(axis=1).sort_values(ascending=False).index]


def card_or_slot(verdicts: Iterable[Verdict]) -> list[str]:
    """A sentence for each flagged card that was later moved or replaced."""
    said: dict[str, str] = {}
    slot_of: dict[str, str] = {}
    card_in: dict[str, str] = {}
    for result in verdicts:
        gpus = result.gpus[
            (result.gpus["gpu_uuid"] != "") & result.gpus["verdict"].isin(["warn", "fail"])
        ]
        flagged = {gpu["gpu_uuid"]: slot(gpu) for gpu in text.records(gpus)}
        for uuid, place in flagged.items():
            if slot_of.get(uuid, place) != place:
                said[uuid] = (
                    f"the fault followed the card: {uuid} was "
                    f"flagged in {slot_of[uuid]} and again in {place}"
                )
            if card_in.get(place, uuid) != uuid:
                said[place] = (
                    f"the fault stayed with the slot: {place} was "
                    f"flagged with {card_in[place]} and again with {uuid}"
                )
        slot_of |= flagged
        card_in |= {place: uuid for uuid, place in flagged.items()}
    return list(said.values())
