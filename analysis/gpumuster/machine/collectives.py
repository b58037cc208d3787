"""The bus bandwidth that a team of GPUs should reach in a collective. docs/expected-rates.md has
the formulas, and their error against published runs."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from gpumuster.machine.figure import Figure
from gpumuster.machine.links import CEILING, Links, Way, slowest_that_carries
from gpumuster.machine.rules import RULES

RULE = RULES["collectives"]
NETWORK = RULE["network"]
GBIT = 1e9 / 8
MIB = 1 << 20
# Those that send each byte once round a ring.
ONE_PASS = ("allgather", "reduce-scatter", "broadcast", "reduce")


@dataclass(frozen=True)
class Team:
    """All that its expected rate follows from."""

    collective: str
    bytes: float
    gpus: int
    nodes: int
    # The GPUs of its node that has the fewest.
    on_a_node: int
    # The NVLink domains that it spans, and the GPUs in the smallest. 0 where none is stated.
    domains: int
    in_a_domain: int
    links: Links
    # A GPU's share of its node's RDMA ports, in bytes a second, if that is known.
    port_rate: float
    # The transports that NCCL used, if they are known.
    path: str
    # NCCL_ALGO.
    algorithm: str

    def may_use(self, algorithm: str) -> bool:
        named = self.algorithm.lower()
        return not named or (algorithm in named) != named.startswith("^")


@dataclass(frozen=True)
class Unknown:
    """Why a team has no expected rate, with the cure."""

    why: str


def bus_factor(collective: str, gpus: float) -> float:
    """Bus bandwidth over bytes a second, as nccl-tests defines it."""
    factor = RULES["bus_factors"].get(collective)
    return float(factor * (gpus - 1) / gpus) if factor else 1


def _at_size(team: Team, figure: Figure, latency_us: float) -> Figure:
    moved = team.bytes * bus_factor(team.collective, team.gpus)
    return replace(figure, rate=moved / (moved / figure.rate + 1e-6 * latency_us))


def _inside(team: Team, way: Way, with_nvls: bool) -> Figure:
    """For an endless message, where nothing but that way limits it."""
    built, allow = team.links.built, f"that {way.words} allow"
    if way.kind == "pcie":
        # A ring crosses an uplink once, and all-to-all once for each GPU under it.
        if team.collective == "all-to-all" and (shared := team.links.shared_pcie) < way.rate:
            says = f"that a shared PCIe uplink, with {shared / 1e9:.0f} GB/s for each GPU, allows"
            return Figure(RULE["pcie"] * shared, "loose", says)
        return Figure(RULE["pcie"] * way.rate, "loose", allow)
    has_few = way.kind == "direct" or team.gpus == 2
    ring = RULE["few_links"] if has_few else built["ring"]
    if team.collective == "allreduce":
        gpus = min(team.gpus, RULE["nvls_full_from_gpus"])
        nvls = built["nvls"] * 2 * (gpus - 1) / (gpus + 1)
        if with_nvls and not has_few and nvls > ring:
            return Figure(nvls * way.rate, "nvlink", f"that {way.words} with NVLS allow")
        return Figure(ring * way.rate, "nvlink", f"{allow} in a ring")
    if team.collective in ONE_PASS:
        share = RULE["one_pass"] * ring
    else:
        share = min(RULE["all_to_all"], ring)
    # What has been published is of these, on an NVSwitch.
    is_published = not has_few and team.collective in (*ONE_PASS, "all-to-all")
    return Figure(share * way.rate, "nvlink" if is_published else "loose", allow)


def _on_nvlink(team: Team, way: Way, with_nvls: bool) -> Figure:
    latency = RULE["latency_us"] * max(1, team.gpus / RULE["latency_from_gpus"])
    return _at_size(team, _inside(team, way, with_nvls), latency)


def _line_rate(team: Team, together: int, port: float) -> float:
    """The bus bandwidth at which the ports are full. Each `together` GPUs are joined by NVLink."""
    if team.collective == "all-to-all":
        return port * (team.gpus - 1) / (team.gpus - team.on_a_node)
    return port if team.collective == "sendrecv" else port * together


def _across(team: Team, together: int, port: float, way: Way, with_nvls: bool) -> Figure:
    most = GBIT * NETWORK["most_gbit_per_s_for_a_gpu"]
    is_ring = team.collective in ("allreduce", *ONE_PASS)
    share = NETWORK["share"] if is_ring else NETWORK["all_to_all"]
    rate = share * _line_rate(team, together, min(port, most))
    says = f"that {min(port, most) / GBIT:.0f} Gb/s of network for each GPU allows"
    basis = {"allreduce": "network", "sendrecv": "loose"}.get(team.collective, "crowded-network")
    is_staged = "NET/" in team.path and "/GDRDMA" not in team.path
    figure = Figure(rate, "loose" if is_staged else basis, says)
    inside = _inside(team, way, with_nvls)
    is_tree = team.collective == "allreduce" and team.may_use("tree")
    if (
        is_tree
        and team.gpus == 2 * together
        and way.kind == "switch"
        and together >= NETWORK["two_node_tree_from_gpus"]
    ):
        # Between two nodes each byte crosses the network once, where a ring sends it twice.
        ring = _inside(team, way, False)
        by_tree = inside.rate if inside != ring else RULE["tree"] * ring.rate
        by_tree = min(by_tree, rate * bus_factor("allreduce", team.gpus))
        if by_tree > rate:
            is_full = by_tree < rate * bus_factor("allreduce", team.gpus)
            figure = replace(figure, rate=by_tree, says=inside.says if is_full else says)
            figure = replace(figure, says=figure.says.replace("in a ring", "in a tree"))
    if together > 1 and inside.rate < figure.rate:
        figure = replace(figure, rate=inside.rate, says=inside.says)
    if way.kind == "pcie" and together > 1:
        figure = replace(figure, basis="loose")
    in_ring = _at_size(team, figure, NETWORK["latency_us_for_a_gpu"] * team.gpus)
    if not is_tree:
        return in_ring
    latency = NETWORK["latency_us_for_a_level"] * math.log2(team.nodes)
    in_tree = _at_size(team, replace(figure, rate=figure.rate / 2), latency)
    return max(in_ring, in_tree, key=lambda each: each.rate)


def _passes(figure: Figure, measured: float) -> bool:
    return measured >= figure.limit("warn")


def _figure(team: Team, measured: float, with_nvls: bool) -> Figure | Unknown:
    links = team.links
    ways = [links.by_pcie()] if "SHM" in team.path else links.ways(team.on_a_node)
    if team.nodes == 1:
        return _on_nvlink(team, slowest_that_carries(ways, measured), with_nvls)

    in_rack = links.by_nvlink(team.gpus)[-1:]
    uses_racks = bool(in_rack) and ("NET/" not in team.path or "MNNVL" in team.path)
    if uses_racks and team.domains == 1:
        return _on_nvlink(team, in_rack[0], with_nvls)
    port, rack_gpus = team.port_rate, links.family.get("rack_gpus", 0)
    if uses_racks and links.is_of_tool and rack_gpus and not team.domains:
        fastest = port if port > 0 else GBIT * NETWORK["fastest_port_gbit_per_s"]
        is_beyond_ports = measured > CEILING * _line_rate(team, team.on_a_node, fastest)
        is_ring = team.collective in ("allreduce", *ONE_PASS)
        as_one_rack = _on_nvlink(team, in_rack[0], with_nvls)
        if (is_ring or team.gpus <= rack_gpus) and (
            is_beyond_ports or _passes(as_one_rack, measured)
        ):
            return as_one_rack
        if (is_ring or team.gpus <= rack_gpus) and not port > 0:
            return Unknown("how many NVLink racks it spans is not known; give --nvlink-domains")
    together, way = team.on_a_node, ways[0]
    if uses_racks and 1 < team.domains < team.nodes:
        together, way = team.in_a_domain, in_rack[0]
    if port > 0 and (links.is_of_tool or "NET/Socket" not in team.path):
        return _across(team, together, port, way, with_nvls)
    if not links.is_of_tool:
        return Unknown("it used no RDMA ports whose rate is known")
    if usual := GBIT * links.built["port_gbit_per_s"] * links.joins_all:
        figure = _across(team, together, usual, way, with_nvls)
        # A smaller network may be all that was built. Many GPUs of a rack share the ports, though.
        if _passes(figure, measured) or (together > team.on_a_node and figure.basis == "network"):
            return figure
    return Unknown("the nodes' network is not known; give --network-gbit-s, or their ibstat")


def team_figure(team: Team, measured: float) -> Figure | Unknown:
    """`measured` only decides between machines and algorithms that the record leaves open."""
    if not team.links.built:
        return Unknown(
            f"{team.links.model or 'the model'} is not known"
            + "; name a model that is built like it with --gpu-model" * team.links.is_of_tool
        )
    if team.collective not in ("allreduce", "all-to-all", "sendrecv", *ONE_PASS):
        return Unknown(f"no rate is known for {team.collective}")
    if team.bytes < 0.99 * MIB * (least := (RULE if team.nodes == 1 else NETWORK)["least_mib"]):
        return Unknown(f"under {least} MiB the time is mostly latency; run larger sizes")
    may_use_nvls = team.may_use("nvls") and (not team.path or "NVLS" in team.path)
    figure = _figure(team, measured, may_use_nvls)
    if team.path or (isinstance(figure, Figure) and _passes(figure, measured)):
        return figure
    return _figure(team, measured, False)
