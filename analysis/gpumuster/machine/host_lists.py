"""Reads a host list as Slurm writes it."""

from __future__ import annotations

import math
import re

from gpumuster.file.errors import InputError

MOST_NODES = 1 << 20


def names_in(host_list: str) -> list[str]:
    """Those of "n[1-4,7],login", in the order of its items. Spaces separate items too."""
    # It takes longer to import than most commands take to print.
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

    items = re.findall(r"(?:\[[^\]]*\]|[^,\s])+", host_list)
    if sum(map(size_of, items)) > MOST_NODES:
        raise InputError(f"'{host_list}' has over {MOST_NODES:,} names; check its ranges")
    try:
        sets = [
            NodeSet(item, resolver=RESOLVER_NOGROUP) if "[" in item else [item] for item in items
        ]
    except NodeSetException as error:
        raise InputError(f"'{host_list}' is no host list, such as n[1-4,7]: {error}") from error
    return list(dict.fromkeys(name for names in sets for name in names))


def size_of(item: str) -> int:
    """How many names it stands for, without making them."""
    return math.prod(
        sum(
            abs(int(last or first) - int(first)) + 1
            for first, last in re.findall(r"(\d{1,18})(?:\s*-\s*(\d{1,18}))?", ranges)
        )
        for ranges in re.findall(r"\[([^\]]*)\]", item)
    )
