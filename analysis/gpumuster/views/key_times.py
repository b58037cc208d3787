"""The init, reset, kernel, sum and dot times of each GPU."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from gpumuster.file.results import Run
from gpumuster.views.like_work import NOT_RUN, latest_times, work_titles
from gpumuster.views.roster import roster_of, rows_of_ranks


@dataclass(frozen=True)
class Measure:
    name: str
    about: str
    # What a case must have in these columns to be this measure.
    needs: dict[str, str]
    # Of several such cases that as many GPUs have run, the longest of those most like this counts.
    prefers: dict[str, str]


PLAIN_KERNEL = {"variant": "", "impl": "cuda", "dtype": "f32"}
MEASURES = [
    Measure(
        "init",
        "a new process creates its CUDA context",
        {"benchmark": "startup", "metric": "context"},
        {"variant": "alone"},
    ),
    Measure(
        "reset",
        "it resets the device",
        {"benchmark": "startup", "metric": "reset"},
        {"variant": "alone"},
    ),
    Measure(
        "kernel",
        "an empty kernel, from its launch to its end",
        {"benchmark": "launch", "metric": "total"},
        {"variant": "stream single"},
    ),
    Measure("sum", "the sum of a vector", {"benchmark": "sum", "role": "work"}, PLAIN_KERNEL),
    Measure(
        "dot", "the dot product of two vectors", {"benchmark": "dot", "role": "work"}, PLAIN_KERNEL
    ),
]


@dataclass(frozen=True)
class Column:
    """One case, so that all its times are of the same work."""

    name: str
    about: str
    # Empty if nothing ran it.
    case: str
    # By the row of `KeyTimes.gpus` that ran it: `rank`, `case`, `status` and `median`.
    times: pd.DataFrame


@dataclass(frozen=True)
class KeyTimes:
    # Rows of the roster.
    gpus: pd.DataFrame
    columns: list[Column]

    @cached_property
    def seconds(self) -> pd.DataFrame:
        return self._by_column("median").astype(float)

    @cached_property
    def states(self) -> pd.DataFrame:
        """A result's status, "shared" or NOT_RUN."""
        states = self._by_column("status").astype(object)
        return states.where(states.notna(), NOT_RUN)

    @cached_property
    def excess(self) -> pd.DataFrame:
        """How much longer than the median of its model each took, as a share."""
        return self.seconds / self.seconds.groupby(self.gpus["gpu_model"]).transform("median") - 1

    def _by_column(self, name: str) -> pd.DataFrame:
        return pd.DataFrame(
            {column.name: column.times[name].reindex(self.gpus.index) for column in self.columns}
        )


def key_times(run: Run, gpus: pd.DataFrame | None = None) -> KeyTimes:
    """Of those rows of the roster, or of all."""
    gpus = roster_of(run) if gpus is None else gpus
    candidates = [_matches(run, measure.needs).all(axis=1) for measure in MEASURES]
    rows = latest_times(run, pd.concat(candidates, axis=1).any(axis=1), rows_of_ranks(run, gpus))
    has_gpu = (run.ranks["gpu_uuid"] != "").to_numpy()[rows["rank"]]
    rows = rows[has_gpu == (run.cases["where"] == "gpu").to_numpy()[rows["case"]]]
    is_shared = (run.ranks["shared"] != 0).to_numpy()[rows["rank"]] & (rows["status"] == "ok")
    rows = rows.assign(
        status=rows["status"].mask(is_shared, "shared"), median=rows["median"].mask(is_shared)
    )
    columns = [
        column
        for measure, cases in zip(MEASURES, candidates, strict=True)
        for column in _columns(run, measure, rows[cases.to_numpy()[rows["case"]]])
    ]
    return KeyTimes(gpus, columns)


def _matches(run: Run, wanted: dict[str, str]) -> pd.DataFrame:
    return pd.DataFrame({column: run.cases[column] == value for column, value in wanted.items()})


def _columns(run: Run, measure: Measure, rows: pd.DataFrame) -> Iterator[Column]:
    """One for the case that most GPUs have run, and more for the GPUs that ran only others."""
    if rows.empty:
        yield Column(measure.name, measure.about, "", rows.set_index("gpu"))
    merits = _matches(run, measure.prefers).assign(length=run.cases["elements"])
    titles, number = work_titles(run), 0
    # Of a case that a GPU ran several times, a failure counts, or else the first.
    rows = rows.sort_values("status", key=lambda status: status == "ok", kind="stable")
    rows = rows.drop_duplicates(["work", "gpu"])
    is_sound = (run.ranks["status"] == "ok").to_numpy()
    while len(rows):
        # A GPU that failed has missed the later cases, and must not choose for the others.
        voting = rows[is_sound[rows["rank"]]]
        if voting.empty and number:
            return
        counts = (voting if len(voting) else rows)["work"].value_counts()
        ranking = counts.sort_index().to_frame("gpus").join(merits)
        work = ranking.sort_values(list(ranking.columns), ascending=False, kind="stable").index[0]
        own, number = rows[rows["work"] == work], number + 1
        name = measure.name if number == 1 else f"{measure.name}-{number}"
        yield Column(name, measure.about, titles[work], own.set_index("gpu"))
        rows = rows[~rows["gpu"].isin(own["gpu"])]
