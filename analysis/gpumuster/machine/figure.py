"""An expected rate, with its limits and its words."""

from __future__ import annotations

import math
from dataclasses import dataclass

from gpumuster.machine.rules import RULES


@dataclass(frozen=True)
class Figure:
    # Bytes or operations a second.
    rate: float = math.nan
    # A key of the rules' `floors`, which says how well the rate is known.
    basis: str = ""
    # What sets it, as "that 18 NVLinks of 25 GB/s allow".
    says: str = ""

    def limit(self, level: str) -> float:
        """The rate under which to "warn" or "fail"."""
        return float(self.rate * RULES["floors"][self.basis][level]) if self.basis else math.nan


def margin_text(rate: float, fail: float, basis: str) -> str:
    """How large a fault a pass could have missed, and what the limit rests on."""
    slower = math.ceil(100 * (1 - fail / rate))
    rests_on = f"limit from {RULES['floors'][basis]['rests_on']}"
    return f"{slower}% slower would have failed ({rests_on})" if slower > 0 else rests_on
