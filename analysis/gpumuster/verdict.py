"""Which part is bad, by how much, why, and what to do about it."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from gpumuster import text, timings
from gpumuster.between.judgement import judge_between_gpus
from gpumuster.bits import odd_bit_signs
from gpumuster.causes import Conditions
from gpumuster.coverage import Coverage, checked_lines, coverage_of, unchecked
from gpumuster.expected import against_hardware, floor_signs
from gpumuster.fabric import Fabric, account, fabric_signs
from gpumuster.fabric.explained import with_network_causes
from gpumuster.findings import Finding, Sign, findings_of, joined
from gpumuster.host_memory import host_memory_lines, host_memory_signs, numa_rates
from gpumuster.links import link_signs
from gpumuster.notes import noted
from gpumuster.observed import unknown_causes
from gpumuster.outliers import worst_of_each
from gpumuster.overlap import overlap_lines, overlap_shares, overlap_signs
from gpumuster.peers import Limits
from gpumuster.rates import in_cases
from gpumuster.results import InputError, Run
from gpumuster.rules import CAUSES
from gpumuster.series import series_shapes, series_signs
from gpumuster.statuses import status_signs, with_lost_gpus_named
from gpumuster.superseded import current_state

__all__ = ["Finding", "Verdict", "verdict"]

FACTS = ["node", "gpu_uuid", "gpu_model", "pci_address", "rank", "percent_of_peak"]
# Columns that came later go last, for callers that count them.
LATER_FACTS = ["gpu_index", "serial"]
RULING = ["verdict", "excess", "case", "message", "cause", "action"]


@dataclass(frozen=True)
class Verdict:
    """`gpus` has a row for each GPU, or for each rank that has none: `node`, `gpu_uuid`,
    `gpu_model`, `pci_address`, `rank`, `verdict`, `excess`, `case`, `percent_of_peak`,
    `message`, `cause`, `action`, `gpu_index`, `serial`."""

    gpus: pd.DataFrame
    findings: list[Finding]
    notes: list[str]
    complete: bool
    # Every time that was judged, with its `excess`.
    assessed: pd.DataFrame
    # Those of the notes that are about a component, with their causes and actions.
    noted: list[Finding] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    coverage: Coverage = field(default_factory=Coverage)
    # Each GPU's best rates, with the expected ones.
    rates: pd.DataFrame = field(default_factory=pd.DataFrame)

    def flagged(self, strict: bool = False) -> list[Finding]:
        """The findings that fail, and with `strict` the warnings too."""
        levels = ("fail", "warn") if strict else ("fail",)
        return [found for found in self.findings if found.verdict in levels]

    def flagged_nodes(self, strict: bool = False) -> list[str]:
        """The nodes that fail, and with `strict` those with a warning too."""
        nodes = {node for found in self.flagged(strict) for node in (found.node, *found.nodes)}
        return text.in_natural_order(nodes - {""})


def verdict(run: Run, limits: Limits | None = None, baseline: Run | None = None) -> Verdict:
    """Judges every part of a run: against like parts of that run, against the like GPUs of an
    earlier `baseline` if there is one, and against what its hardware should do."""
    limits = limits or Limits()
    current = current_state(run)
    run, baseline = current.run, baseline and current_state(baseline).run
    conditions = Conditions(run, baseline)
    times = timings.times_to_judge(run, conditions)
    earlier = timings.baseline_times(baseline) if baseline else {}
    assessed = timings.against_peers(run, conditions, times, limits, earlier)
    rates = against_hardware(run, conditions, times)
    shapes = series_shapes(run, times)
    fabric = Fabric(run)
    overlaps, numa_nodes = overlap_shares(run), numa_rates(run)
    signs = [
        *status_signs(run),
        *timings.slow_signs(run, conditions, assessed),
        *floor_signs(conditions, rates),
        *series_signs(run, conditions, shapes, limits),
        *odd_bit_signs(run, conditions),
        *overlap_signs(run, conditions, overlaps),
        *host_memory_signs(numa_nodes, baseline),
        *link_signs(run, baseline),
        *fabric_signs(fabric, Fabric(baseline) if baseline else None),
        *(sign for sign in conditions.signs if sign.flags),
    ]
    between_gpus, link_notes = judge_between_gpus(
        run, conditions, baseline, signs, current.retested_in_teams
    )
    signs = with_network_causes(signs + between_gpus, conditions.signs, set(run.ranks["node"]))
    signs = with_lost_gpus_named(signs)
    gpus = _gpu_table(run, conditions, signs, assessed, rates)
    coverage = coverage_of(run)
    remarks = noted(conditions, signs)
    return Verdict(
        gpus,
        findings_of(
            signs, {part for part in conditions.parts if part.kind == "gpu"}, set(run.ranks["node"])
        ),
        [
            *current.notes,
            *_run_notes(run, gpus, coverage),
            *(_baseline_notes(run, assessed) if baseline else []),
            *link_notes,
            *(remark.message for remark in remarks),
        ],
        run.complete,
        assessed,
        remarks,
        [
            *checked_lines(run, conditions, rates, shapes),
            *overlap_lines(overlaps),
            *host_memory_lines(numa_nodes),
            *account.checked_lines(fabric),
        ],
        unchecked(run, conditions) + account.unchecked(fabric),
        coverage,
        rates,
    )


def _gpu_table(
    run: Run, conditions: Conditions, signs: list[Sign], assessed: pd.DataFrame, rates: pd.DataFrame
) -> pd.DataFrame:
    memory = rates[rates["resource"] == "memory"].set_index("rank")["rate"]
    ranks = run.ranks.assign(percent_of_peak=100 * memory / run.ranks["peak_bandwidth"])
    # Ranks that share a GPU, and merged runs, have several rows for it.
    keys = [uuid or rank for rank, uuid in enumerate(ranks["gpu_uuid"])]
    against: dict[Any, list[Sign]] = defaultdict(list)
    for sign in signs:
        if sign.part.kind == "gpu":
            against[sign.part.name].append(sign)
        if sign.rank >= 0 and not ranks["gpu_uuid"][sign.rank]:
            against[sign.rank].append(sign)

    # What the host's path did is said of the node, and does not colour its GPU.
    is_own = (run.cases["resource"] != "host-link").to_numpy()[assessed["case"]]
    own = worst_of_each(assessed, "rank", is_own & assessed["compared"].to_numpy(bool))
    worst = {row["rank"]: row for row in text.records(own[["rank", "case", "excess"]])}
    timed = {keys[rank] for rank in assessed["rank"].unique()}
    # Where only work between GPUs or a stress was asked for, that is what a GPU has passed.
    results = run.outcomes
    is_stress = in_cases(run, run.cases["role"] == "stress")
    in_team = ((results["team"] >= 0) | is_stress) & (results["status"] == "ok")
    is_shared = ranks["shared"].to_numpy()
    timed |= {keys[rank] for rank in results["rank"][in_team].unique() if not is_shared[rank]}
    titles = text.titles(run.cases)

    table = {}
    for key, rank in zip(keys, text.records(ranks[[*FACTS, *LATER_FACTS, "shared"]]), strict=True):
        row = worst.get(rank["rank"])
        if key in against:
            sign = joined(against[key])
            ruling = [sign.verdict, sign.excess, sign.case, sign.sentence]
            ruling += [sign.cause, CAUSES[sign.code].action]
        elif key in timed:
            figures = (row["excess"], titles[row["case"]]) if row else (math.nan, "")
            ruling = ["pass", *figures, "", "", ""]
        else:
            shared = "shared with other ranks, so not timed fairly"
            reason = shared if rank["shared"] else "no times to judge"
            ruling = ["inconclusive", math.nan, "", reason, "", ""]
        if key not in table or (key in against and against[key][0].rank == rank["rank"]):
            table[key] = [
                *(rank[fact] for fact in FACTS),
                *ruling,
                *(rank[fact] for fact in LATER_FACTS),
            ]
    return pd.DataFrame(table.values(), columns=[*FACTS, *RULING, *LATER_FACTS])


def _run_notes(run: Run, gpus: pd.DataFrame, coverage: Coverage) -> list[str]:
    notes = []
    if not run.complete:
        notes.append("the run is incomplete: it was cut short, and later benchmarks are missing")
    undecided = gpus["message"][(gpus["verdict"] == "inconclusive") & (gpus["cause"] == "")]
    notes += [f"{count} inconclusive: {reason}" for reason, count in Counter(undecided).items()]
    if nodes := coverage.untested_nodes:
        reasons = run.nodes[run.nodes["node"].isin(nodes) & (run.nodes["message"] != "")]
        why = "".join(
            f"; {text.host_list(alike['node'])}: {reason}"
            for reason, alike in reasons.groupby("message")
        )
        notes.append(
            f"nothing was tested on {text.plural(len(nodes), 'node')} of the job: "
            f"{text.host_list(nodes)}{why}"
        )
    if untested := [node for node in text.records(run.nodes) if node["untested"]]:
        notes.append(
            f"no rank tested some GPUs of {text.plural(len(untested), 'node')}, "
            f"such as {untested[0]['untested']} on {untested[0]['node']}"
        )
    if "fall-back" in (transport := str(run.attrs.get("mpi_transport", ""))):
        notes.append(
            f"MPI ran by {transport}, so its times between nodes are those of TCP; "
            "load an MPI whose UCX was built with --enable-mt"
        )
    if unknown := unknown_causes(run):
        notes.append(
            f"this release has no rule for what was observed as {', '.join(unknown)}; "
            "upgrade gpumuster-analyze"
        )
    return notes


def _baseline_notes(run: Run, assessed: pd.DataFrame) -> list[str]:
    """Refuses a baseline that holds nothing, so that a pass never seems to rest on one."""
    steady = assessed[["rank", "case", "in_baseline"]][assessed["steady"]]
    if len(steady) and not steady["in_baseline"].any():
        raise InputError(
            "the baseline has no GPU of this run's models in any of its cases; "
            "give a run of the same model, suite and options, made without --share-gpu"
        )
    left_out = steady[~steady["in_baseline"]]
    models = run.ranks["gpu_model"].to_numpy()[left_out["rank"]]
    benchmarks = pd.Series(run.cases["benchmark"].to_numpy()[left_out["case"]])
    return [
        f"the baseline has nothing like this run's {model} in {', '.join(names.unique())}: "
        "another model, host, suite, options or release"
        for model, names in benchmarks.groupby(models)
    ]
