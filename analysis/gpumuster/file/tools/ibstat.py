"""The ports in the output of ibstat, with their roles as src/network/port_roles.cpp gives them."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import multimode

from gpumuster.file.errors import InputError
from gpumuster.file.tools.record import Output, Record

TOOL = "ibstat"
ADAPTER = re.compile(r"CA:? ['‘](.{1,64})['’]$")  # noqa: RUF001
PORT = re.compile(r"Port (\d{1,3}):$")
FAILED = re.compile(r"ibpanic: .*?stat of IB device '(.{1,64}?)' failed(.*)")
LAYERS = {"InfiniBand": "InfiniBand", "IB": "InfiniBand", "Ethernet": "RoCE", "Unknown": "Unknown"}
GBIT = 1e9 / 8
# A port beyond a good one for each GPU may be spare. Few nodes have more than this.
USUAL_GPUS = 8


@dataclass(frozen=True)
class Port:
    node: str
    name: str
    card: str
    model: str
    firmware: str
    guid: str
    layer: str
    state: str
    gbit_s: float

    @property
    def kind(self) -> tuple[str, str]:
        return self.layer, self.model

    @property
    def is_cabled(self) -> bool:
        return self.state != "Down"


def is_in(line: str) -> bool:
    return ADAPTER.match(line) is not None


def ports_in(output: Output, record: Record) -> list[Port]:
    record.node(output.node, output.is_host_named)
    adapters: list[tuple[str, dict[str, str], dict[int, dict[str, str]]]] = []
    fields: dict[str, str] = {}
    for line in output.lines:
        if found := ADAPTER.match(line):
            adapters.append((found[1], fields := {}, {}))
        elif adapters and (found := PORT.match(line)):
            fields = adapters[-1][2][int(found[1])] = {}
        elif found := FAILED.match(line):
            number = record.component("port", found[1], output.node)
            record.source(
                number, "port-state", False, why_not=f"ibstat failed{found[2]}", required=1
            )
        else:
            name, _, value = line.partition(":")
            fields.setdefault(name, value.strip())
    ports: dict[str, Port] = {}
    for name, adapter, own in adapters:
        if not own or adapter.get("Number of ports", str(len(own))) != str(len(own)):
            raise output.cut_off(f"in {name}")
        for number, fields in own.items():
            rate = re.match(r"\d{1,5}(\.\d)?", fields.get("Rate", ""))
            if not rate or "State" not in fields or fields.get("Link layer") not in LAYERS:
                raise output.cut_off(f"in {name}")
            port = Port(
                output.node,
                name if number == 1 else f"{name}:{number}",
                adapter.get("System image GUID", "").strip("0x") or name,
                adapter.get("CA type", ""),
                adapter.get("Firmware version", ""),
                adapter.get("Node GUID", ""),
                LAYERS[fields["Link layer"]],
                fields["State"],
                float(rate[0]),
            )
            if ports.setdefault(port.name, port).guid != port.guid:
                raise InputError(
                    f"{output.file} has {name} twice; give each node a file of its own"
                )
    return list(ports.values())


def _count(ports: list[Port]) -> int:
    """A card's second port counts only where it is cabled."""
    return max(len({port.card for port in ports}), sum(port.is_cabled for port in ports))


def _for_jobs(ports: list[Port], best: dict[tuple[str, str], float], gpus: int) -> list[Port]:
    """Those of the kind in use that has the most bandwidth in all, less the spare ones."""
    kinds = defaultdict(list)
    for port in ports:
        if port.kind in best:
            kinds[port.layer, best[port.kind]].append(port)
    if not kinds:
        return []
    chosen = kinds[max(kinds, key=lambda k: (k[1] * _count(kinds[k]), k[1], k[0] == "InfiniBand"))]
    good = [port for port in chosen if port.state == "Active" and port.gbit_s >= best[port.kind]]
    if not good:
        return chosen
    cards = {port.card for port in good}

    def is_spare(port: Port) -> bool:
        is_short = port.state == "Down" or (
            port.state == "Active" and port.gbit_s < best[port.kind]
        )
        return is_short and (port.card in cards or len(good) >= gpus)

    return [port for port in chosen if not is_spare(port)]


def enter(ports: list[Port], record: Record) -> dict[str, float]:
    """Takes all nodes' ports. Gives each node's bytes a second for jobs."""
    rates, of_node = defaultdict(list), defaultdict(list)
    for port in ports:
        of_node[port.node].append(port)
        if port.state == "Active":
            rates[port.kind].append(port.gbit_s)
    best = {port.kind: 0.0 for port in ports if port.is_cabled}
    best |= {kind: max(own) for kind, own in rates.items()}
    usual = {kind: max(multimode(own)) for kind, own in rates.items()}
    gpus = Counter(rank["node"] for rank in record.rows["ranks"])
    totals = {}
    for node, own in of_node.items():
        count = record.stated.gpus_per_node or record.node(node).get("gpus_seen") or gpus[node]
        chosen = set(_for_jobs(own, best, count or USUAL_GPUS))
        totals[node] = GBIT * sum(best[port.kind] for port in chosen)
        cards = defaultdict(set)
        for port in own:
            cards[port.kind].add(port.card)
        for port in own:
            # They may be all its ports for jobs, with those for storage left.
            is_idle = port.kind not in best and len(cards[port.kind]) > len(chosen)
            _enter_port(port, port in chosen, is_idle, usual, best, record)
    return totals


def _enter_port(
    port: Port,
    is_chosen: bool,
    is_idle: bool,
    usual: dict[tuple[str, str], float],
    best: dict[tuple[str, str], float],
    record: Record,
) -> None:
    number = record.component(
        "port",
        port.name,
        port.node,
        model=port.model,
        serial=port.guid,
        firmware=port.firmware,
        link_layer=port.layer,
        link_rate=GBIT * port.gbit_s,
        used_for="jobs" * (is_chosen or is_idle),
    )
    why_not = "" if is_chosen or is_idle else "taken to be spare or for storage"
    record.source(number, "port-state", not why_not, why_not=why_not)
    if is_idle:
        record.observe(number, "rail-down", TOOL)
    elif is_chosen and port.state != "Active":
        record.observe(number, "port-inactive" if port.is_cabled else "port-down", TOOL)
    elif is_chosen and port.gbit_s < best[port.kind]:
        is_odd = port.gbit_s < usual[port.kind]
        cause = "port-trained-low" if is_odd else "ports-trained-low"
        reference = (usual if is_odd else best)[port.kind]
        record.observe(number, cause, TOOL, value=port.gbit_s, reference=reference)
