"""Names the port that is slow even with partners that are known to be good."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.network.flows import Fabric, bits, group_of, listed, on_rails, parts_at
from gpumuster.checks.outcomes import NotChecked, Outcome, Part, Passed, Symptom
from gpumuster.checks.timings import has_gpus
from gpumuster.machine.rates import in_cases
from gpumuster.machine.rules import RULES

# Fewer slow ports than this can be so many bad cables.
FEWEST_PORTS_OF_A_SWITCH = 3


def _symptoms(fabric: Fabric) -> list[Symptom]:
    slow = suspects(fabric)
    # A leaf or a node is named in place of its ports when it has no good one.
    ends = fabric.ends.assign(
        slow=fabric.ends["slow"] & ~fabric.ends["within_noise"], good_rounds=slow["good_rounds"]
    )
    of_leaf = ends.groupby(["plugged_into", "lane"])
    of_switch = (
        (ends["plugged_into"] != "")
        & of_leaf["slow"].transform("all")
        & (of_leaf["good_rounds"].transform("sum") > 1)
        & (of_leaf["slow"].transform("size") >= FEWEST_PORTS_OF_A_SWITCH)
    )[slow.index]
    symptoms = [_of_switch(fabric, own) for _, own in slow[of_switch].groupby("plugged_into")]
    slow = slow[~of_switch]

    ports_on = fabric.ends[fabric.ends["kind"] == "port"].groupby("node").size()
    proven = slow[slow["proven"]].sort_values("excess", ascending=False)
    for (node, kind), own in proven.groupby(["node", "kind"]):
        each = [_of_end(fabric, end) for end in text.records(own)]
        unexplained = all(symptom.code == "slow-port" for symptom in each)
        if kind == "port" and len(own) == ports_on[str(node)] > 1 and unexplained:
            each = [_of_node(each)]
        symptoms += each

    # The retests ran out before these were settled, and no sick partner explains them.
    flows = fabric.flows
    sick = fabric.ends.index[fabric.ends["node"].isin(proven["node"])]
    by_itself = flows["sink"][flows["alone"] & ~flows["across"] & ~flows["source"].isin(sick)]
    rest = slow[(slow["rounds"] > 1) & slow.index.isin(by_itself) & ~slow.index.isin(sick)]
    once = rest["alone"] > 0
    symptoms += [replace(_of_end(fabric, end), verdict="warn") for end in text.records(rest[once])]
    if rest["node"][~once].nunique() > 1:
        symptoms.append(_of_each_other(rest[~once]))
    return symptoms


def suspects(fabric: Fabric) -> pd.DataFrame:
    """The ends that are slow beyond noise, with the `rounds` in which no uplink was loaded, the
    `good_rounds` and `partners` that were good, and whether that has `proven` them slow."""
    ends = fabric.ends
    slow = ends[ends["slow"] & ~ends["within_noise"] & (ends["healthy"] > 0)]
    met = fabric.flows[~fabric.flows["across"] & fabric.flows["sink"].isin(slow.index)]
    with_good = met[~ends["slow"][met["source"]].to_numpy()].groupby("sink")
    counts = pd.DataFrame(
        {
            "rounds": met.groupby("sink").size(),
            "good_rounds": with_good.size(),
            "partners": with_good["source"].nunique(),
            "alone": with_good["alone"].sum(),
        }
    )
    slow = slow.join(counts.reindex(slow.index).fillna(0).astype(int))
    # With all its adapters at once, a healthy host can be the limit.
    return slow.assign(proven=(slow["good_rounds"] > 1) & (slow["alone"] > 0))


def _verdict(fabric: Fabric, end: dict[str, Any]) -> str:
    # On the CPU back end MPI's path is a rehearsal, and may be shared memory.
    is_real = end["kind"] == "port" or has_gpus(fabric.run)
    return "fail" if end["excess"] >= end["fail"] and is_real else "warn"


def _rates(end: dict[str, Any]) -> str:
    if not end["best"]:
        return "carries nothing"
    verb = "carries"
    if max(end["sent"], end["received"]) * (1 + end["warn"]) > end["healthy"]:
        verb = "sends" if end["sent"] < end["received"] else "receives"
    return (
        f"{verb} {bits(end['best'])}, {end['best'] / end['healthy']:.0%} of the "
        f"{bits(end['healthy'])} of the other ports of its rail"
    )


def _excess(end: dict[str, Any]) -> float:
    return float(end["excess"]) if end["best"] else math.nan


def _of_end(fabric: Fabric, end: dict[str, Any]) -> Symptom:
    partners = text.plural(end["partners"], "good partner")
    sentence = f"{_rates(end)}, in {text.plural(end['good_rounds'], 'round')} with {partners}"
    if end["kind"] != "port":
        part, cause = Part.of_node(end["node"]), RULES["resources"]["network"]["cause"]
        sentence = f"its network {sentence}"
    else:
        part, cause = Part("port", end["name"], end["node"], "", end["model"]), "slow-port"
        if not end["best"]:
            cause = "port-down"
        elif end["link_rate"] < end["usual_rate"]:
            cause = "port-trained-low"
            sentence += f"; it has trained at {bits(end['link_rate'])}"
            sentence += f", and the others at {bits(end['usual_rate'])}"
        elif end["pcie_rate"] < end["usual_pcie_rate"]:
            cause = "narrow-adapter-link"
            sentence += f"; its PCIe link carries {bits(end['pcie_rate'])}"
            sentence += f", and theirs {bits(end['usual_pcie_rate'])}"
    leaf = end["plugged_into"]
    if leaf and fabric.ends["node"][fabric.ends["plugged_into"] == leaf].nunique() == 1:
        sentence += f"; no other node of the job is on {leaf}, whose uplink could be the cause too"
    return Symptom(part, _verdict(fabric, end), cause, sentence, _excess(end), stands_out=True)


def _of_node(ports: list[Symptom]) -> Symptom:
    worst = ports[0]
    return Symptom(
        Part.of_node(worst.part.node),
        worst.verdict,
        RULES["resources"]["network"]["cause"],
        f"all its {len(ports)} ports are slow; {worst.part.name} {worst.sentence}",
        worst.excess,
        stands_out=True,
        via=tuple(port.part for port in ports),
    )


def _of_switch(fabric: Fabric, ends: pd.DataFrame) -> Symptom:
    (best,) = text.records(ends.nlargest(1, "best"))
    return Symptom(
        Part("switch", best["plugged_into"], ""),
        _verdict(fabric, best),
        "slow-switch",
        f"has no good port{on_rails(ends['rail'])}: the best of {len(ends)} {_rates(best)}",
        _excess(best),
        stands_out=True,
        via=tuple(parts_at(ends)),
    )


def _of_each_other(ends: pd.DataFrame) -> Symptom:
    (worst,) = text.records(ends.nsmallest(1, "best"))
    return Symptom(
        group_of(ends["node"]),
        "warn",
        RULES["resources"]["network"]["cause"],
        f"are slow with each other{on_rails(ends['rail'])}, and met no good partner that could "
        f"tell them apart; the slowest {_rates(worst)}",
        _excess(worst),
        stands_out=True,
        via=tuple(parts_at(ends)),
    )


def _left_out(fabric: Fabric) -> list[str]:
    if fabric.rows.empty:
        return []
    run, ends, rows = fabric.run, fabric.ends, fabric.rows
    ports = ends[(ends["kind"] == "port") & (ends["healthy"] > 0)]
    missing = []
    if ports.empty:
        is_flow = (run.cases["role"] == "link") & (run.cases["resource"] == "network")
        is_skipped = in_cases(run, is_flow) & (run.outcomes["status"] == "skipped")
        reasons = run.read("results", ["message"], is_skipped)["message"]
        why = f" ({reasons.iloc[0]})" if len(reasons) else ""
        missing.append(f"each adapter by itself, since MPI chose the path{why}")
    else:
        on_rail = run.components[(run.components["rail"] != "")]
        named = run.observations[run.observations["cause"].isin(["port-down", "port-missing"])]
        untested = on_rail.drop([*ports.index, *named["component"]], errors="ignore")
        if len(untested):
            reasons = rows["message"][rows["component"].isin(untested.index)]
            names = listed(untested["node"] + ":" + untested["name"])
            missing.append(f"the ports {names}" + (f" ({reasons.iloc[0]})" if len(reasons) else ""))
        if without := set(run.ranks["node"]) - set(on_rail["node"]):
            missing.append(
                f"the adapters of {text.host_list(without)}, which are like no other node's"
            )
        if ((ports["transport"] == "rdma") & (ports["memory"] == "host")).any():
            missing.append("GPUDirect RDMA, where the ports sent from host memory")
    if len(doubted := suspects(fabric).query("rounds == 1")):
        missing.append(f"whether {text.host_list(doubted['node'])} would be slow a second time")
    if len(unsteady := ends[ends["within_noise"]]):
        missing.append(
            f"the network speed of {text.host_list(unsteady['node'])}, since rates wandered too "
            "much between rounds (repeat the test when nothing else runs on the hosts)"
        )
    return missing


def check(facts: Facts) -> Iterator[Outcome]:
    fabric = facts.fabric
    if "network" not in facts.judged_resources:
        yield NotChecked("the network")
    yield from map(NotChecked, _left_out(fabric))
    ends = fabric.ends
    if len(silent := ends[(ends["kind"] == "port") & ~(ends["healthy"] > 0)]):
        words = f"the ports{on_rails(silent['rail'])}, of which none carried anything"
        yield NotChecked(words, parts_at(silent), is_required=True)
    if len(fabric.flows):
        yield from _symptoms(fabric)
        # Two ends only ever meet each other.
        has_peers = ends.groupby("lane")["lane"].transform("size") > 2
        good = parts_at(ends[has_peers & ~ends["slow"]])
        yield Passed(good, "the other ports of its rail", among_peers=True)
