"""The Xids in the nodes' kernel logs that are the hardware's, and that may be this job's."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from gpumuster.file.dead_jobs.patterns import KERNEL_KINDS
from gpumuster.file.dead_jobs.record import Event, Job
from gpumuster.machine.rules import CAUSES
from gpumuster.verdict.postmortem.places import Places
from gpumuster.verdict.postmortem.suspects import Suspect

HOUR, YEAR = 3600, 366 * 86400
# The longest usual timeout of a collective is half of this.
NEAR = HOUR
WIDEST_TIME_ZONE = 14 * HOUR
MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# ISO's form, PyTorch's and syslog's. The last two have no year, so none is used.
TIME = re.compile(
    rf"(?:\d{{4}}-(\d\d)-(\d\d)[T _]|\b[EWIF](\d\d?)(\d\d) |({'|'.join(MONTHS)}) +(\d\d?) )"
    r"(\d\d):(\d\d):(\d\d)",
    re.ASCII,
)
CODE_OF_XID = {number: code for code, cause in CAUSES.items() for number in cause.xids}
# Those bits of Xid 74's first register that NVIDIA's catalogue ignores.
HARMLESS_BITS = 1 | 1 << 23 | 1 << 30
NO_NAME = re.compile(r"dmesg|kern(?:el)?|kmsg|syslog|messages|journal(?:ctl)?|logs?|txt|out|gz")


@dataclass(frozen=True)
class Xid:
    suspect: Suspect
    # Between it and the job's death, in seconds. None where either has no date.
    distance: int | None


def _time_of(event: Event) -> int | None:
    if not (found := TIME.search(event.line.text)):
        return None
    month, *others = filter(None, found.groups())
    day, hours, minutes, seconds = map(int, others)
    try:
        then = date(2024, MONTHS.index(month) + 1 if month in MONTHS else int(month), day)
    except ValueError:
        return None
    return then.toordinal() * 86400 + hours * HOUR + minutes * 60 + seconds


def _code_of(event: Event) -> str:
    line, number = event.line.text, int(event.facts.get("number", 79))
    code = CODE_OF_XID.get(number, "unknown-xid")
    if "switch" in event.facts:
        return "nvswitch-error" if " Fatal" in line else "harmless-xid"
    if code == "xid-nvlink5" and " Fatal" in line:
        return "xid-nvlink"
    if number == 154 and re.search(r" to 0x[1-9]", line):
        return "reset-required"
    registers = re.search(r" link [^(]*\(0x([\da-f]{1,8})(?:, 0x0)*\)", line)
    if number == 74 and registers and (bits := int(registers[1], 16)) and not bits & ~HARMLESS_BITS:
        return "harmless-xid"
    return str(code)


def node_of_log(event: Event, nodes: Collection[str]) -> str:
    """As the line says, or else the file's name or its folder's, as in n3.dmesg or n3/kern.log."""
    path = Path(event.line.file)
    words = [word for word in re.split(r"[._]", path.name) if word]
    plain = re.sub(
        rf"^(?:(?:{NO_NAME.pattern})[-._])*|(?:[-._](?:{NO_NAME.pattern}))*$", "", path.name
    )
    plain = plain.partition(".")[0]
    known = (name for name in (plain, *words, path.parent.name) if name in nodes)
    is_a_name = re.fullmatch(r"[A-Za-z][\w-]*\d[\w-]*", plain) and not re.search(
        "^slurm-|xid", plain
    )
    return event.node or next(known, plain if is_a_name else "")


def _address(printed: str) -> str:
    numbers = re.findall(r"[\da-f]+", printed.lower().partition(".")[0])
    domain, bus, device = (int(number, 16) for number in ["0", "0", "0", *numbers][-3:])
    return f"{domain:04x}:{bus:02x}:{device:02x}.0"


def xids_of(job: Job, places: Places, deaths: Collection[Event]) -> Iterator[Xid]:
    """Those that the health rules fail a GPU for, on the job's nodes."""
    times = [
        time
        for event in deaths
        if event.kind not in KERNEL_KINDS and (time := _time_of(event)) is not None
    ]
    death, rank_at = min(times, default=None), places.ranks_by_gpu()
    for event in job.of_kind("xid", "off-the-bus"):
        rule, node = CAUSES[_code_of(event)], node_of_log(event, places.nodes)
        if rule.verdict != "fail" or (node and places.knows_all_nodes and node not in places.nodes):
            continue
        name = f"{event.facts.get('switch', '')}Xid {event.facts.get('number', 79)}"
        says = rule.phrase({"value": 0, "reference": 0, "detail": name}) if rule.xids else name
        address = "" if "switch" in event.facts else _address(event.facts["address"])
        rank, time = rank_at.get((node, address)), _time_of(event)
        cause = {"uncorrected-ecc": "ecc", "nvlink-error": "nvlink"}.get(rule.name, "xid")
        suspect = Suspect(
            cause, (event.line,), rank, node, None, address, f"the driver logged {says}"
        )
        apart = None if time is None or death is None else (time - death) % YEAR
        yield Xid(suspect, None if apart is None else min(apart, YEAR - apart))
