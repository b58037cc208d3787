"""The copies between GPUs, and to and from the host, in the output of nvbandwidth."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from gpumuster.file.errors import InputError
from gpumuster.file.tools.record import Output, Record, Row, pci_address

TOOL = "nvbandwidth"
# It prints only rates. This is its usual buffer, which turns them into times.
BYTES = 512 << 20
MOST_GPUS = 576
RUNNING = re.compile(r"Running (\w+_(?:ce|sm|copy))\.$")
TITLE = re.compile(r"memcpy (CE|SM) ([CG]PU)\(row\) (->|<-|<->) GPU\(column\) (\w+ )?bandwidth")
DEVICE = re.compile(
    r"(?:Process +(\d{1,4}) \((\S+)\): d|D)evice (\d{1,3}): (.+?)"
    r"(?: \(([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2})\))?$"
)
RATE = re.compile(r"\d{1,6}\.\d\d|N/A")
# The others time many copies at once, which no published figure covers.
JUDGED = re.compile(
    r"(multinode_)?device_to_device_(bidirectional_)?memcpy|(host_to_device|device_to_host)_memcpy"
)


@dataclass
class Table:
    test: str
    title: re.Match[str]
    columns: int = 0
    rows: list[list[str]] = field(default_factory=list)


def is_in(line: str) -> bool:
    return line.startswith("nvbandwidth Version") or bool(RUNNING.match(line) or TITLE.match(line))


def _tables_in(output: Output) -> Iterator[Table]:
    test, table, is_open = "", None, False
    has_sums = any(line.startswith(("nvbandwidth Version", "SUM ")) for line in output.lines)
    for line in [*output.lines, ""]:
        words = line.split()
        if table and words and not table.columns and all(map(str.isdecimal, words)):
            table.columns = len(words)
            continue
        if table and words and words[0] == str(len(table.rows)) and table.columns:
            if len(words) != table.columns + 1 or not all(map(RATE.fullmatch, words[1:])):
                raise output.cut_off(f"in a row of {test or 'its table'}")
            table.rows.append(words[1:])
            continue
        if table:
            if (
                len(table.rows) < (table.columns if table.title[2] == "GPU" else 0)
                or not table.rows
            ):
                raise output.cut_off(f"in the table of {test or 'copies'}")
            is_open = is_open and has_sums
            yield table
        table = Table(test, title) if (title := TITLE.match(line)) else None
        if running := RUNNING.match(line):
            test, is_open = running[1], True
        elif line.startswith(("SUM ", "Waived")):
            is_open = False
        elif re.match(r"ERROR|Error|\[CUDA_ERROR|Invalid value", line):
            raise InputError(
                f"{output.file} is of a test that did not finish ({line[:200]}); mend that and run "
                "it again, or let gpumuster-job find the part at fault"
            )
    if is_open and (has_sums or JUDGED.match(test)):
        raise output.cut_off(f"in {test}")


def _gpus_in(output: Output, count: int, record: Record) -> list[Row]:
    node, is_named, devices = output.node, output.is_host_named, {}
    for before, line in zip(["", *output.lines], output.lines, strict=False):
        if found := DEVICE.match(line):
            devices[int(found[1] or found[3])] = found
            # Since version 0.7 the host's name stands above them.
            if line.startswith("Device 0") and re.fullmatch(r"[A-Za-z0-9][\w.-]*", before):
                node, is_named = (node, True) if is_named else (before, True)
    if not devices and not record.stated.gpu_model:
        raise InputError(f"{output.file} does not say its GPU model; give --gpu-model")
    if (count := max(count, len(devices))) > MOST_GPUS:
        raise InputError(f"{output.file} has over {MOST_GPUS} GPUs; test fewer at a time")
    model = next((found[4] for found in devices.values()), "")
    ranks = []
    for number in range(count):
        found = devices.get(number)
        _, host, index, own, address = found.groups("") if found else ("", "", number, model, "")
        record.node(host or node, is_named or bool(host))
        address = address and pci_address(address)
        ranks.append(record.gpu(host or node, TOOL, int(index), address, gpu_model=own))
    return ranks


def read(output: Output, record: Record) -> None:
    tables = [table for table in _tables_in(output) if JUDGED.match(table.test) or not table.test]
    # Where both directions have tables of their own, their total says nothing more.
    apart = {table.test for table in tables if table.title[4] not in (None, "Total ")}
    tables = [
        table
        for table in tables
        if not (table.title[4] == "Total " and table.test in apart)
        and (table.title[2] == "GPU" or table.title[3] != "<->")
    ]
    if not tables:
        raise InputError(
            f"{output.file} has no table that can be judged; run nvbandwidth with -t "
            "device_to_device_memcpy_write_ce host_to_device_memcpy_ce device_to_host_memcpy_ce"
        )
    gpus = _gpus_in(output, max(table.columns for table in tables), record)
    for table in tables:
        (_enter_pairs if table.title[2] == "GPU" else _enter_host_copies)(table, gpus, record)


def _case(table: Table, gpus: list[Row], record: Record, **row: object) -> int:
    variant = f"{table.test or table.title[0]} {table.title[4] or ''}".strip()
    ranks = {gpu["rank"] for gpu in gpus}
    return record.case(ranks, benchmark=TOOL, impl="cuda", variant=variant, bytes=BYTES, **row)


def _rate(word: str) -> float:
    return 0 if word == "N/A" else 1e9 * float(word)


def _enter_pairs(table: Table, gpus: list[Row], record: Record) -> None:
    both_ways = int(table.title[3] == "<->")
    case = _case(
        table, gpus, record, role="team", scope="pair", resource="gpu-link", both_ways=both_ways
    )
    directions = 2 if table.title[4] == "Total " else 1
    for one, row in zip(gpus, table.rows, strict=False):
        for other, word in zip(gpus, row, strict=False):
            sender, receiver = (other, one) if table.title[3] == "<-" else (one, other)
            # A pair without peer access has no rate.
            if one is not other and (rate := _rate(word) / directions):
                ends = {"partner": receiver["rank"], "peer": receiver["component"]}
                team = min(one["rank"], other["rank"])
                record.result(sender, case, BYTES / rate, team=team, **ends)


def _enter_host_copies(table: Table, gpus: list[Row], record: Record) -> None:
    name = "copy to-device" if table.title[3] == "->" else "copy to-host"
    case = _case(table, gpus, record, resource="host-link", rated=1, rate_name=name)
    for gpu, column in zip(gpus, zip(*table.rows, strict=True), strict=False):
        if rate := max(map(_rate, column)):
            record.result(gpu, case, BYTES / rate)
