"""A run's streams between ports, and the best that each port has done."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from gpumuster import text
from gpumuster.checks.network.noise import is_within_noise
from gpumuster.checks.outcomes import MOST_NAMED, Part
from gpumuster.checks.peers import PEERS
from gpumuster.file.results import Run
from gpumuster.machine.rates import joined, of_cases
from gpumuster.machine.rules import RULES

LIMITS = RULES["fabric"]["limits"]
# Rails that agree in these should be equally fast. `usual_rate` is 0 where it is not known.
LIKE = ["transport", "link_layer", "usual_rate"]


def upper_quartile(values: ArrayLike) -> float:
    """Noise and faults only lower a rate, so the healthy one is near the top."""
    ordered = np.sort(np.asarray(values, dtype=float))
    return float(ordered[3 * len(ordered) // 4]) if len(ordered) else math.nan


def usual_scatter(values: ArrayLike) -> float:
    """The share by which one of many may differ from the others without standing out."""
    logs = np.log(np.asarray(values, dtype=float))
    if len(logs) < PEERS["many"]:
        return 0
    # Among the fastest, which are healthy even where most are not. On a normal curve these two
    # lie 1.12 standard deviations apart.
    lower, upper = np.quantile(logs, [0.7, 0.95])
    return math.expm1(PEERS["stands_out"] * (upper - lower) / 1.12)


def bits(rate: float) -> str:
    unit, scale = ("Gb/s", 1e9) if rate * 8 >= 1e9 else ("Mb/s", 1e6)
    return f"{text.figure(rate * 8 / scale)} {unit}"


def listed(names: Iterable[str]) -> str:
    ordered = text.in_natural_order(set(names))
    more = len(ordered) - MOST_NAMED
    return ",".join(ordered[:MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def on_rails(names: Iterable[str]) -> str:
    """MPI's rail has no name."""
    named = set(names) - {""}
    return f" on {listed(named)}" if named else ""


def group_of(nodes: Iterable[str]) -> Part:
    members = tuple(text.in_natural_order(set(nodes)))
    return Part("group", listed(members), "", members=members)


class Fabric:
    """`flows` has a row for each direction of each pair: from `source` to `sink`, its `rate` (0 if
    nothing arrived), the rate that its ends `offered`, its `round` and `lane`, and whether it was
    `across` switches under load, a `retest`, and `alone` on both its nodes.

    `ends` has the components that those name, with the `best` rate of each one's slower direction,
    its `excess` over the `healthy` rate of its `lane`, whether it is `slow`, and whether that is
    `within_noise`. A lane is a rail as one transport drove it.
    """

    def __init__(self, run: Run) -> None:
        self.run = run
        cases = run.cases
        is_bandwidth = (cases["role"] == "link") & (cases["resource"] == "network")
        rows = of_cases(run, is_bandwidth & (cases["bytes"] > 0))
        self.rows = rows[(rows["peer"] >= 0) & ~is_ping_pong(rows)]
        self.flows = _flows(run, self.rows)
        self.ends = _ends(run, self.flows)
        source, sink = (self.ends.loc[self.flows[end]] for end in ("source", "sink"))
        self.flows["lane"] = sink["lane"].to_numpy()
        self.flows["offered"] = np.fmin(source["sent"].to_numpy(), sink["received"].to_numpy())
        self.flows["between_good"] = ~(source["slow"].to_numpy() | sink["slow"].to_numpy())
        self.ends["within_noise"] = is_within_noise(self.flows, self.ends)
        self.ends["within_noise"] |= self.ends["slow"] & _share_a_host(run, self.ends)

    @cached_property
    def lanes(self) -> pd.DataFrame:
        lanes = self.ends.groupby("lane")
        return lanes[["rail", "healthy", "warn", "fail", *LIKE]].first().assign(ends=lanes.size())

    @cached_property
    def switches(self) -> NDArray[Any]:
        """For each row of `ends`, the names of its switches from the root down. A leaf that hangs
        higher than others is repeated. It has no columns where the topology is not known."""
        known = self.run.components[self.run.components["kind"] == "switch"]
        above = dict(zip(known["name"], known["plugged_into"], strict=True))
        paths = {}
        for leaf in self.ends["plugged_into"].unique():
            path: list[str] = []
            name = leaf
            while name and name not in path:
                path.insert(0, name)
                name = above.get(name, "")
            paths[leaf] = path
        if not paths or not all(paths.values()):
            return np.empty((len(self.ends), 0), dtype=object)
        depth = max(map(len, paths.values()))
        padded = {leaf: path + [leaf] * (depth - len(path)) for leaf, path in paths.items()}
        return np.array([padded[leaf] for leaf in self.ends["plugged_into"]], dtype=object)


def _share_a_host(run: Run, ends: pd.DataFrame) -> pd.Series[bool]:
    """Between "nodes" of one host MPI copies memory, as fast as its cores have time for."""
    nodes = run.ranks.loc[run.ranks["hostname"] != "", ["node", "hostname"]].drop_duplicates()
    sharing = nodes["node"][nodes.duplicated("hostname", keep=False)]
    return (ends["transport"] == "mpi") & ends["node"].isin(sharing)


def is_ping_pong(rows: pd.DataFrame) -> pd.Series[bool]:
    """As the first release timed pairs, with no retests. A stream says how much arrived."""
    return (rows["status"] == "ok") & rows["answer"].isna()


def _flows(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    carried = (rows["status"] == "ok") & (rows["median"] > 0)
    rows = joined(run, rows[carried | (rows["answer"] == 0)], ["bytes"])
    job, is_across = run.jobs[rows["rank"]], (run.cases["loads_uplinks"] == 1).to_numpy()
    flows = pd.DataFrame(
        {
            "source": rows["peer"],
            "sink": rows["component"],
            "rate": (rows["bytes"] / rows["median"]).where(rows["answer"] > 0, 0.0),
            "job": job,
            "round": job * len(run.cases) + rows["case"].astype("int64"),
            "across": is_across[rows["case"]],
            "retest": rows["attempt"] > 1,
        }
    )
    nodes = pd.factorize(run.components["node"])[0]
    source_alone, sink_alone = (
        flows["rate"].groupby([flows["round"], nodes[flows[end]]]).transform("size") == 1
        for end in ("source", "sink")
    )
    return flows.assign(alone=source_alone & sink_alone)


def _ends(run: Run, flows: pd.DataFrame) -> pd.DataFrame:
    ends = run.components.loc[np.union1d(flows["source"], flows["sink"])].assign(
        sent=flows.groupby("source")["rate"].max(),
        received=flows.groupby("sink")["rate"].max(),
        job=flows.groupby("sink")["job"].first(),
    )
    ends["best"] = np.fmin(ends["sent"], ends["received"])
    by_port = np.where(ends["transport"] == "rdma", "rdma", "tcp")
    ends["transport"] = np.where(ends["kind"] == "port", by_port, "mpi").astype(object)
    of_rail = ends.groupby([ends["job"].fillna(0), "rail"])
    for usual, column in (("usual_rate", "link_rate"), ("usual_pcie_rate", "pcie_rate")):
        ends[usual] = of_rail[column].transform(lambda rates: rates.fillna(0).mode().max())
    ends["lane"] = ends.groupby([*LIKE, "rail"]).ngroup()
    of_lane = ends[ends["best"] > 0].groupby("lane")["best"]
    ends["healthy"] = ends["lane"].map(of_lane.agg(upper_quartile))
    for level in ("warn", "fail"):
        ends[level] = [float(LIMITS[transport][level]) for transport in ends["transport"]]
    ends["excess"] = ends["healthy"] / ends["best"] - 1
    least = np.fmax(ends["warn"], ends["lane"].map(of_lane.agg(usual_scatter)))
    ends["slow"] = (ends["excess"] >= least) | (ends["best"] == 0)
    return ends


def parts_at(ends: pd.DataFrame) -> list[Part]:
    """For those rows of `Fabric.ends` or of the run's components."""
    return [
        Part("port", end["name"], end["node"], "", end["model"])
        if end["kind"] == "port"
        else Part.of_node(end["node"])
        for end in text.records(ends[["kind", "name", "node", "model"]])
    ]
