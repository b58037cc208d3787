"""Each GPU over several runs, and whether a fault went with the card or stayed in the slot."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations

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


def card_or_slot(verdicts: Sequence[Verdict]) -> list[str]:
    """A sentence for each flagged card that was later moved or replaced."""
    states = []
    for result in verdicts:
        gpus = text.records(result.gpus)
        judged = [gpu for gpu in gpus if gpu["gpu_uuid"] and gpu["verdict"] != "inconclusive"]
        states.append({gpu["gpu_uuid"]: (slot(gpu), gpu["verdict"] != "pass") for gpu in judged})
    said = {}
    for earlier, later in combinations(states, 2):
        if not any(flagged for _, flagged in later.values()):
            continue
        in_slot = {place: (uuid, flagged) for uuid, (place, flagged) in later.items()}
        for uuid, (place, flagged) in earlier.items():
            new_place, still_flagged = later.get(uuid, (place, False))
            successor, successor_flagged = in_slot.get(place, (uuid, False))
            if flagged and still_flagged and new_place != place:
                said[uuid] = (
                    f"the fault followed the card: {uuid} was "
                    f"flagged in {place} and again in {new_place}"
                )
            if flagged and successor_flagged and successor != uuid:
                said[place] = (
                    f"the fault stayed with the slot: {place} was "
                    f"flagged with {uuid} and again with {successor}"
                )
    return list(said.values())
