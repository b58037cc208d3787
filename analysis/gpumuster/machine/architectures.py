"""What a GPU's architecture, and failing that its name, say of it. src/rules/architectures.cpp does
the same."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from gpumuster.machine.rules import RULES

TABLE = RULES["architectures"]
KNOWN = sorted((key for key in TABLE if key != "usual"), key=float)


@cache
def family_of(model: str) -> Mapping[str, Any]:
    """Empty for a name that the rules do not know."""
    matches = (each for each in RULES["families"] if re.search(each["name"], model, re.IGNORECASE))
    return next(matches, {})


def model_rule(model: str) -> Mapping[str, Any]:
    """Empty for most models."""
    return next((rule for rule in RULES["models"] if re.fullmatch(rule["name"], model)), {})


def architecture_of(gpu: Mapping[str, Any]) -> Mapping[str, Any]:
    """`is_future` marks one that is newer than the rules, and has the figures of the newest of its
    size. Empty where neither the compute capability nor the name is known."""
    capability = gpu["compute_capability"] or family_of(gpu["gpu_model"]).get("capability", "")
    return _architecture(
        capability, gpu["peak_bandwidth"] >= 1e9 * RULES["future"]["large_from_gb_per_s"]
    )


@cache
def _architecture(capability: str, is_large: bool) -> Mapping[str, Any]:
    if not re.fullmatch(r"\d+\.\d", capability):
        return {}
    number = float(capability)
    key = ([KNOWN[0]] + [key for key in KNOWN if float(key) <= number])[-1]
    if is_future := int(number) > int(float(key)):
        key = RULES["future"]["large" if is_large else "small"]
    return {**TABLE["usual"], **TABLE[key], "is_future": is_future}


def default_power_limit(gpu: Mapping[str, Any]) -> float:
    """The driver's, or else the model's."""
    stated: float = gpu["default_power_limit_w"]
    return stated if stated > 0 else model_rule(gpu["gpu_model"]).get("power_limit_w", math.nan)


def pcie_rate(generation: float, width: float) -> float:
    """Bytes a second."""
    return float(1e9 * width * RULES["pcie_lane_gb_per_s"].get(f"{generation:.0f}", math.nan))
