"""How long a soak lasted, for each GPU and each benchmark, and which parts went through it."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.cycles import WORDS
from gpumuster.checks.facts import Facts
from gpumuster.checks.network.flows import parts_at
from gpumuster.checks.node import fading
from gpumuster.checks.outcomes import Outcome, Part, Passed
from gpumuster.file.results import Run
from gpumuster.file.schema import FAULTS
from gpumuster.machine.rates import in_cases

COLUMNS = ["rank", "case", "cycle", "started", "ended"]


def check(facts: Facts) -> Iterator[Outcome]:
    """verdict/cycles.py adds what the other checks find in single cycles."""
    run, rows = facts.run, _sound_rows(facts.run)
    if rows.empty:
        return
    yield from fading.symptoms(facts)
    ran = rows[["rank", "case"]].drop_duplicates()

    def parts_in(benchmark: str) -> list[Part]:
        is_its = run.cases["benchmark"] == benchmark
        parts = facts.parts_of(ran["rank"][is_its.to_numpy()[ran["case"]]])
        if parts and (run.cases["role_in_cycle"][is_its] == "link").any():
            times = facts.cycles.times
            ends = times["component"][is_its.to_numpy()[times["case"]]].unique()
            switches = run.components["name"][run.components["kind"] == "switch"]
            parts += parts_at(run.components.loc[ends])
            parts += [Part("switch", name, "") for name in switches]
        return parts

    yield Passed(
        facts.parts_of(ran["rank"]),
        "its own speed and its like's, through the soak's cycles",
        figures=[_length_text(run, rows)],
        parts_in=parts_in,
    )


def _length_text(run: Run, rows: pd.DataFrame) -> str:
    jobs = _jobs_in(rows)
    each = ", ".join(
        f"{WORDS.get(str(name), name)} {text.duration(seconds)}"
        for name, seconds in _benchmarks_in(run, rows)["seconds"].items()
    )
    return (
        f"a burn-in of {text.duration((jobs['ended'] - jobs['began']).min())} "
        f"in {text.plural(jobs['cycles'].min(), 'cycle')}"
        f"{f' or more, in {len(jobs)} jobs' * (len(jobs) > 1)}: {each}"
    )


def soaked_seconds(run: Run) -> pd.Series[float]:
    """For each rank, from the soak's start to its end, or to the last sound result of a GPU that
    failed or dropped out. 0 for a GPU that no soak has loaded."""
    rows = _sound_rows(run)
    on_gpu = rows[(run.cases["where"] == "gpu").to_numpy()[rows["case"]]]
    own = on_gpu.groupby("rank").agg(
        job=("job", "first"), last=("ended", "max"), cycle=("cycle", "max")
    )
    own = own.join(_jobs_in(rows), on="job")
    # The time may be up before the last cycle has come to a GPU's part.
    has_stayed = own["cycle"] >= own["cycles"] - 1
    has_stayed &= ~run.ranks["status"].isin(FAULTS).to_numpy()[own.index]
    seconds = own["ended"].where(has_stayed, own["last"]) - own["began"]
    ranks = pd.RangeIndex(len(run.ranks), name="rank")
    return seconds.reindex(ranks).fillna(0.0).astype(float).rename("soaked_seconds")


def soaked_benchmarks(run: Run) -> pd.DataFrame:
    """For each benchmark of the soak, in the order of a cycle: the `seconds` for which it ran, and
    in how many `cycles`. Of merged runs it is the least among those that soaked it."""
    return _benchmarks_in(run, _sound_rows(run))


def _jobs_in(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.groupby("job").agg(
        began=("started", "min"), ended=("ended", "max"), cycles=("cycle", "max")
    )


def _benchmarks_in(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    turns = rows.groupby(["job", "cycle", "case"], as_index=False).agg(
        began=("started", "min"), ended=("ended", "max")
    )
    turns["benchmark"] = run.cases["benchmark"].to_numpy()[turns["case"]]
    turns["seconds"] = turns["ended"] - turns["began"]
    of_job = (
        turns.sort_values("began")
        .groupby(["benchmark", "job"], sort=False)
        .agg(seconds=("seconds", "sum"), cycles=("cycle", "nunique"))
    )
    return of_job.groupby("benchmark", sort=False).min()


def _sound_rows(run: Run) -> pd.DataFrame:
    """The soak's results that were right, with the `job` that each is from."""
    is_ok = (run.outcomes["status"] == "ok").to_numpy()
    wanted = in_cases(run, run.cases["role"] == "soak")
    if (is_earlier := _soaked_in_one_piece(run)).any():
        of_gemm = in_cases(
            run, (run.cases["benchmark"] == "compute") & (run.cases["headline"] == 1)
        )
        wanted |= of_gemm & is_earlier[run.jobs[run.outcomes["rank"]]]
    rows = run.read("results", [*COLUMNS, "attempt"], wanted & is_ok)
    rows = rows[(rows["cycle"] > 0) | (rows["attempt"] == 1)]
    return rows[COLUMNS].assign(cycle=rows["cycle"].clip(lower=1), job=run.jobs[rows["rank"]])


def _soaked_in_one_piece(run: Run) -> np.typing.NDArray[np.bool_]:
    """For each job, whether it is a soak of a release that only made GEMM longer."""
    jobs = run["runs"].to_dict("records") if "runs" in run else [run.attrs]
    return np.array(
        [
            bool(re.search(r"(^| )--soak[ =]", str(job.get("command_line", ""))))
            and not job.get("soak_seconds")
            for job in jobs
        ]
    )
