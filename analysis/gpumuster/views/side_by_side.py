"""Some nodes, or some GPUs, of one run, in every case."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.file.results import InputError, Run
from gpumuster.machine.host_lists import names_in
from gpumuster.machine.rates import case_batches
from gpumuster.views.key_time_tables import cell, key_time_lines, share
from gpumuster.views.key_times import KeyTimes, key_times
from gpumuster.views.like_work import NOT_RUN, latest_times, work_titles, works_of
from gpumuster.views.roster import roster_of, rows_of_ranks
from gpumuster.views.table import Table

# More than these do not fit beside each other, and each case then gets only its extremes.
MOST_COLUMNS = 8


@dataclass(frozen=True)
class SideBySide:
    # "node" or "gpu".
    by: str
    # A row for each case, by its title, and a column for each name, in the order asked for.
    seconds: pd.DataFrame
    # By title and name, the status of each case that went wrong.
    failures: dict[str, dict[str, str]]
    key_times: KeyTimes

    def records(self) -> Iterator[dict[str, Any]]:
        """Of exactly two, `change` is how much longer the second took, as a share."""
        for title, times in self.seconds.iterrows():
            record: dict[str, Any] = {"case": title}
            if len(times) == 2:
                first, second = times
                change = second / first - 1 if first > 0 else math.nan
                record |= {"first": first, "second": second, "change": change}
            yield record | {"times": times.to_dict(), "failed": self.failures.get(str(title), {})}

    def table(self) -> Table:
        names = list(self.seconds.columns)
        fits = len(names) <= MOST_COLUMNS
        header = ["case", *(names if fits else ["fastest", "median", "slowest"])]
        header += {1: [], 2: ["its speed"]}.get(len(names), ["spread", "slowest on"])
        rows = []
        for title, times in self.seconds.iterrows():
            failed, known = self.failures.get(str(title), {}), times.dropna()
            if fits:
                cells = [cell(times[name], failed.get(name, NOT_RUN)) for name in names]
            else:
                cells = [text.seconds(each) for each in (known.min(), known.median(), known.max())]
            is_compared = len(known) > 1 and known.min() > 0
            if len(names) == 2:
                cells += [
                    text.speed_share(times.iloc[1] / times.iloc[0] - 1) if is_compared else "-"
                ]
            elif len(names) > 2:
                spread = known.max() / known.min() - 1 if is_compared else math.nan
                cells += [share(spread), str(known.idxmax()) if is_compared else ""]
            if not fits:
                cells += [str(len(known)), text.host_list(list(failed)[:MOST_COLUMNS])]
                cells[-1] += ", ..." * (len(failed) > MOST_COLUMNS)
            rows.append([str(title), *cells])
        header += [] if fits else ["timed", "failed on"]
        sides = ["l" if name in ("slowest on", "failed on") else "r" for name in header[1:]]
        return Table(header, rows, "".join(["l", *sides]))

    def lines(self) -> list[str]:
        if len(self.seconds.columns) <= MOST_COLUMNS:
            return self.table().lines()
        return [*self.table().lines(), "", *key_time_lines(self.key_times, self.by)]


def side_by_side(run: Run, by: str, listed: str) -> SideBySide:
    """`listed` is a host list, or UUIDs with commas between. The start of one will do, if no other
    has it. A node's time is the median of its GPUs."""
    roster = roster_of(run)
    column = "node" if by == "node" else "gpu_uuid"
    known = set(roster[column]) - {""}
    asked = _nodes_in(listed, known) if by == "node" else _gpus_in(listed, known)
    if not asked:
        raise InputError(f"--{by}s names nothing; this run has {_some(known)}")
    gpus = roster[roster[column].isin(asked)]
    names = gpus[column].map(asked)

    cases = run.cases
    chosen = (cases["headline"] == 1) & (cases["unit"] == "s")
    chosen &= (cases["where"] == "gpu") | (by == "node")
    titles, rows_of = work_titles(run), rows_of_ranks(run, gpus)
    seconds, failures = [], dict[str, dict[str, str]]()
    # Which of several runs is the latest is decided for a whole benchmark.
    batches = [chosen] if len(run.start_times) > 1 else case_batches(run, chosen)
    for batch in batches:
        same_work = chosen & pd.Series(works_of(run)).isin(cases.index[batch])
        rows = latest_times(run, same_work, rows_of)
        rows = rows.assign(name=names.reindex(rows["gpu"]).to_numpy())
        seconds.append(rows.groupby(["work", "name"])["median"].median().unstack())
        for row in text.records(rows[rows["status"] != "ok"]):
            failures.setdefault(titles[row["work"]], {})[row["name"]] = row["status"]
    table = pd.concat(seconds or [pd.DataFrame()]).reindex(columns=list(asked.values()))
    # Merged runs number the cases that only a later one has last.
    table = table.iloc[
        np.argsort(pd.factorize(cases["benchmark"])[0][list(table.index)], kind="stable")
    ]
    table = table.set_axis([titles[work] for work in table.index]).astype(float)
    return SideBySide(by, table, failures, key_times(run, gpus))


def _some(names: set[str] | list[str]) -> str:
    ordered = text.in_natural_order(names)
    return ", ".join(ordered[:8] or ["none"]) + ", ..." * (len(ordered) > 8)


def _nodes_in(listed: str, known: set[str]) -> dict[str, str]:
    plain = [name.strip() for name in listed.split(",")]
    names = plain if known.issuperset(plain) else names_in(listed)
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"'{_some(unknown)}' is not in this run, which has: {_some(known)}")
    return {name: name for name in names}


def _gpus_in(listed: str, known: set[str]) -> dict[str, str]:
    """The name that each UUID was given by."""
    uuids = {uuid.lower(): uuid for uuid in known}
    ordered, found = sorted(uuids), dict[str, str]()
    for name in filter(None, (name.strip() for name in listed.split(","))):
        starts = (name.lower(), f"gpu-{name.lower()}")
        matches = [uuids[start] for start in starts if start in uuids][:1] or [
            uuids[uuid]
            for start in starts
            for uuid in ordered[
                bisect_left(ordered, start) : bisect_left(ordered, f"{start}\uffff")
            ]
        ]
        if len(matches) != 1:
            problem = "matches several" if matches else "is not in this run, which has"
            raise InputError(f"'{name}' {problem}: {_some(matches or known)}")
        found.setdefault(matches[0], name)
    return found
