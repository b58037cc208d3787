"""The report of one run: what to do, the findings and their evidence, and then all the rest."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import pandas as pd

from gpumuster import text
from gpumuster.checks.outcomes import GRAVITY
from gpumuster.checks.peers import Limits
from gpumuster.file.results import Run
from gpumuster.file.schema import LONG_TABLES
from gpumuster.machine.rates import joined, of_cases
from gpumuster.machine.site import NO_SITE, Site
from gpumuster.verdict.actions import by_node, tasks_of
from gpumuster.verdict.checking import NOT_CHECKED
from gpumuster.verdict.findings import Finding, crosses_nodes
from gpumuster.verdict.present import verdict_on
from gpumuster.verdict.result import Verdict
from gpumuster.verdict.superseded import current_state
from gpumuster.verdict.timeline import Timeline
from gpumuster.verdict.waivers import WAIVED
from gpumuster.views import printing, summary, ticket_evidence
from gpumuster.views.key_times import KeyTimes, key_times
from gpumuster.views.report import (
    benchmark_figures,
    fleet_figures,
    link_figures,
    network_figures,
    soak_figures,
)
from gpumuster.views.report.checks_table import (
    also_not_checked,
    check_rows,
    other_figures,
    rate_table,
)
from gpumuster.views.report.destination import Destination
from gpumuster.views.report.durations import duration_table, soak_sentence
from gpumuster.views.report.heat_map import gpu_cells, heat_map
from gpumuster.views.report.inventory import inventory
from gpumuster.views.report.side_by_side_page import key_time_facts
from gpumuster.views.report.speed_figure import distributions
from gpumuster.views.report.time_figure import key_time_figure
from gpumuster.views.report.writing import Figures, write_page
from gpumuster.views.roster import roster_of

# A browser slows down beyond these, and `export` and `verdict --json` have the rest.
MOST_OBSERVATIONS = 2000
MOST_FINDINGS = 2000
MOST_WITH_EVIDENCE = 100
MOST_GPUS_IN_TABLE = 8192
MOST_GPUS_OF_A_FINDING = 8


@dataclass
class NodeCells:
    gpus: list[dict[str, Any]] = field(default_factory=list)
    # The findings that are not of one of its GPUs.
    findings: list[Finding] = field(default_factory=list)


def write_report(
    run: Run,
    limits: Limits,
    destination: Destination,
    baseline: Run | None = None,
    site: Site = NO_SITE,
) -> None:
    timeline = Timeline(run, limits, baseline, site)
    result, run = verdict_on(timeline, baseline), current_state(timeline.run)
    findings = list(chain.from_iterable(by_node(result.findings)))[:MOST_FINDINGS]
    gpus = result.gpus.assign(
        gravity=result.gpus["verdict"].map(GRAVITY | {WAIVED: GRAVITY["note"]})
    )
    gpus = gpus.sort_values(["gravity", "excess"], ascending=False, kind="stable")
    roster = roster_of(run)
    times = key_times(run, roster)
    write_page(
        destination,
        "report.html",
        lambda: _figures(run, result, limits, times, bool(destination.plots)),
        description=summary.describe(run),
        title=printing.tally(result),
        result=result,
        tasks=tasks_of(result)[:MOST_FINDINGS],
        findings=findings,
        waived=result.waived[:MOST_FINDINGS],
        numbers={id(found): number for number, found in enumerate(findings)},
        identity=id,
        evidence=_evidence(run, result, findings[:MOST_WITH_EVIDENCE]),
        limits=limits,
        times=key_time_facts(times),
        nodes=_nodes(result, roster),
        checks=list(check_rows(result)),
        outcomes=["pass", "warn", "fail", *[WAIVED] * bool(result.waived), NOT_CHECKED],
        also_not_checked=also_not_checked(result),
        rates=rate_table(run, result),
        other_figures=other_figures(result),
        durations=duration_table(timeline.run, roster, timeline.jobs),
        soak=soak_sentence(timeline.run, roster),
        several_runs=len(timeline.steps) > 1,
        inventory=inventory(run, roster, MOST_GPUS_IN_TABLE),
        gpus=text.records(gpus[:MOST_GPUS_IN_TABLE]),
        gpu_name=text.gpu_name,
        header=summary.HEADER,
        alignment=summary.ALIGNMENT,
        sections=summary.sections(run),
        observations=text.records(
            run.observations[:MOST_OBSERVATIONS].join(run.components, on="component")
        ),
        audit=_audit(run),
        attrs=run.attrs,
    )


def _figures(run: Run, result: Verdict, limits: Limits, times: KeyTimes, as_files: bool) -> Figures:
    if as_files:
        # The page has a heat map of its own, whose cells can be pointed at.
        yield "heat-map", "", heat_map(result, limits, times.gpus)
    yield "times", "Each GPU's times", key_time_figure(run, times, result)
    yield "distributions", "Speed beside like GPUs", distributions(run, result, limits)
    yield "rails", "Nodes and rails", network_figures.rail_map(run, result)
    yield "pairs", "Copies between GPUs", link_figures.pair_matrices(run, result)
    yield "collectives", "Bus bandwidth", link_figures.bus_bandwidth(run)
    yield "compute", "Sustained GEMM", fleet_figures.compute_over_time(run, result)
    yield "soak", "Burn-in, cycle by cycle", soak_figures.speed_by_cycle(run)
    yield "evidence", "Sensors over time", fleet_figures.evidence_over_time(run, result)
    yield "bandwidth", "Bandwidth", benchmark_figures.bandwidth_by_size(run)
    yield "startup", "Start-up", benchmark_figures.startup(run)
    yield "distributed", "Local, wait and allreduce", benchmark_figures.local_wait_allreduce(run)
    yield "scaling", "Scaling", benchmark_figures.scaling(run)


def _ranks_behind(run: Run, found: Finding) -> pd.DataFrame:
    ranks = run.ranks
    is_meant = ranks["gpu_uuid"].isin(found.gpus) if found.gpus else ranks["node"] == found.node
    is_meant &= not crosses_nodes(found)
    return ranks[is_meant].drop_duplicates("gpu_uuid", keep="last")[:MOST_GPUS_OF_A_FINDING]


def _evidence(run: Run, result: Verdict, findings: list[Finding]) -> list[dict[str, Any]]:
    behind = [_ranks_behind(run, found) for found in findings]
    # Once, since a large run has millions of rows.
    wanted = {rank for ranks in behind for rank in ranks.index}
    result = replace(
        result,
        assessed=result.assessed[result.assessed["rank"].isin(wanted)],
        rates=result.rates[result.rates["rank"].isin(wanted)],
    )
    tables = {name: run[name] for name in run if name not in (*LONG_TABLES, "samples")}
    tables["evidence"] = run.readings_where("rank", list(wanted))
    tables["results"] = next(run.pieces("results", size=1))[:0]
    run = Run(run.attrs, tables, run.read_samples)
    parts = run.components
    all_evidence = []
    for found, ranks in zip(findings, behind, strict=True):
        is_named = parts["name"].isin([found.component, *found.gpus[:MOST_GPUS_OF_A_FINDING]])
        is_own = parts["node"].isin(found.nodes[:MOST_GPUS_OF_A_FINDING]) & (
            is_named | (found.kind != "gpu" and not found.gpus)
        )
        sections = {
            "Measured": list(ticket_evidence.measured_lines(run, result, ranks)),
            "Lowest and highest readings under load": ticket_evidence.reading_lines(run, ranks),
            "Reported by the hardware": text.shortened(
                list(ticket_evidence.observed_lines(run, is_own))
            ),
        }
        figures = (
            ["rails", "collectives"]
            if crosses_nodes(found)
            else ["distributions", "compute", "evidence"]
        )
        if found.case.startswith(("pairs", "nccl")) and not crosses_nodes(found):
            figures = ["pairs", "collectives"]
        all_evidence.append(
            {
                "sections": {name: lines for name, lines in sections.items() if lines},
                "figures": figures,
            }
        )
    return all_evidence


def _nodes(result: Verdict, roster: pd.DataFrame) -> dict[str, NodeCells]:
    """Those with a finding first, and those that were not tested next."""
    nodes: dict[str, NodeCells] = defaultdict(NodeCells)
    for gpu in text.records(gpu_cells(result, roster)):
        nodes[gpu["node"]].gpus.append(gpu)
    for found in (*result.findings, *result.waived):
        for node in {found.node, *found.nodes} - {""} if not found.gpus else ():
            nodes[node].findings.append(found)
    first = [
        *result.flagged_nodes(),
        *result.flagged_nodes(strict=True),
        *(found.node for found in result.waived if found.node),
        *result.coverage.untested_nodes,
    ]
    return {node: nodes[node] for node in dict.fromkeys([*first, *text.in_natural_order(nodes)])}


def _audit(run: Run) -> list[list[str]]:
    rows = joined(run, of_cases(run, run.cases["role"] == "audit"), ["variant", "metric", "unit"])
    return [
        [
            row["variant"],
            row["metric"],
            text.seconds(row["median"])
            if row["unit"] == "s"
            else f"{row['median']:.15g}{' B' if row['unit'] == 'B' else ''}",
            row["message"],
        ]
        for row in text.records(rows)
    ]
