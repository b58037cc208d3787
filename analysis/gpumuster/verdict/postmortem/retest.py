"""Which benchmarks to run on the suspects, and what their results say to the suspicion."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from gpumuster import text
from gpumuster.file.dead_jobs.record import node_name
from gpumuster.file.results import Run
from gpumuster.verdict.findings import Finding
from gpumuster.verdict.postmortem.diagnosis import Diagnosis
from gpumuster.verdict.postmortem.recurrence import Recurrence
from gpumuster.verdict.postmortem.suspects import APPLICATION, MEANINGS
from gpumuster.verdict.result import Verdict

# It takes two to tell which end of a slow link is at fault.
COMPANIONS = 2
# What a run must have held, to rule out a fault of unknown kind.
ESSENTIAL = ("memory", "compute", "nccl")
CONFIRMED, NOT_REPRODUCED, UNTESTED = "confirmed", "not-reproduced", "untested"


@dataclass(frozen=True)
class Plan:
    suspects: list[str]
    companions: list[str]
    # Whether those have passed a test, or only had no part in the job's death.
    are_known_good: bool
    # Empty for the whole suite.
    benchmarks: list[str]


@dataclass(frozen=True)
class Conclusion:
    outcome: str
    # Those that bear the suspicion out, and all others of the run.
    findings: list[Finding]
    other_findings: list[Finding]
    # The benchmarks that all suspects have passed, and what the run has left open.
    ruled_out: list[str]
    not_ruled_out: list[str]


def good_nodes(result: Verdict) -> list[str]:
    """Those whose GPUs have all passed, and that have no finding."""
    passes = (result.gpus["verdict"] == "pass").groupby(result.gpus["node"]).all()
    doubtful = {*result.flagged_nodes(strict=True), *result.coverage.partly_tested_nodes}
    return text.in_natural_order(set(passes.index[passes]) - doubtful)


def plan_for(
    jobs: Sequence[Diagnosis], recurring: Sequence[Recurrence], good: Sequence[str]
) -> Plan | None:
    """Where a job has failed and nothing says where, all of its nodes are tested."""
    open_jobs = [job for job in jobs if job.blame != APPLICATION and (job.causes or job.waited)]
    nodes = {node for job in open_jobs for node in job.suspect_nodes}
    nodes |= {each.node for each in recurring}
    nodes = nodes or {node for job in open_jobs for node in job.nodes}
    if not (suspects := text.in_natural_order(filter(text.is_host_name, nodes))):
        return None
    needs = [MEANINGS[cause].benchmarks for job in open_jobs for cause in job.causes]
    is_narrow = all(needs) and all(job.causes for job in open_jobs)
    benchmarks = [name for own in needs for name in own or ()] if is_narrow else []
    known = [node for node in good if node not in nodes and text.is_host_name(node)]
    others = [node for job in jobs for node in job.nodes if node not in nodes]
    companions = list(dict.fromkeys(known or filter(text.is_host_name, others)))[:COMPANIONS]
    return Plan(suspects, companions, bool(known), list(dict.fromkeys(benchmarks)))


def conclude(jobs: Sequence[Diagnosis], plan: Plan, run: Run, result: Verdict) -> Conclusion:
    """A fault of another GPU than the suspect is a finding, but not the cause."""
    nodes = set(plan.suspects)
    suspects = [each for job in jobs for each in job.suspects if each.node in nodes]
    ranks = run.ranks.assign(node=run.ranks["node"].map(node_name))
    slots = set(zip(ranks["node"], ranks["pci_address"], strict=True))
    named = {(each.node, each.pci_address) for each in suspects}
    # The nodes on which each suspect is a GPU that the run knows.
    exact = {node for node, _ in named} - {
        node for node, address in named if not address or (node, address) not in slots
    }

    def bears_out(found: Finding) -> bool:
        node = node_name(found.node)
        if node in exact and found.kind == "gpu" and found.pci_address:
            return (node, found.pci_address) in named
        return not nodes.isdisjoint(map(node_name, (found.node, *found.nodes)))

    findings = [found for found in result.flagged() if bears_out(found)]
    others = [found for found in result.flagged(strict=True) if found not in findings]
    own = ranks[ranks["node"].isin(nodes)]
    rows = run.outcomes[run.outcomes["rank"].isin(own["rank"]) & (run.outcomes["status"] == "ok")]
    node_of_row = own.set_index("rank")["node"].loc[rows["rank"]].to_numpy()
    benchmark_of_row = run.cases["benchmark"].to_numpy()[rows["case"].to_numpy()]
    done = set(zip(benchmark_of_row, node_of_row, strict=True))
    tested = nodes & {node for _, node in done}
    passed = [
        name
        for name in dict.fromkeys(benchmark_of_row)
        if all((name, node) in done for node in tested)
    ]
    left = [f"{name} did not run" for name in plan.benchmarks or ESSENTIAL if name not in passed]
    partly = nodes.intersection(map(node_name, result.coverage.partly_tested_nodes))
    left += [f"some GPUs of {text.host_list(partly)} were not tested"] * bool(partly)
    left += ["the run was cut short"] * (not result.complete)
    undecided = result.gpus[result.gpus["verdict"] == "inconclusive"]
    if unsure := nodes.intersection(map(node_name, undecided["node"])):
        left.append(f"the speed of {text.host_list(unsure)} could not be judged")
    if untested := nodes - tested:
        left = [f"nothing was tested on {text.host_list(untested)}", *(left if tested else [])]
    if findings:
        return Conclusion(CONFIRMED, findings, others, [], [])
    return Conclusion(UNTESTED if untested else NOT_REPRODUCED, [], others, passed, left)
