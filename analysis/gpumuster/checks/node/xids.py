"""What the driver and the kernel's log report of a GPU, a switch or an adapter."""

from __future__ import annotations

from collections.abc import Iterator

from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import Outcome


def check(facts: Facts) -> Iterator[Outcome]:
    sources = ["xid-events", "recovery-action", "kernel-log", "pci-bus"]
    has_xids = facts.sources.read_for("xid-events") or facts.sources.read_for("kernel-log")
    return facts.sources.outcomes(sources, "gpu", "Xids" if has_xids else "")
