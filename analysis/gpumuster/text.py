"""Numbers, names and tables as people read them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from tabulate import tabulate

CONTROL_CHARACTERS = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


def count(number: int) -> str:
    is_power = number >= 1024 and number & (number - 1) == 0
    return f"2^{int(number).bit_length() - 1}" if is_power else str(number)


def figure(value: float) -> str:
    """With three significant digits, or as many more as keep a large one from an exponent."""
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def seconds(value: float) -> str:
    if math.isnan(value):
        return "-"
    if value < 1e-3:
        return f"{value * 1e6:.2f} us"
    return f"{value * 1e3:.3f} ms" if value < 1 else f"{value:.3f} s"


def duration(value: float) -> str:
    """As "40 s", "12 min" or "2 h 5 min", and never longer than it was."""
    hours, minutes = divmod(int(value // 60), 60)
    if value < 120:
        return f"{int(value)} s"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def date(start_time: object) -> str:
    """As "2026-03-01 14:05", in UTC, from a file's `start_time`."""
    return str(start_time)[:16].replace("T", " ") or "unknown date"


def plural(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """With control characters replaced, so that a host's name cannot steer the terminal."""
    return re.sub(CONTROL_CHARACTERS, "?", text)


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    names = [str(name) for name in table]
    columns = [cells.tolist() for _, cells in table.items()]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def variant(name: str) -> str:
    """The file keeps the name by which earlier runs' cases are known."""
    return name.replace("products", "GEMM")


def title(case: dict[str, Any]) -> str:
    """As "sum cuda f32 2^28", with the metric where that is not the plain kernel time."""
    size = count(case["elements"]) if case["elements"] > 0 else ""
    metric = "" if case["metric"] == "device" else f"({case['metric']})"
    parts = (case["benchmark"], variant(case["variant"]), case["impl"], case["dtype"], size, metric)
    return " ".join(part for part in parts if part)


def titles(cases: pd.DataFrame) -> list[str]:
    return [title(case) for case in records(cases)]


def gpu_name(gpu: Mapping[str, Any]) -> str:
    """As "GPU 3 at 0000:9b:00.0 (GPU-5096…)", without whichever of those is not known."""
    index, address, uuid = gpu.get("gpu_index", math.nan), gpu["pci_address"], gpu["gpu_uuid"]
    return "".join(
        [
            f"GPU {index:.0f}" if index >= 0 else "GPU",
            f" at {address}" * bool(address),
            # One with a space stands in for a UUID that another tool has not printed.
            f" ({uuid})" * (uuid not in ("", address) and " " not in uuid),
        ]
    )


def short_gpu_name(gpu: Mapping[str, Any]) -> str:
    """Enough to tell it from the others of its node."""
    if gpu["gpu_index"] >= 0:
        return f"GPU {gpu['gpu_index']:.0f}"
    return f"GPU at {gpu['pci_address']}" if gpu["pci_address"] else ""


def subject(rank: dict[str, Any]) -> str:
    name = gpu_name(rank) if rank["gpu_uuid"] else f"rank {rank['rank']}"
    return f"{rank['node']} {name}".strip()


def speed_share(excess: float) -> str:
    """The speed of what takes that share longer. Near 100%, a whole percent would hide a limit."""
    share = 1 / (1 + excess)
    return f"{share:.1%}" if 0.9 <= share < 1.1 else f"{share:.0%}"


def pace(case: Mapping[str, Any], time: float) -> str:
    """The rate at which a case ran that took so long, or that time if it has no rate."""
    if case["operations"] > 0 and case["operation"] in ("flop", "op"):
        return f"{case['operations'] / time / 1e12:.1f} T{case['operation']}/s"
    if case["bytes"] > 0:
        return f"{figure(case['bytes'] / time / 1e9)} GB/s"
    return seconds(time)


def is_host_name(name: str) -> bool:
    """Whether Slurm and a shell both take it as one plain name, and not a range, file or option."""
    return re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]*", name) is not None and name.upper() != "ALL"


def host_list(names: Iterable[str]) -> str:
    """As Slurm writes them, such as "n[1-4,7]". Any that is no plain name follows as it is."""
    ordered = in_natural_order(set(names))
    plain = [name for name in ordered if is_host_name(name) and not re.search(r"\d{10}", name)]
    if len(plain) < 2:
        return ",".join(ordered)
    # It takes longer to import than most verdicts take to print.
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet

    folded = NodeSet.fromlist(plain, resolver=RESOLVER_NOGROUP)
    folded.fold_axis = [-1]
    return ",".join([str(folded), *in_natural_order(set(ordered) - set(plain))])


def in_natural_order(names: Iterable[str]) -> list[str]:
    return sorted(
        names, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name)
    )


def table(header: Sequence[str], rows: Iterable[Sequence[object]], alignment: str) -> str:
    """`alignment` has an "l" or an "r" for each column."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    sides = ["right" if side == "r" else "left" for side in alignment]
    return tabulate(
        cells,
        [printable(name) for name in header],
        "plain",
        disable_numparse=True,
        colalign=sides if cells else None,
    )


def shortened(lines: list[str], most: int = 40) -> list[str]:
    hidden = len(lines) - most
    return lines if hidden <= 0 else [*lines[:most], f"... and {hidden} more; --json has them all"]
