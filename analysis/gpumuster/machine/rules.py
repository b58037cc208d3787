"""The health rules of health_rules.json, which the C++ program holds too."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from types import MappingProxyType
from typing import Any, Final

import numpy as np

RULES: Final[Mapping[str, Any]] = MappingProxyType(
    json.loads((files("gpumuster") / "health_rules.json").read_text(encoding="utf-8"))
)


@dataclass(frozen=True)
class Cause:
    """What an observation with this code means, and what to do about a finding with it."""

    # The code that a finding carries. Several observations may share one.
    name: str
    precedence: int
    action: str
    source: str
    fleet_action: str = ""
    counts_as: str = ""
    says: str = ""
    note: str = ""
    verdict: str = "note"
    warn_from: float = math.nan
    fail_from: float = math.nan
    fewest_readings: int = 1
    wired_like: str = ""
    slows: Sequence[str] = ()
    shared: bool = False
    blames_node: bool = False
    passes_with_rest: bool = False
    cleared_by_reset: bool = False
    after_reset: str = "note"
    shown_by: str = ""
    until_gpu_starts: bool = False
    read_from: str = ""
    spares_nodes: bool = False
    xids: Sequence[int] = ()
    allowed: Mapping[str, float] | None = None

    def verdict_on(self, value: float) -> str:
        if value >= self.fail_from:
            return "fail"
        return "warn" if value >= self.warn_from else self.verdict

    def allows(self, row: Mapping[str, Any]) -> bool:
        """Whether a counter has grown by no more than it may."""
        if not self.allowed:
            return False
        count = self.allowed["count"] * (
            row["reference"] if "times_reference" in self.allowed else 1
        )
        seconds = np.fmax(row["seconds"], self.allowed["shortest_seconds"])
        return not row["value"] > np.ceil(count * seconds / self.allowed["seconds"])

    def phrase(self, row: Mapping[str, Any]) -> str:
        """For an observation, or for as much of one as the words need."""
        numbers = {"value": row["value"], "reference": row["reference"]}
        numbers["seconds"] = np.ceil(row.get("seconds", math.nan))
        part, readings = row.get("part", ""), row.get("readings", 1)
        says = self.says if not part or "{part}" in self.says else self.says + " in {part}"
        return says.format(
            **{key: "?" if math.isnan(each) else f"{each:.0f}" for key, each in numbers.items()},
            part=part,
            detail=(detail := row.get("detail", "")),
            because=f" ({detail})" if detail else "",
            times=f" ({readings} times)" if readings > 1 else "",
        )


def _cause(code: str, precedence: int) -> Cause:
    entry = RULES["causes"][code]
    name = entry.get("counts_as", code)
    inherited = {
        key: value
        for key, value in RULES["causes"][name].items()
        if key in ("action", "fleet_action", "shared", "blames_node", "passes_with_rest")
    }
    return Cause(name, precedence, **inherited | entry)


CAUSES: Final = MappingProxyType(
    {code: _cause(code, precedence) for precedence, code in enumerate(RULES["causes"])}
)
CUDA_ERRORS: Final = MappingProxyType(
    {code: entry for entry in RULES["cuda_errors"] for code in entry["codes"]}
)


def is_card(model: str) -> bool:
    """Whether its NVLinks, if it has any, are bridges that a site may or may not have fitted."""
    return re.search(RULES["nvlinks"]["cards"], model) is not None


def nvlinks_built(model: str) -> float:
    """Missing unless the model has fewer than its driver lists."""
    known = RULES["nvlinks"]["built"].items()
    return next((count for pattern, count in known if re.search(pattern, model)), math.nan)
