"""Holds each copy between two GPUs against its like, and names what the bad ones share."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.conditions import Conditions
from gpumuster.checks.gpu_links.rows import (
    PEERS_OF_RUN,
    are_cards,
    gpu_text,
    limits_on,
    rate_text,
    slow_text,
    team_rows,
)
from gpumuster.checks.outcomes import Part, Symptom
from gpumuster.checks.peers import PEERS
from gpumuster.file.columns import mapped
from gpumuster.file.results import Run
from gpumuster.file.schema import FAULTS
from gpumuster.machine.links import is_nvlink_board
from gpumuster.machine.rules import CAUSES, RULES

RULE = RULES["between_gpus"]
NAME = "pairs"
NVLINK = "nvlink"
# These do not say how far the data went.
VAGUE_PATHS = ["", "peer-to-peer", "host"]
# What two pairs must share, besides their path, to be as fast.
KIND = ["key", "models", "host", "gpus"]
# The same two GPUs of another node.
POSITION = [*KIND, "addresses"]

Pair = tuple[int, int]


def pair_rows(run: Run) -> pd.DataFrame:
    """A row for each sender (`rank`), receiver (`partner`) and way of copying."""
    rows = team_rows(run, run.cases["scope"] == "pair")

    def of_both(column: str) -> pd.Series[str]:
        values = run.ranks[column].to_numpy(dtype=object)
        return pd.Series(values[rows["rank"]] + " " + values[rows["partner"]], rows.index, object)

    gpus = run.ranks.groupby([run.jobs, "node"])["rank"].transform("size")
    # Another tool does not say which way a copy went, but such a board has only one.
    has_one_way = mapped(run.ranks["gpu_model"].to_numpy(), is_nvlink_board, bool)
    has_one_way &= (run.ranks["tool"] != "").to_numpy()
    return rows.assign(
        path=rows["path"].mask(has_one_way[rows["rank"]], NVLINK),
        models=of_both("gpu_model"),
        addresses=of_both("pci_address"),
        uuids=of_both("gpu_uuid"),
        host=run.ranks["cpu_model"].to_numpy()[rows["rank"]],
        gpus=gpus.to_numpy()[rows["rank"]],
        is_card=are_cards(run)[rows["rank"]],
    )


def timed(pairs: pd.DataFrame) -> pd.DataFrame:
    return pairs[(pairs["status"] == "ok") & (pairs["shared"] == 0) & (pairs["median"] > 0)]


def comparable(run: Run) -> pd.DataFrame:
    """Without the few copies of `check`, which are only held against the links' own figures."""
    rows = timed(pair_rows(run))
    return rows[~rows["case"].isin(run.cases.index[run.cases["rated"] == 1])]


def _quantile(rows: pd.DataFrame, by: list[str], share: float) -> pd.Series[float]:
    return rows.groupby(by)["median"].quantile(share, interpolation="lower")


def _looked_up(rows: pd.DataFrame, values: pd.Series[Any], by: list[str]) -> pd.Series[Any]:
    return rows[by].join(values.rename("found"), on=by)["found"]


def _lacks_nvlink(pairs: pd.DataFrame) -> pd.Series[bool]:
    """The pairs of a GPU with no NVLink, where three or more others all have it to each other."""
    linked = pairs["path"] == NVLINK
    node = [pairs["job"], pairs["node"], pairs["key"]]
    others = pairs["gpus"] - 1
    has_any = linked.groupby([*node, pairs["rank"]]).transform("any")
    return (
        ~linked
        & (others >= 3)
        & (linked.groupby(node).transform("sum") == others * (others - 1))
        & ((~has_any).groupby(node).transform("sum") == others)
    )


def against(pairs: pd.DataFrame, standard: pd.DataFrame) -> pd.DataFrame:
    """`pairs` with the `usual_path` and `usual` time that the pairs of `standard` give each, the
    `spread` of that time, and whether other nodes show how its position is wired (`is_placed`)."""
    by_path = standard.groupby([*POSITION, "path"], as_index=False).agg(
        size=("median", "size"), fastest=("median", "min"), is_card=("is_card", "first")
    )
    # The most common path, and of two as common the faster. A card's bridge needs a majority.
    by_path["size"] -= 0.5 * (by_path["is_card"] & (by_path["path"] == NVLINK))
    paths = by_path.sort_values(["size", "fastest"], ascending=[False, True]).groupby(POSITION)
    is_placed = _looked_up(pairs, paths["size"].sum(), POSITION) > (standard is pairs)
    own_path = pairs["path"].mask(_lacks_nvlink(pairs), NVLINK)
    usual_path = _looked_up(pairs, paths["path"].first(), POSITION).where(is_placed, own_path)

    wanted = pairs.assign(path=usual_path)
    like, fastest = (
        _looked_up(wanted, _quantile(standard, [*KIND, "path"], share), [*KIND, "path"])
        for share in (0.25, 0.05)
    )
    placed = _looked_up(wanted, _quantile(standard, [*POSITION, "path"], 0.25), [*POSITION, "path"])
    # What is as slow on the other nodes is how they are built.
    usual = np.fmax(like.mask(usual_path.isin(VAGUE_PATHS)), placed.where(is_placed))
    # In a normal distribution these two quantiles lie about one standard deviation apart.
    spread = (like / fastest - 1).fillna(0)
    return pairs.assign(usual_path=usual_path, usual=usual, spread=spread, is_placed=is_placed)


def shared_by(bad: set[Pair], tried: set[Pair]) -> set[int]:
    """The GPUs that are bad with each of several partners, as senders or as receivers."""
    culprits = set()
    for end in (0, 1):
        counts = Counter(pair[end] for pair in tried)
        culprits |= {
            gpu
            for gpu, count in Counter(pair[end] for pair in bad).items()
            if count == counts[gpu] > 1
        }
    # A GPU may be bad with all its partners only because each of those is bad with all of its own.
    both_ways = {gpu for gpu in culprits if all(pair in bad for pair in tried if gpu in pair)}
    return set() if bad == tried else both_ways or culprits


def pairs_in(rows: pd.DataFrame) -> set[Pair]:
    return set(zip(rows["rank"], rows["partner"], strict=True))


def involves(rows: pd.DataFrame, gpus: set[int]) -> pd.Series[bool]:
    return rows["rank"].isin(gpus) | rows["partner"].isin(gpus)


def of_nodes(rows: pd.DataFrame, is_bad: pd.Series[bool]) -> Iterator[pd.DataFrame]:
    """The rows of each node that has a bad one."""
    has_bad = is_bad.groupby([rows["job"], rows["node"]]).transform("any")
    return (of_node for _, of_node in rows[has_bad].groupby(["job", "node"]))


def links_text(conditions: Conditions, rows: pd.DataFrame, row: dict[str, Any]) -> str:
    sender, receiver = (gpu_text(conditions.parts[row[end]]) for end in ("rank", "partner"))
    links = {frozenset(pair) for pair in pairs_in(rows)}
    among = f"{len(links)} pairs of its GPUs are affected; " * (len(links) > 1)
    return f"{among}the copy from {sender} to {receiver}"


def ranks_in(rows: pd.DataFrame) -> frozenset[int]:
    return frozenset({*rows["rank"], *rows["partner"]})


def fault_symptoms(conditions: Conditions, pairs: pd.DataFrame) -> list[Symptom]:
    def what(row: dict[str, Any]) -> str:
        return f"{RULES['statuses'][row['status']]['says']} ({row['message']})"

    symptoms = []
    for rows in of_nodes(pairs, pairs["status"].isin(FAULTS)):
        bad = rows[rows["status"].isin(FAULTS)]
        culprits = shared_by(pairs_in(bad), pairs_in(rows))
        for gpu in culprits:
            own = bad[involves(bad, {gpu})]
            sentence = (
                f"has bad copies with each of {len(ranks_in(own)) - 1} other GPUs; "
                f"the first {what(text.records(own)[0])}"
            )
            symptom = Symptom(
                conditions.parts[gpu], "fail", RULE["causes"]["gpu"]["faulty"], sentence
            )
            symptoms.append(replace(symptom, ranks=frozenset({gpu})))
        if len(rest := bad[~involves(bad, culprits)]):
            row = text.records(rest)[0]
            sentence = f"{links_text(conditions, rest, row)} {what(row)}"
            symptom = Symptom(
                Part.of_node(row["node"]), "fail", RULE["causes"]["node"]["faulty"], sentence
            )
            symptoms.append(replace(symptom, ranks=ranks_in(rest)))
    return symptoms


def _judged(conditions: Conditions, held: pd.DataFrame) -> pd.DataFrame:
    """For each sender and receiver, the way of copying that did best. The others were measured at
    another time and by another part of the GPU, so what all of them show is the link's doing."""
    rows = held[held["usual"] >= PEERS["shortest_steady_seconds"]]
    narrow = {
        rank
        for rank in rows["rank"].unique()
        if any(symptom.code == "wiring" for symptom in conditions.of_rank(rank))
    }
    rows = rows[(rows["usual_path"] == NVLINK) | rows["is_placed"] | ~involves(rows, narrow)]
    rows = rows.assign(excess=rows["median"] / rows["usual"] - 1)
    rows = rows.sort_values("excess").drop_duplicates(["rank", "partner"])

    limits = {path: limits_on(path, "gpu-link") for path in rows["usual_path"].unique()}
    for level in ("warn", "fail"):
        rows[level] = [getattr(limits[path], level) for path in rows["usual_path"]]
        # NVLink is steady enough to show one link less, in all of a GPU's pairs.
        rows[f"gpu_{level}"] = rows[level].mask(rows["usual_path"] == NVLINK, RULE[NVLINK][level])
    for prefix in ("", "gpu_"):
        warn = rows[f"{prefix}warn"]
        rows[f"{prefix}slow"] = (
            rows["excess"]
            >= np.fmin(rows["fail"], np.fmax(warn, PEERS["stands_out"] * rows["spread"]))
        ) & ~(rows["median_low"] < rows["usual"] * (1 + warn / 2))
    return pd.DataFrame(rows)


def _is_built_so(rows: pd.DataFrame, slow: pd.DataFrame, culprits: set[int]) -> bool:
    """Whether every GPU has as many slow pairs, as where some pairs have two links and some one.
    A pair with one of the `culprits` may have been either."""
    counts = slow["rank"].value_counts().reindex(list(set(rows["rank"]) - culprits))
    is_even = counts.notna().all() and counts.max() - counts.min() <= len(culprits)
    return bool(is_even and not slow["is_placed"].any())


def slow_symptoms(conditions: Conditions, held: pd.DataFrame, whose: str) -> list[Symptom]:
    """`held` is as `against` gives it."""

    def what(row: dict[str, Any]) -> str:
        rates = (rate_text(row["bytes"], row[time]) for time in ("median", "usual"))
        slower = slow_text(row["excess"], whose, row["path"], row["usual_path"])
        return f"{slower} ({' against '.join(rates)})"

    def symptom(part: Part, code: str, sentence: str, row: dict[str, Any], fail: float) -> Symptom:
        verdict = "fail" if row["excess"] >= fail else "warn"
        return Symptom(part, verdict, code, sentence, row["excess"], NAME, whose == PEERS_OF_RUN)

    judged = _judged(conditions, held)
    symptoms = []
    for rows in of_nodes(judged, judged["gpu_slow"]):
        suspect = rows[rows["gpu_slow"]]
        culprits = shared_by(pairs_in(suspect), pairs_in(rows))
        for gpu in culprits:
            own = suspect[involves(suspect, {gpu})]
            row = text.records(own)[0]
            code, why = _explained(conditions, gpu, row["path"])
            partners = len(ranks_in(own)) - 1
            sentence = (
                f"has slow copies with each of {partners} other GPUs, the fastest "
                f"{what(row)}; {why}"
            )
            found = symptom(conditions.parts[gpu], code, sentence, row, row["gpu_fail"])
            symptoms.append(replace(found, ranks=frozenset({gpu})))
        rest = rows[rows["slow"] & ~involves(rows, culprits)]
        if len(rest) and not (whose == PEERS_OF_RUN and _is_built_so(rows, rest, culprits)):
            row = text.records(rest)[-1]
            sentence = f"{links_text(conditions, rest, row)} runs {what(row)}"
            code = RULE["causes"]["node"]["slow"]
            found = symptom(Part.of_node(row["node"]), code, sentence, row, row["fail"])
            symptoms.append(replace(found, ranks=ranks_in(rest)))
    return symptoms


def _explained(conditions: Conditions, gpu: int, path: str) -> tuple[str, str]:
    """Without NVLink a copy leaves by the GPU's link to the host, and what slows that slows it."""
    code, why = conditions.explain(gpu, "host-link")
    if path == NVLINK or CAUSES[code].blames_node:
        return conditions.explain(gpu, "gpu-link")
    return code, why


def compared_ranks(held: pd.DataFrame) -> set[int]:
    """`held` is as `against` gives it."""
    return set(ranks_in(held[held["usual"].notna()]))
