"""What a run tested, and what it did not."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import pandas as pd

from gpumuster import text
from gpumuster.between.measured import measured_lines, skipped_lines
from gpumuster.causes import Conditions
from gpumuster.expected import held_text, model_rule, rate_text
from gpumuster.rates import cases_with
from gpumuster.results import Run

RESOURCES = {
    "compute": "compute",
    "memory": "memory",
    "host-link": "copies to and from the host",
    "gpu-link": "links between GPUs",
    "network": "the network",
}


@dataclass(frozen=True)
class Coverage:
    """Of the job's nodes and GPUs. `gpus` is 0 for a run on the host."""

    gpus: int = 0
    gpus_tested: int = 0
    nodes: int = 0
    untested_nodes: tuple[str, ...] = ()

    def __str__(self) -> str:
        nodes = f"{self.nodes - len(self.untested_nodes)} of {text.plural(self.nodes, 'node')}"
        gpus = f"{self.gpus_tested} of {text.plural(self.gpus, 'GPU')} on " if self.gpus else ""
        return f"tested {gpus}{nodes}"


def coverage_of(run: Run) -> Coverage:
    """A part counts as tested once it has a result, or has failed in the attempt."""
    ranks, results = run.ranks, run.outcomes
    tried = ranks["rank"].isin(results["rank"][results["status"] != "skipped"].unique())
    tested = ranks[tried | ~ranks["status"].isin(["ok", "skipped"])]
    nodes = {*run.nodes["node"], *ranks["node"]} - {""}
    with_gpu = ranks[ranks["gpu_uuid"] != ""]
    gpus = 0
    if len(with_gpu) or not (run.cases["where"] == "host").all():
        stated = run.nodes.groupby("node")[["gpus_allocated", "gpus_expected", "gpus_seen"]].max()
        counts = [stated, with_gpu.groupby("node")["gpu_uuid"].nunique()]
        gpus = int(pd.concat(counts, axis=1).max(axis=1).sum())
    return Coverage(
        gpus,
        len(tested[tested["gpu_uuid"] != ""].drop_duplicates(["node", "gpu_uuid"])),
        len(nodes),
        tuple(text.in_natural_order(nodes - set(tested["node"]))),
    )


def checked_lines(
    run: Run, conditions: Conditions, rates: pd.DataFrame, shapes: pd.DataFrame
) -> list[str]:
    """For each model, how its median GPU did against the expected figures; then the rest."""
    gpus = conditions.gpus[conditions.gpus["gpu_uuid"] != ""]
    lines = []
    for model, of_model in gpus.groupby("gpu_model"):
        own = rates[rates["rank"].isin(of_model.index)]
        for name, rows in own.groupby("name", sort=False):
            rows = rows.sort_values("rate")
            (middle,) = text.records(rows.iloc[[(len(rows) - 1) // 2]])
            line = f"{model}, {name}: {held_text(middle)}"
            if len(rows) > 1:
                line += f"; the slowest GPU's best is {rate_text(rows['rate'].min(), middle)}"
            lines.append(line)
        if len(own) and not model_rule(str(model)):
            lines.append(
                f"{model} is not a known model, so only the bounds that physics gives apply to it"
            )
    measured = cases_with(run, run.outcomes["status"] == "ok")
    lines += measured_lines(run) + _stress_lines(run, measured)
    measured = measured[measured["role"] != "audit"]
    also = {
        "every result against the right answer": len(measured) > 0,
        "drift and dips under load": len(shapes) > 0,
        "PCIe links, clocks and ECC": bool(gpus["was_read"].any()),
        "Xids": _has_read_xids(run),
    }
    if done := [what for what, is_done in also.items() if is_done]:
        lines.append("; ".join(done))
    return lines


def _stress_lines(run: Run, measured: pd.DataFrame) -> list[str]:
    """For each `measured` load that only stresses the GPU, the power that the median GPU drew."""
    is_load = (measured["role"] == "stress") & (measured[["bytes", "operations"]] == 0).all(axis=1)
    lines = []
    for name, of_benchmark in measured[is_load].sort_index().groupby("benchmark", sort=False):
        line = f"{name} {', '.join(of_benchmark['variant'].unique())}"
        readings = run.readings_where("case", of_benchmark.index, ["rank", "instant_power_w"])
        watts = readings.groupby("rank")["instant_power_w"].agg(["min", "max"]).median()
        # A single reading may still be of the load before.
        is_range = watts["max"] > watts["min"]
        lines.append(line + f": from {watts['min']:.0f} to {watts['max']:.0f} W" * bool(is_range))
    return lines


def _has_read_xids(run: Run) -> bool:
    gpus = run.ranks[run.ranks["gpu_uuid"] != ""]
    return bool((~gpus["unread"].str.contains("Xid")).any())


def unchecked(run: Run, conditions: Conditions) -> list[str]:
    cases = cases_with(run, run.outcomes["status"] != "skipped")
    is_between_gpus = (cases["scope"] == "pair") | (
        (cases["scope"] != "") & (cases["collective"] != "")
    )
    judged = set(cases["resource"][cases["role"].isin(["work", "link"]) | is_between_gpus])
    missing = [words for resource, words in RESOURCES.items() if resource not in judged]
    # In merged files a GPU has a row for each of its runs.
    was_read = conditions.gpus.groupby("gpu_uuid")["was_read"].any().drop("", errors="ignore")
    if unread := int((~was_read).sum()):
        missing.append(f"PCIe links, clocks and ECC of {text.plural(unread, 'GPU')}")
    return missing + _unread_sources(run) + skipped_lines(run)


def _unread_sources(run: Run) -> list[str]:
    """One entry for all the sources that equally many GPUs, or nodes, could not read."""
    lines = []
    for column, key, noun in (("unread", "gpu_uuid", "GPU"), ("unread_of_node", "node", "node")):
        rows = run.ranks[(run.ranks[key] != "") & (run.ranks[column] != "")]
        counts: Counter[str] = Counter()
        for entries, count in rows.drop_duplicates(key)[column].value_counts().items():
            counts.update(dict.fromkeys(str(entries).split("; "), count))
        for count in sorted(set(counts.values())):
            sources = ", ".join(source for source, own in counts.items() if own == count)
            lines.append(f"{sources} (on {text.plural(count, noun)})")
    return lines
