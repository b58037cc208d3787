"""Of merged runs that tested one node, the later counts in all that it repeated."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.file.results import Run
from gpumuster.file.schema import FAULTS
from gpumuster.machine.rates import joined

SLOT = ["node", "pci_address"]
# A rested GPU passes a short load that it would fail when hot.
LEAST_SHARE_OF_A_LOAD = 0.5
# Seconds. Anything shorter heats no GPU, and counts as this long.
SHORTEST_LOAD = 1.0


@dataclass(frozen=True)
class Current:
    run: Run
    # Ranks whose node has since been in other collectives across nodes. Their rows stay, since the
    # other members of their teams are judged by them.
    retested_in_teams: frozenset[int] = frozenset()
    notes: list[str] = field(default_factory=list)


def start_times(run: Run) -> pd.Series[str]:
    """Of each of the runs that were merged. Empty where one is not known."""
    if "runs" not in run:
        return pd.Series([str(run.attrs.get("start_time", ""))])
    return run["runs"].get("start_time", pd.Series("", run["runs"].index))


def work_done(run: Run, rows: pd.DataFrame) -> pd.DataFrame:
    """Those results with the `work` that each was: its benchmark, and for a sustained load its type
    and its `length` too. Work that `crosses` nodes is a work of its own."""
    cases = run.cases
    crosses = cases["scope"].isin(["rail", "job"]) | (
        (cases["role"] == "link") & (cases["resource"] == "network")
    )
    work = cases["benchmark"] + (" " + cases["dtype"]).where(cases["sustained"] == 1, "")
    work += np.where(crosses, " across nodes", "")
    rows = joined(run, rows, [*SLOT, "sustained", "gpu_uuid", "shared", "role"])
    # A case also lasts while a rank waits for others or for a busy host, which heats no GPU.
    under_load = (rows["median"] * rows["sample_count"]).where(rows["status"] == "ok")
    seconds = (rows["ended"] - rows["started"]).clip(upper=under_load)
    return rows.assign(
        work=work.to_numpy()[rows["case"]],
        crosses=crosses.to_numpy()[rows["case"]],
        length=(seconds * rows["sustained"]).fillna(0).clip(SHORTEST_LOAD),
    )


def current_state(run: Run) -> Current:
    if "run" not in run.ranks:
        return Current(run)
    ranks = run.ranks.assign(start=start_times(run).to_numpy()[run.ranks["run"]])
    ranks = ranks[(ranks["start"] != "") & (ranks["node"] != "")]
    ranks = ranks[ranks.groupby("node")["start"].transform("nunique") > 1]
    if ranks.empty:
        return Current(run)
    rows = work_done(run, run.results[run.results["rank"].isin(ranks.index)])
    rows = rows.assign(start=ranks["start"][rows["rank"]].to_numpy())
    rows.loc[rows["crosses"], "pci_address"] = ""
    tested = rows[(rows["status"] != "skipped") & (rows["role"] != "audit")]
    proof = tested[tested["shared"] == 0]
    successor = _successors(ranks, proof)

    is_repeated = _is_repeated(rows, proof)
    has_started = ranks.index.isin(tested["rank"][tested["status"] == "ok"])
    is_replaced = (
        ranks["gpu_uuid"]
        != run.ranks["gpu_uuid"].reindex(successor.reindex(ranks.index)).to_numpy()
    )
    # Nothing of a card that was swapped, or that never started, outlives a later run in its slot.
    void = successor.index.intersection(ranks.index[~has_started | is_replaced])
    is_over = is_repeated | (
        rows["rank"].isin(void) & ~(rows["crosses"] & (rows["status"] == "ok"))
    )
    in_team = rows["crosses"] & (rows["team"] >= 0)
    dropped = rows[is_over & ~in_team]
    standing = tested.drop(rows.index[is_over], errors="ignore")

    tables = dict(run.tables)
    links = dropped[dropped["role"] == "link"]
    partners = pd.MultiIndex.from_frame(run.results[["partner", "case"]])
    tables["results"] = run.results[
        ~run.results.index.isin(dropped.index)
        & ~partners.isin(list(zip(links["rank"], links["case"], strict=True)))
    ]
    cleared = successor.drop(
        standing["rank"][standing["status"].isin(FAULTS) & (standing["team"] < 0)], errors="ignore"
    )
    tables["ranks"] = _as_successors(run.ranks, cleared)
    rested = successor.index.difference(pd.Index(standing["rank"][standing["sustained"] == 1]))
    tables["evidence"] = run.evidence[~run.evidence["rank"].isin(rested)]
    tables["observations"] = _standing_observations(run, ranks, rested, links["rank"])
    whole_nodes = _whole_nodes(ranks, successor.index)
    tables["nodes"] = run.nodes[
        ~pd.MultiIndex.from_frame(
            run.nodes.assign(run=run.nodes.get("run", -1))[["run", "node"]]
        ).isin(whole_nodes)
    ]

    attrs = dict(run.attrs)
    if "complete" in run["runs"]:
        is_needed = ~run.ranks.index.isin(successor.index)
        attrs["complete"] = int((run["runs"]["complete"][run.ranks["run"][is_needed]] == "1").all())
    return Current(
        Run(attrs, tables, run.read_samples),
        frozenset(rows["rank"][is_over & in_team]),
        _notes(ranks, successor, standing),
    )


def _is_repeated(rows: pd.DataFrame, proof: pd.DataFrame) -> pd.Series[bool]:
    key = [*SLOT, "work"]
    later = proof.groupby([*key, "start"], as_index=False)["length"].max()
    own = rows.groupby([*key, "start"], as_index=False)["length"].max()
    pairs = own.merge(later, on=key, suffixes=("", "_later"))
    pairs = pairs[
        (pairs["start_later"] > pairs["start"])
        & (pairs["length_later"] >= LEAST_SHARE_OF_A_LOAD * pairs["length"])
    ]
    repeated = pd.MultiIndex.from_frame(pairs[[*key, "start"]])
    return pd.Series(pd.MultiIndex.from_frame(rows[[*key, "start"]]).isin(repeated), rows.index)


def _successors(ranks: pd.DataFrame, proof: pd.DataFrame) -> pd.Series[int]:
    """For each rank whose slot was tested again, the latest rank in that slot. One that found no
    GPU is succeeded by a later run that had as many GPUs on the node as its own had ranks."""
    ranks = ranks.assign(size=ranks.groupby(["run", "node"])["rank"].transform("size"))
    tested = ranks[ranks.index.isin(proof["rank"])].sort_values("start")
    in_slot = ranks.merge(
        tested.drop_duplicates(SLOT, keep="last"), on=SLOT, suffixes=("", "_later")
    )
    with_gpu = tested[tested["gpu_uuid"] != ""]
    with_gpu = with_gpu.assign(size=with_gpu.groupby(["run", "node"])["rank"].transform("size"))
    in_node = ranks[ranks["gpu_uuid"] == ""].merge(
        with_gpu.drop_duplicates("node", keep="last"), on="node", suffixes=("", "_later")
    )
    lost_on_gpu_run = in_node[
        (in_node["size_later"] >= in_node["size"]) & (in_node["status"] != "ok")
    ]
    pairs = pd.concat([in_slot, lost_on_gpu_run])
    pairs = pairs[pairs["start_later"] > pairs["start"]].drop_duplicates("rank")
    return pairs.set_index("rank")["rank_later"]


def _as_successors(ranks: pd.DataFrame, successor: pd.Series[int]) -> pd.DataFrame:
    """Rows keep their numbers, so an outdated one becomes a copy of what has taken its place."""
    sources = ranks["rank"].to_numpy().copy()
    sources[successor.index] = successor.to_numpy()
    own = ranks[["rank", "run", "run_rank", "shared"]]
    return (
        ranks.iloc[sources].reset_index(drop=True).assign(**{str(name): own[name] for name in own})
    )


def _whole_nodes(ranks: pd.DataFrame, chosen: pd.Index[int]) -> list[tuple[int, str]]:
    is_whole = ranks["rank"].isin(chosen).groupby([ranks["run"], ranks["node"]]).all()
    return list(is_whole.index[is_whole])


def _standing_observations(
    run: Run, ranks: pd.DataFrame, rested: pd.Index[int], relinked: pd.Series[int]
) -> pd.DataFrame:
    seen = run.observations
    if "run" not in seen:
        return seen
    parts = run.components.loc[seen["component"]]
    in_node = pd.MultiIndex.from_arrays([seen["run"], parts["node"]])
    of_gpu = pd.MultiIndex.from_arrays([seen["run"], parts["name"]])
    is_of_network = (parts["kind"] == "port").to_numpy() | (seen["source"] == "ucx")
    is_over = np.where(
        is_of_network,
        in_node.isin(pd.MultiIndex.from_frame(ranks.loc[relinked.unique(), ["run", "node"]])),
        of_gpu.isin(pd.MultiIndex.from_frame(ranks.loc[rested, ["run", "gpu_uuid"]]))
        | in_node.isin(_whole_nodes(ranks, rested)),
    )
    return seen[~is_over]


def _notes(ranks: pd.DataFrame, successor: pd.Series[int], standing: pd.DataFrame) -> list[str]:
    if successor.empty:
        return []
    note = (
        f"{text.host_list(ranks['node'][successor.index])} ran more than once, and the "
        "latest run counts"
    )
    if works := list(standing["work"][standing["rank"].isin(successor.index)].unique()):
        note += (
            "; an earlier one still counts for what it did not repeat, or not for as long: "
            f"{', '.join(works)}"
        )
    return [note]
