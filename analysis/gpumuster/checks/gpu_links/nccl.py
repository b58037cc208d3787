"""Whether NCCL is there, can use the NVSwitches, and sends by the RDMA ports that a node has."""

from __future__ import annotations

from collections.abc import Iterator

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.gpu_links.rows import team_rows
from gpumuster.checks.network.flows import parts_at
from gpumuster.checks.outcomes import Outcome, Part, Passed, Symptom

NAME = "nccl"


def check(facts: Facts) -> Iterator[Outcome]:
    run, ports = facts.run, facts.run.components
    yield from facts.sources.outcomes([NAME], "gpu")
    if not (run.cases["impl"] == NAME).any():
        return
    rows = team_rows(run, run.cases["impl"] == NAME)
    rows = rows[(rows["status"] == "ok") & (rows["shared"] == 0)]
    # Only an RDMA port has a GUID.
    is_rdma = ports["link_layer"].isin(["InfiniBand", "EFA", "Slingshot"]) | (ports["serial"] != "")
    is_up = (ports["kind"] == "port") & (ports["used_for"] == "jobs") & is_rdma
    down = {each.part for each in facts.conditions.observed if each.cause == "port-down"}
    with_rdma = {port.node for port in parts_at(ports[is_up]) if port not in down}
    sockets = [path for path in rows["path"].unique() if "NET/Socket" in path]
    slow = rows[rows["path"].isin(sockets) & rows["node"].isin(with_rdma)]
    for row in text.records(slow.drop_duplicates("node")):
        yield Symptom(
            Part.of_node(row["node"]),
            "warn",
            "nccl-sockets",
            "its NCCL sends by sockets, though it has active RDMA ports",
            tests=frozenset({facts.tests[row["case"]]}),
        )
    yield Passed(
        facts.parts_of(rows["rank"]),
        "the transports that its node has",
        parts_in=lambda test: facts.parts_in(rows, test),
    )
