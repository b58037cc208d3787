"""What a table of nccl-tests says: which collective it is, on which GPUs, and how fast."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from statistics import median

from gpumuster.file.errors import InputError
from gpumuster.file.tools.nccl_tables import HEADER, RANK, SETTINGS, Device, Line, Table, tables_in
from gpumuster.file.tools.record import Output, Record, Row, Stated

TOOL = "nccl-tests"
MOST_GPUS = 131_072
# By their programs' names. One that holds another's name comes first.
COLLECTIVES = {
    "allreduce": "allreduce",
    "reducescatter": "reduce-scatter",
    "allgather": "allgather",
    "alltoallv": "all-to-allv",
    "alltoall": "all-to-all",
    "sendrecv": "sendrecv",
    "broadcast": "broadcast",
    "hypercube": "hypercube",
    "reduce": "reduce",
    "gather": "gather",
    "scatter": "scatter",
}
IN_PARTS = ("reduce-scatter", "allgather", "all-to-all", "all-to-allv", "gather", "scatter")


def is_in(line: str) -> bool:
    return bool(HEADER.match(line) or SETTINGS.match(line) or RANK.match(line))


def collective_in(name: str) -> str:
    """Of a program or a file. Empty for none."""
    letters = re.sub("[^a-z]", "", name.lower())
    return next((own for key, own in COLLECTIVES.items() if key in letters), "")


def _fitting(line: Line, gpus: int) -> list[str]:
    """The collectives that print such a line, the likeliest first. `gpus` may be 0."""
    if line.bytes > line.part_bytes:
        if line.has_root:
            return ["gather", "scatter"]
        if line.reduces:
            return ["reduce-scatter"]
        return [["all-to-all", "allgather"], ["all-to-all"], ["allgather"]][min(line.checks, 2)]
    if line.has_root:
        return ["reduce" if line.reduces else "broadcast"]
    is_direct = abs(line.bus_rate - line.algorithm_rate) < 0.01 * line.bus_rate
    if line.checks == 1 or (is_direct and gpus > 2):
        return ["sendrecv"]
    return ["allreduce", "sendrecv"] if is_direct else ["allreduce"]


def _collective_of(table: Table, line: Line, output: Output, stated: Stated) -> str:
    if named := collective_in(table.program) or stated.collective:
        return named
    fitting, hint = _fitting(line, len(table.devices)), collective_in(output.file.split("/")[-1])
    # A file's name counts where the columns do not speak against it.
    if hint in fitting or (hint in IN_PARTS and fitting[0] in IN_PARTS and not line.reduces):
        return hint
    hosts = len({device.host for device in table.devices.values()}) or stated.nodes
    # Inside a node the two should be nearly as fast.
    if "allgather" in fitting[1:] and hosts > 1:
        raise InputError(f"{output.file} may be of allgather or of all-to-all; give --collective")
    return fitting[0]


def _bus_factor(collective: str, gpus: int) -> float:
    share = (gpus - 1) / gpus
    return 2 * share if collective == "allreduce" else share if collective in IN_PARTS else 1


def _stated_devices(line: Line, collective: str, output: Output, stated: Stated) -> list[Device]:
    """For an excerpt without the Rank lines."""
    lacking = {"GPU model": "--gpu-model", "number of nodes": "--nodes"}
    given = (stated.gpu_model, stated.nodes)
    lacking = {key: lacking[key] for key, value in zip(lacking, given, strict=True) if not value}
    fitting = []
    for each in [stated.gpus_per_node] if stated.gpus_per_node else range(1, 17):
        gpus = max(stated.nodes, 1) * each
        bus_rate = line.algorithm_rate * _bus_factor(collective, gpus)
        # Both rates have two decimals, or four digits.
        fits = abs(bus_rate - line.bus_rate) <= 0.016 + 2e-4 * bus_rate
        if line.bytes == gpus * line.part_bytes if line.bytes > line.part_bytes else fits:
            fitting.append(each)
    if stated.nodes and len(fitting) != 1 and not stated.gpus_per_node:
        lacking["number of GPUs in a node"] = "--gpus-per-node"
    if lacking:
        raise InputError(
            f"{output.file} does not say its {' or its '.join(lacking)}; "
            f"give {' and '.join(lacking.values())}"
        )
    if not fitting or stated.nodes * fitting[0] > MOST_GPUS:
        raise InputError(
            f"{output.file} is not of {collective} on {stated.nodes} nodes of "
            f"{stated.gpus_per_node} GPUs; correct --nodes or --gpus-per-node"
        )
    hosts = [f"{output.node} node {number + 1}" for number in range(stated.nodes)]
    return [
        Device(0, host, index, "", "")
        for host in (hosts if stated.nodes > 1 else [output.node])
        for index in range(fitting[0])
    ]


def _ranks_of(table: Table, devices: list[Device], output: Output, record: Record) -> list[Row]:
    stated, ranks = record.stated, []
    hosts = {host: number for number, host in enumerate(dict.fromkeys(d.host for d in devices))}
    of_host = {host: 1e6 / 8 * sum(own.values()) for host, own in table.log.adapters.items()}
    # With `srun --gpus-per-task` every rank has device 0, and only the bus tells them apart.
    seen: dict[str, set[int]] = defaultdict(set)
    for device in devices:
        is_local = device.host == "localhost" or (not table.devices and len(hosts) == 1)
        node = output.node if is_local else device.host
        record.node(node, output.is_host_named if is_local else bool(table.devices))
        index = len(seen[node]) if device.index in seen[node] else device.index
        seen[node].add(index)
        rank = record.gpu(node, TOOL, index, device.address, gpu_model=device.model)
        if stated.nvlink_domains:
            rank["nvlink_domain"] = str(hosts[device.host] * stated.nvlink_domains // len(hosts))
        if of_host:
            rank["network_rate"] = of_host.get(device.host, min(of_host.values()))
        ranks.append(rank)
    # Several ranks on one GPU wait for each other.
    if len({rank["rank"] for rank in ranks}) < len(ranks):
        raise InputError(f"{output.file} has several ranks on one GPU; run one rank for each")
    return ranks


def read(output: Output, record: Record) -> None:
    for table in tables_in(output):
        _enter(table, output, record)


def _enter(table: Table, output: Output, record: Record) -> None:
    """The largest size speaks for the table."""
    stated, size = record.stated, max(line.bytes for line in table.lines)
    lines = [line for line in table.lines if line.bytes == size]
    collective = _collective_of(table, lines[0], output, stated)
    devices = [device for _, device in sorted(table.devices.items())]
    devices = devices or _stated_devices(lines[0], collective, output, stated)
    teams = defaultdict(list)
    for device, rank in zip(devices, _ranks_of(table, devices, output, record), strict=True):
        teams[device.group].append(rank)
    first = next(iter(teams.values()))
    if len(first) < 2:
        raise InputError(f"{output.file} is of one GPU, which sends nothing; run it on several")
    nodes = len({rank["node"] for rank in first})
    settings = table.log.settings | ({"NCCL_ALGO": stated.algorithm} if stated.algorithm else {})
    case = record.case(
        {rank["rank"] for team in teams.values() for rank in team},
        benchmark=TOOL,
        impl="nccl",
        variant=collective,
        collective=collective,
        bytes=size,
        role="team",
        scope="node" if nodes == 1 else "rail" if len(teams) > 1 else "job",
        resource="gpu-link" if nodes == 1 else "network",
        nccl_settings=" ".join(f"{name}={value}" for name, value in sorted(settings.items())),
    )
    moved = size * _bus_factor(collective, len(first))
    # A low rate has fewer digits than its time.
    seconds = median(
        moved / (1e9 * line.bus_rate) if line.bus_rate >= 1 else line.seconds for line in lines
    )
    outcome: Row = {"path": table.log.path}
    if wrong := sum(line.wrong for line in table.lines) or table.wrong:
        outcome |= {"status": "wrong", "message": f"{wrong:.0f} values arrived wrong"}
    elif not 0 < seconds < math.inf:
        raise InputError(f"{output.file} has no time for {size} bytes; run it again")
    for team in teams.values():
        lowest = min(rank["rank"] for rank in team)
        for rank in team:
            record.result(rank, case, seconds, team=lowest, **outcome)
