"""Finds the tables in the output of nccl-tests, whose columns differ between its versions."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field

from gpumuster.file.errors import InputError
from gpumuster.file.tools.nccl_log import NcclLog
from gpumuster.file.tools.record import Output, pci_address

HEADER = re.compile(r"#? *(?:timestamp +)?(?:size|bytes) +(?:count|N) +type\b")
RANK = re.compile(
    r"#? *Rank +(\d{1,7}) (?:Group +(\d{1,7}) )?(?:Pid +\d+ )?on +(\S+) device +(\d{1,3}) "
    r"\[(?:0x\w+|([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}))\] *(.*)"
)
PROGRAM = re.compile(r"#? *Collective test starting: (\S+)")
SETTINGS = re.compile(r"#? *nThread .*?maxBytes (\d{1,20})")
FOOTER = re.compile(r"#? *Out of bounds values *: *(\d+) +(?:OK|FAILED)")
FAILURE = re.compile(r"Test (?:NCCL |CUDA )?failure|Test timeout")
TIMESTAMP = re.compile(r"\[?\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\]?")
NUMBER = re.compile(r"-?\d{1,20}(?:\.\d{1,9})?(?:e[+-]\d\d)?|N/A|-?nan|inf")
TYPE = re.compile(r"half|float|double|char|u?int(?:8|32|64)?|bfloat16|f8e\dm\d|fp8\w*")
TYPE_BYTES = {"half": 2, "bfloat16": 2, "float": 4, "int": 4, "int32": 4, "uint32": 4}
TYPE_BYTES |= {"double": 8, "int64": 8, "uint64": 8}


@dataclass(frozen=True)
class Device:
    group: int
    host: str
    index: int
    address: str
    model: str


@dataclass(frozen=True)
class Line:
    """Of one size. The rates, in GB/s, are of the faster of its two ways."""

    bytes: int
    # The bytes of its `count`, which is one rank's part where a collective has parts.
    part_bytes: int
    reduces: bool
    has_root: bool
    seconds: float
    algorithm_rate: float
    bus_rate: float
    wrong: float
    # Whether it was checked out of place alone, in place too, or not at all.
    checks: int


@dataclass
class Table:
    program: str = ""
    largest: int = 0
    devices: dict[int, Device] = field(default_factory=dict)
    columns: list[str] = field(default_factory=list)
    lines: list[Line] = field(default_factory=list)
    # The count of wrong values in its footer, if it has one.
    wrong: int | None = None
    log: NcclLog = field(default_factory=NcclLog)


def _number(word: str) -> float:
    return math.nan if word == "N/A" else float(word)


def _line_of(words: list[str], columns: list[str]) -> Line | None:
    """None until it has all its columns."""
    numbers = [word for word in words[3:] if NUMBER.fullmatch(word)]
    root = numbers.pop(0) if "root" in columns and numbers else "-1"
    first = next(place for place, name in enumerate(columns) if name.endswith("time"))
    names = [name for name in columns[first:] if name != "timestamp"]
    if len(numbers) < len(names) or not NUMBER.fullmatch(words[-1]):
        return None
    values = list(map(_number, numbers))
    ways = [values[at - 2 : at + 1] for at, name in enumerate(names) if name == "busbw"]
    time, algorithm_rate, bus_rate = max(ways, key=lambda way: way[2])
    # Earlier versions have the largest rounding error here, which is no fault.
    wrong = [value for name, value in zip(names, values, strict=False) if name == "#wrong"]
    checked = [value for name, value in zip(names, values, strict=False) if name in CHECKS]
    return Line(
        int(words[0]),
        int(words[1]) * TYPE_BYTES.get(words[2], 1),
        words[3].isalpha() and words[3] != "none",
        not root.startswith("-"),
        1e-6 * time,
        algorithm_rate,
        bus_rate,
        sum(count for count in wrong if count > 0),
        sum(count >= 0 for count in checked),
    )


CHECKS = ("#wrong", "error", "res")


def _begins_a_line(words: list[str]) -> bool:
    sizes = all(re.fullmatch(r"[0-9]{1,18}", word) for word in words[:2])
    return len(words) > 2 and sizes and TYPE.fullmatch(words[2]) is not None


def tables_in(output: Output) -> list[Table]:
    tables = [table := Table()]
    # Of a line that one of NCCL's messages has split.
    begun: list[str] = []
    for whole in output.lines:
        if FAILURE.search(whole):
            raise InputError(
                f"{output.file} is of a test that did not finish ({whole[:200]}); mend that and "
                "run it again, or let gpumuster-job find the part at fault"
            )
        if not (line := table.log.without_message(whole)):
            continue
        words = TIMESTAMP.sub("", line).split()
        if _begins_a_line(words) and table.columns:
            begun = words
        elif begun and words and all(map(NUMBER.fullmatch, words)):
            begun += words
        else:
            table = _enter_heading(line, tables, output)
            continue
        if found := _line_of(begun, table.columns):
            table.lines.append(found)
            begun = []
    if begun:
        raise output.cut_off(f"in the line of {begun[0]} bytes")
    _check_whole(table, output)
    return tables


def _enter_heading(line: str, tables: list[Table], output: Output) -> Table:
    """Gives the table that the next lines belong to."""
    found = PROGRAM.match(line) or SETTINGS.match(line) or RANK.match(line) or HEADER.match(line)
    if found and tables[-1].lines:
        _check_whole(tables[-1], output)
        tables.append(Table())
    table = tables[-1]
    if not found:
        if footer := FOOTER.match(line):
            table.wrong = int(footer[1][:18])
    elif found.re is PROGRAM:
        table.program = found[1]
    elif found.re is SETTINGS:
        table.largest = int(found[1])
    elif found.re is RANK:
        rank, group, host, index, address, model = found.groups("")
        device = Device(int(group or 0), host, int(index), address and pci_address(address), model)
        table.devices[int(rank)] = device
        table.log.hosts.add(host)
    elif re.search(r"time +algbw +busbw", line):
        table.columns = line.lstrip("# ").split()
    return table


def _check_whole(table: Table, output: Output) -> None:
    if not table.lines:
        raise output.cut_off("before its first result")
    last = table.lines[-1]
    # Only the footer of an earlier version says whether its values were right.
    is_settled = "#wrong" in table.columns or not last.checks
    if (
        table.largest
        and table.wrong is None
        and not (is_settled and 2 * last.bytes > table.largest)
    ):
        raise output.cut_off(f"after {last.bytes} of {table.largest} bytes")
    if table.devices and len(table.devices) <= max(table.devices):
        raise InputError(f"{output.file} lacks some of its Rank lines; give the whole output")
