"""A run's headline results: a line for each case, or for each node or GPU."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import pandas as pd

from gpumuster import text
from gpumuster.file.results import Run
from gpumuster.machine.rates import case_batches, joined, of_cases, team_sizes, with_rates
from gpumuster.views.key_time_tables import key_time_lines
from gpumuster.views.key_times import key_times

LINE_COLUMNS = ["rank", "case", "attempt", "team", "status", "cache", "median"]
HEADER = [
    "benchmark",
    "impl",
    "dtype",
    "elements",
    "metric",
    "median",
    "slowest",
    "on",
    "rate",
    "of peak",
    "check",
]
ALIGNMENT = "lllrlrrlrrl"


@dataclass
class Section:
    heading: str
    lines: list[list[str]]


def describe(run: Run) -> str:
    facts = [
        f"{text.plural(len(run.ranks), 'rank')} on "
        f"{text.plural(run.ranks['node'].nunique(), 'node')}",
        *(f"{key} {run.attrs[key]}" for key in ("cluster", "job") if run.attrs.get(key)),
        f"started {run.attrs.get('start_time', 'at an unknown time')}",
    ]
    if not run.complete:
        facts.append(f"INCOMPLETE: {run.attrs.get('cut_short') or 'the run was cut short'}")
    return text.printable(", ".join(facts))


def sections(run: Run) -> list[Section]:
    """One for each GPU model."""
    cases, teams = text.records(run.cases), team_sizes(run, run.cases["headline"] == 1)
    lines: dict[str, list[list[str]]] = defaultdict(list)
    for batch in case_batches(run, run.cases["headline"] == 1):
        rows = of_cases(run, batch, LINE_COLUMNS)
        rows = joined(run, with_rates(run, rows[rows["attempt"] == 1], teams), ["gpu_model"])
        for _, part in rows.groupby(["case", "gpu_model"]):
            line = _line(cases[part["case"].iloc[0]], part, run.ranks)
            lines[part["gpu_model"].iloc[0]].append(line)
    found = []
    for model in sorted(lines):
        ranks = run.ranks[run.ranks["gpu_model"] == model]
        heading = f"{model or 'No GPU'}: {text.plural(len(ranks), 'rank')}"
        if not math.isnan(peak := ranks["peak_bandwidth"].dropna().median()):
            heading += f", peak memory bandwidth {peak / 1e9:.0f} GB/s"
        found.append(Section(text.printable(heading), lines[model]))
    return found


def _headline_table(section: Section) -> str:
    rate = HEADER.index("rate")
    fastest: dict[tuple[str, str], list[str]] = {}
    for line in sorted(
        (line for line in section.lines if re.fullmatch(r"[\d.]+ (GB|T\w+)/s", line[rate])),
        key=lambda line: float(line[rate].split()[0]),
    ):
        fastest[line[0].split()[0], line[rate].split()[1]] = line
    rows = [
        [*line[:3], *line[rate : rate + 2]] for line in section.lines if line in fastest.values()
    ]
    return text.table([*HEADER[:3], *HEADER[rate : rate + 2]], rows, "lllrr")


def summarize(run: Run, is_brief: bool = False) -> str:
    parts = [describe(run)]
    for section in sections(run):
        table = (
            _headline_table(section) if is_brief else text.table(HEADER, section.lines, ALIGNMENT)
        )
        parts.append(f"{section.heading}\n{table}")
    if problems := _notes(run) + _problems(run):
        parts.append("\n".join(text.printable(line) for line in problems))
    return "\n\n".join(parts)


def summarize_by(run: Run, by: str, is_brief: bool = False) -> list[str]:
    """The key times of each "node" or "gpu", or in brief only their spread."""
    lines = key_time_lines(key_times(run), by, with_rows=not is_brief)
    return [describe(run), "", *lines, *_problems(run)]


def _notes(run: Run) -> list[str]:
    """What colours the figures, though it blames nothing."""
    notes = []
    if far := text.records(run.ranks[run.ranks["placement"] == "far"]):
        notes.append(
            f"{text.plural(len(far), 'rank')} ran far from its GPU's cores, such as that of "
            f"{text.subject(far[0])}; transfers and latencies suffer"
        )
    held = text.records(run.ranks[run.ranks["driver_held_by"] != ""].head(1))
    if held and run.cases["fresh_process"].any():
        notes.append(
            f"{held[0]['driver_held_by']} on {held[0]['node']} had already started CUDA, "
            "so the driver's start is a warm one"
        )
    on_host = run.cases["backend"][(run.cases["where"] == "host") & (run.cases["backend"] != "")]
    if len(on_host) and (run.ranks["gpu_uuid"] != "").any():
        notes.append(
            f"this build's Kokkos is for the CPU ({on_host.iloc[0]}), so the kokkos rows say "
            "nothing of a GPU; "
            "for that, build with a Kokkos for CUDA, such as Spack's kokkos+cuda"
        )
    if sharing := run.ranks["shared"].sum():
        notes.append(f"{sharing} ranks share GPUs, so their times are never judged")
    return [f"note: {note}" for note in notes]


def _problems(run: Run, most: int = 20) -> list[str]:
    lines = [
        f"{node['status']}: node {node['node']}: {node['message']}"
        for node in text.records(run.nodes[run.nodes["status"] != "ok"])
    ] + [
        f"{rank['status']}: {text.subject(rank)}, in {rank['phase']}: {rank['message']}"
        for rank in text.records(run.ranks[~run.ranks["status"].isin(["ok", "skipped"])])
    ]
    if len(lines) > most:
        lines[most:] = [
            f"... and {len(lines) - most} more; `gpumuster-analyze verdict` has them all"
        ]
    return lines


def _line(case: dict[str, Any], rows: pd.DataFrame, ranks: pd.DataFrame) -> list[str]:
    counts = rows["status"].value_counts()
    check = ", ".join(
        f"{n} {status}" if len(counts) > 1 else str(status) for status, n in counts.items()
    )
    line = [
        f"{case['benchmark']} {text.variant(case['variant'])}".strip(),
        "/".join(filter(None, (case["impl"], case["backend"]))),
        case["dtype"],
        text.count(case["elements"]) if case["elements"] or case["dtype"] else "",
        case["metric"],
    ]
    good = rows[(rows["status"] == "ok") & rows["median"].notna()]
    if good.empty:
        return [*line, "-", "-", "", "", "", check]
    slowest = good.iloc[int(good["median"].argmax())]
    show = text.seconds if case["unit"] == "s" else "{:g}".format
    share = good["percent_of_peak"].dropna().median()
    of_peak = (
        "cache" if slowest["cache"] == "cache" else "" if math.isnan(share) else f"{share:.1f}%"
    )
    (rank,) = text.records(ranks.loc[[slowest["rank"]]])
    place = f"{rank['node']} {text.short_gpu_name(rank) if case['where'] == 'gpu' else ''}".strip()
    times = [show(good["median"].median()), show(slowest["median"]), place]
    return [*line, *times, _rate(case, good), of_peak, check]


def _rate(case: dict[str, Any], rows: pd.DataFrame) -> str:
    if case["operations"] > 0:
        rate = rows["operations_per_s"].median()
        if case["operation"] in ("flop", "op"):
            return f"{rate / 1e12:.1f} T{case['operation']}/s"
        return f"{rate / 1e6:.{2 if rate < 1e8 else 0}f} M{case['operation']}/s"
    if case["bytes"] == 0:
        return ""
    if (rate := rows["gb_per_s"].median()) < 0.1 and not case["collective"]:
        return f"{1000 * rate:.1f} MB/s"
    bus = f"bus {rows['bus_gb_per_s'].median():.1f}, " if case["collective"] else ""
    return f"{bus}{rate:.1f} GB/s"
