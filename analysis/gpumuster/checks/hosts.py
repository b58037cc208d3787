"""Holds each host's memory, cores, kernel and adapters' firmware against like nodes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.outcomes import Part, Symptom
from gpumuster.file.results import Run
from gpumuster.machine.rules import RULES

RULE = RULES["host_memory"]
LIKE = ["cpu_model", "gpu_model", "host_kind"]
# More nodes than this with one smaller size were ordered so.
MOST_WITH_ONE_FAULT = (2, 0.1)


def host_symptoms(run: Run, baseline: Run | None = None) -> list[Symptom]:
    hosts, ports = _hosts(run), _ports(run)
    if baseline:
        hosts = pd.concat([_hosts(baseline).assign(judged=False), hosts], ignore_index=True)
        ports = pd.concat([_ports(baseline).assign(judged=False), ports], ignore_index=True)
    symptoms: list[Symptom] = []
    for _, like in hosts.groupby(LIKE):
        symptoms += _memory_symptoms(like[like["host_memory_bytes"] > 0])
        symptoms += _odd_ones(like[like["host_cores"] > 0], "host_cores", "{:g} cores")
        symptoms += _odd_ones(like[like["kernel"] != ""], "kernel", "kernel {}")
    for _, like in ports.groupby("model"):
        symptoms += _odd_ones(like, "firmware", "adapter firmware {}")
    return symptoms


def _hosts(run: Run) -> pd.DataFrame:
    columns = ["node", *LIKE, "host_memory_bytes", "host_cores", "kernel"]
    known = run.ranks.sort_values("gpu_model", key=lambda model: model != "", kind="stable")
    return known.drop_duplicates("node", keep="last")[columns].assign(judged=True)


def _ports(run: Run) -> pd.DataFrame:
    ports = run.components[
        (run.components["used_for"] == "jobs") & (run.components["firmware"] != "")
    ]
    return ports[["node", "model", "firmware"]].drop_duplicates().assign(judged=True)


def _note(host: dict[str, Any], own: str, usual: str) -> Symptom:
    sentence = f"shows {own}, where most nodes of its kind have {usual}"
    return Symptom(Part.of_node(host["node"]), "note", "odd-setting", sentence)


def _odd_ones(like: pd.DataFrame, column: str, words: str) -> Iterator[Symptom]:
    if len(like):
        usual = like.groupby(column, sort=False).size().idxmax()
        for host in text.records(like[like["judged"] & (like[column] != usual)]):
            yield _note(host, words.format(host[column]), words.format(usual))


def _memory_symptoms(like: pd.DataFrame) -> Iterator[Symptom]:
    if like.empty:
        return
    sizes = like["host_memory_bytes"].to_numpy() / 2**30
    # Firmware and kernels keep a little more or less of the same modules for themselves.
    margins = np.fmax(RULE["smallest_module_gib"], RULE["least_share_missing"] * sizes)
    ordered = np.sort(sizes)
    alike = np.searchsorted(ordered, sizes + margins) - np.searchsorted(
        ordered, sizes - margins, "right"
    )
    usual = sizes[np.lexsort((sizes, alike))[-1]]
    few = max(MOST_WITH_ONE_FAULT[0], MOST_WITH_ONE_FAULT[1] * len(sizes))
    like = like.assign(size=sizes, is_rare=alike <= few)
    for host in text.records(like[like["judged"] & (np.abs(sizes - usual) >= margins)]):
        note = _note(host, f"{host['size']:.0f} GiB of memory", f"{usual:.0f} GiB")
        lacks_module = 0 < 1 - host["size"] / usual <= RULE["most_share_missing"]
        if lacks_module and host["is_rare"] and host["host_kind"] != "virtual":
            yield Symptom(note.part, "fail", "missing-memory", note.sentence, stands_out=True)
        else:
            yield note


def with_comparable_memory(run: Run, baseline: Run | None) -> set[str]:
    """The nodes in which a missing module would show."""
    hosts = pd.concat([_hosts(each) for each in filter(None, (run, baseline))], ignore_index=True)
    hosts = hosts[(hosts["host_memory_bytes"] > 0) & (hosts["host_kind"] != "virtual")]
    has_peer = hosts.groupby(LIKE)["node"].transform("size") > 1
    return set(hosts["node"][has_peer]) & set(run.ranks["node"])
