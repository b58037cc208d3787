"""The key times by GPU and by node, and their spread: as data, and in words."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from gpumuster import text
from gpumuster.views.key_times import KeyTimes
from gpumuster.views.like_work import NOT_RUN
from gpumuster.views.roster import NO_RANK, place_in_node
from gpumuster.views.table import Table

Record = dict[str, Any]


def by_gpu(times: KeyTimes, most: int | None = None) -> list[Record]:
    """A time that is None has its reason in `missing`."""
    shown = _most_telling(times, times.gpus.index.to_series(), most)
    facts = times.gpus[["node", "gpu_index", "gpu_uuid", "gpu_model", "pci_address", "rank"]]
    return [
        gpu | {"missing": {name: state for name, state in states.items() if state != "ok"}}
        for gpu, states in zip(
            text.records(facts.join(times.seconds)[shown]),
            text.records(times.states[shown]),
            strict=True,
        )
    ]


def node_groups(times: KeyTimes) -> pd.Series[int]:
    """A number for each node, and another for each further model in it."""
    gpus = times.gpus
    # An untested GPU's model is not known, and it counts with the one before it.
    is_new = ~gpus["node"].duplicated() | (gpus["rank"] != NO_RANK)
    models = gpus["gpu_model"].where(is_new).ffill()
    return gpus.groupby([gpus["node"], models], sort=False).ngroup()


def by_node(times: KeyTimes, most: int | None = None) -> list[Record]:
    """The median of a node's GPUs, with the `fastest` and the `slowest` of them. `missing` counts
    those without a time by their reason."""
    groups = node_groups(times)
    shown = _most_telling(times, groups, most)
    groups, gpus, seconds = groups[shown], times.gpus[shown], times.seconds[shown]
    missing: dict[int, dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
    for name, states in times.states[shown].items():
        for group, state in zip(groups[states != "ok"], states[states != "ok"], strict=True):
            missing[group][str(name)][state] += 1
    facts = gpus.groupby(groups)[["node", "gpu_model"]].first()
    facts["gpus"] = (gpus["gpu_uuid"] != "").groupby(groups).sum()
    of_node = seconds.groupby(groups)
    return [
        node | {"fastest": fastest, "slowest": slowest, "missing": dict(missing[group])}
        for group, node, fastest, slowest in zip(
            facts.index,
            text.records(facts.join(of_node.median())),
            text.records(of_node.min()),
            text.records(of_node.max()),
            strict=True,
        )
    ]


def _most_telling(times: KeyTimes, groups: pd.Series[int], most: int | None) -> pd.Series[bool]:
    """Whether each GPU is in one of the groups that have a failure, or else the longest times."""
    places = times.excess.rank(ascending=False).min(axis=1)
    places[~times.states.isin(["ok", "shared", NOT_RUN]).all(axis=1)] = 0
    return groups.isin(places.groupby(groups).min().sort_values(kind="stable").index[:most])


def spreads(times: KeyTimes) -> Iterator[Record]:
    """For each column and model. `spread` is how much longer the slowest took than the fastest."""
    for name in times.seconds:
        for model, own in times.seconds[name].dropna().groupby(times.gpus["gpu_model"]):
            (slowest,) = text.records(times.gpus.loc[[own.idxmax()]])
            yield {
                "column": name,
                "gpu_model": model,
                "count": len(own),
                "fastest": own.min(),
                "median": own.median(),
                "slowest": own.max(),
                "spread": own.max() / own.min() - 1 if len(own) > 1 else math.nan,
                "slowest_node": slowest["node"],
                "slowest_gpu": place_in_node(slowest),
                "slowest_gpu_uuid": slowest["gpu_uuid"],
            }


def as_data(times: KeyTimes, by: str, with_rows: bool = True) -> Record:
    columns = [
        {"name": each.name, "about": each.about, "case": each.case or None}
        for each in times.columns
    ]
    data = {"by": by, "unit": "s", "columns": columns, "spread": list(spreads(times))}
    return data | ({"rows": (by_node if by == "node" else by_gpu)(times)} if with_rows else {})


def column_table(times: KeyTimes) -> Table:
    rows = [[each.name, each.about, each.case or NOT_RUN] for each in times.columns]
    return Table(["time", "what is timed", "case"], rows, "lww")


def spread_table(times: KeyTimes) -> Table:
    rows = [
        [
            each["column"],
            each["gpu_model"] or "no GPU",
            str(each["count"]),
            *(text.seconds(each[which]) for which in ("fastest", "median", "slowest")),
            share(each["spread"]),
            f"{each['slowest_node']} {each['slowest_gpu']}" if each["count"] > 1 else "",
        ]
        for each in spreads(times)
    ]
    counted = "GPUs" if (times.gpus["gpu_uuid"] != "").any() else "ranks"
    header = ["time", "model", counted, "fastest", "median", "slowest", "spread", "slowest on"]
    return Table(header, rows, "llrrrrrl")


def share(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.1%}" if value < 1 else f"{value:.0%}"


def gpu_table(times: KeyTimes, most: int | None = None) -> Table:
    names = [column.name for column in times.columns]
    rows = [
        [
            gpu["node"],
            place_in_node(gpu) if gpu["rank"] != NO_RANK else "",
            gpu["gpu_uuid"][:12],
            gpu["gpu_model"] or ("not tested" if gpu["rank"] == NO_RANK else "no GPU"),
            *(cell(gpu[name], gpu["missing"].get(name, "")) for name in names),
        ]
        for gpu in by_gpu(times, most)
    ]
    header = ["node", "GPU", "UUID", "model", *names]
    return Table(header, rows, "llll" + "r" * len(names), len(times.gpus) - len(rows))


def cell(seconds: float, why_not: str) -> str:
    return text.seconds(seconds) if why_not in ("", NOT_RUN) else why_not


def node_table(times: KeyTimes, most: int | None = None) -> Table:
    names = [column.name for column in times.columns]
    rows = [
        [
            node["node"],
            node["gpu_model"] or "-",
            str(node["gpus"]),
            *(_node_cell(node, name) for name in names),
        ]
        for node in by_node(times, most)
    ]
    left_out = node_groups(times).nunique() - len(rows)
    return Table(["node", "model", "GPUs", *names], rows, "llr" + "r" * len(names), left_out)


def _node_cell(node: Record, name: str) -> str:
    median, missing = node[name], node["missing"].get(name, {})
    if math.isnan(median):
        return ", ".join(state for state in missing if state != NOT_RUN) or "-"
    remarks = [f"{count} {state}" for state, count in missing.items()]
    if node["slowest"][name] > node["fastest"][name]:
        remarks.insert(0, f"+{share(node['slowest'][name] / median - 1)}")
    return text.seconds(median) + f" ({', '.join(remarks)})" * bool(remarks)


def legend(times: KeyTimes, by: str) -> list[str]:
    """What the cells mean, as far as this run needs it."""
    lines = [
        "Times are medians of samples. The spread is how much longer the slowest took than "
        "the fastest."
    ]
    if by == "node" and node_groups(times).duplicated().any():
        lines.append(
            "A node has the median of its GPUs, and in brackets how much longer its slowest took."
        )
    states = set(times.states.to_numpy().ravel())
    if NOT_RUN in states:
        lines.append("A dash stands for a case that was not run there.")
    if "shared" in states:
        lines.append("A GPU that several ranks shared has no time that could be compared.")
    return lines


def key_time_lines(times: KeyTimes, by: str, with_rows: bool = True) -> list[str]:
    """The spread comes last, where it stays in view below any number of rows."""
    tables = [(node_table if by == "node" else gpu_table)(times)] if with_rows else []
    tables += [column_table(times), spread_table(times)]
    lines = [line for table in tables if table.rows for line in (*table.lines(), "")]
    return [*lines, *legend(times, by if with_rows else "")]
