"""What the network test covered and what it left out, in words."""

from __future__ import annotations

from gpumuster import text
from gpumuster.fabric.flows import LIKE, Fabric, bits, listed
from gpumuster.fabric.ports import suspects
from gpumuster.fabric.rails import expected_rate
from gpumuster.fabric.switches import WARN, uplinks
from gpumuster.rates import in_cases


def checked_lines(fabric: Fabric) -> list[str]:
    lines = []
    for _, like in fabric.ends[fabric.ends["best"] > 0].groupby([*LIKE, "path"]):
        (first,) = text.records(like.head(1))
        rate = like["best"].median()
        who = f"{len(like)} nodes through MPI"
        if first["kind"] == "port":
            who = f"{len(like)} {first['link_layer']} ports of {listed(like['rail'])}"
            who += f" ({first['path']})"
        expected, words = expected_rate(first, like)
        held = f", {rate / expected:.0%} of the {bits(expected)} {words}" if expected else ""
        lines.append(f"{who}: {bits(rate)}{held}")
    for level in reversed(range(fabric.switches.shape[1])):
        if len(loaded := uplinks(fabric, level)):
            share = min(loaded["share"].median(), 1)
            is_thin = 0 < share < 1 / (1 + WARN)
            lines.append(
                f"the uplinks of {listed(loaded['switch'])}: {share:.0%} of what their nodes offer"
                + (f", as in a tree that is oversubscribed {1 / share:.1f}:1" if is_thin else "")
            )
    return lines


def unchecked(fabric: Fabric) -> list[str]:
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
        if (ports["path"] == "rdma, host memory").any():
            missing.append("GPUDirect RDMA, where the ports sent from host memory")
    if ends["node"].nunique() > 2 and not fabric.switches.shape[1]:
        missing.append("each switch by itself, since SLURM_TOPOLOGY_ADDR names none")
    if len(doubted := suspects(fabric).query("rounds == 1")):
        missing.append(f"whether {text.host_list(doubted['node'])} would be slow a second time")
    if len(unsteady := ends[ends["within_noise"]]):
        missing.append(
            f"the network speed of {text.host_list(unsteady['node'])}, since rates wandered too "
            "much between rounds (repeat the test when nothing else runs on the hosts)"
        )
    return missing
