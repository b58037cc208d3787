"""What the sensors and the settings say about why a GPU is slow."""

from __future__ import annotations

from typing import Any

import pandas as pd

from gpumuster import text
from gpumuster.results import Run

# NVML's reasons for a lowered clock. The ordinary power cap is no fault.
THROTTLES = {"power_brake": 0x80, "thermal": 0x20 | 0x40, "hardware_slowdown": 0x08}
SETTINGS = {
    "driver": "driver",
    "vbios": "VBIOS",
    "power_limit_w": "power limit (W)",
    "persistence_mode": "persistence mode",
}
HOTTER_BY_DEGREES = 10


def setting_text(value: Any) -> str:
    """Empty for one that is not known."""
    if isinstance(value, str):
        return value
    return "" if pd.isna(value) else f"{value:g}"


class Evidence:
    def __init__(self, run: Run) -> None:
        readings = run.evidence
        reasons = readings["throttle_reasons"].fillna(0).astype("int64")
        highest = [
            "temperature_c",
            "pcie_width",
            "pcie_generation",
            "other_processes",
            "new_corrected_ecc",
            "new_uncorrected_ecc",
            "remap_failed",
        ]
        throttled = pd.DataFrame({name: (reasons & bits) != 0 for name, bits in THROTTLES.items()})
        # A slowdown bit is also set while a clock changes, so it takes two readings.
        gpus = run.ranks.join(readings.groupby("rank")[highest].max()).join(
            (throttled.groupby(readings["rank"]).sum() >= 2).astype(float)
        )
        by_model = gpus.groupby("gpu_model")
        gpus["usual_temperature_c"] = by_model["temperature_c"].transform("median")
        for setting in SETTINGS:
            gpus[setting] = gpus[setting].map(setting_text)
            usual = gpus.groupby("gpu_model")[setting].agg(lambda values: values.mode().iloc[0])
            gpus[f"usual_{setting}"] = gpus["gpu_model"].map(usual)
        self.gpus: list[dict[str, Any]] = text.records(gpus)

    def damage(self, rank: int) -> list[str]:
        """What fails a GPU however fast it is."""
        gpu = self.gpus[rank]
        found = []
        if gpu["new_uncorrected_ecc"] > 0:
            found.append(f"{gpu['new_uncorrected_ecc']:.0f} uncorrected ECC errors during the run")
        if gpu["remap_failed"] > 0:
            found.append("a bad memory row that could not be remapped")
        return found

    def narrow_link(self, rank: int) -> list[str]:
        """The best reading counts, since an idle link steps down."""
        gpu = self.gpus[rank]
        found = []
        if gpu["pcie_width"] < gpu["pcie_max_width"]:
            found.append(
                f"a narrow PCIe link (x{gpu['pcie_width']:.0f} of x{gpu['pcie_max_width']:.0f})"
            )
        if gpu["pcie_generation"] < gpu["pcie_max_generation"]:
            found.append(
                f"a slow PCIe link (generation {gpu['pcie_generation']:.0f} "
                f"of {gpu['pcie_max_generation']:.0f})"
            )
        return found

    def slowdown(self, rank: int) -> list[str]:
        gpu = self.gpus[rank]
        found = []
        if gpu["power_brake"] == 1:
            found.append("a power brake")
        if gpu["thermal"] == 1:
            found.append(f"a hot GPU (throttled, at up to {gpu['temperature_c']:.0f} C)")
        if gpu["hardware_slowdown"] == 1 and not found:
            found.append("a hardware slowdown")
        return found

    def causes(self, rank: int, crosses_the_bus: bool) -> list[str]:
        """The likeliest first. The link and the NUMA node matter only to work that uses them."""
        gpu = self.gpus[rank]
        found = ["another process on the GPU"] if gpu["other_processes"] > 0 else []
        if crosses_the_bus:
            found += self.narrow_link(rank)
            if gpu["placement"] == "far":
                found.append("its rank ran on a far NUMA node")
        found += self.slowdown(rank)
        if (
            gpu["thermal"] != 1
            and gpu["temperature_c"] >= gpu["usual_temperature_c"] + HOTTER_BY_DEGREES
        ):
            found.append(
                f"a hot GPU ({gpu['temperature_c']:.0f} C, "
                f"its peers {gpu['usual_temperature_c']:.0f} C)"
            )
        if gpu["new_corrected_ecc"] > 0:
            found.append(f"{gpu['new_corrected_ecc']:.0f} corrected ECC errors")
        for setting, name in SETTINGS.items():
            own, usual = gpu[setting], gpu[f"usual_{setting}"]
            if own and usual and own != usual:
                found.append(f"{name} {own}, where its peers have {usual}")
        return found


def crosses_the_bus(case: dict[str, Any]) -> bool:
    return bool(
        case["role"] == "latency" or (case["benchmark"] == "transfer" and not case["memory_bound"])
    )


def cause_text(causes: list[str]) -> str:
    return f"likely cause: {', and '.join(causes)}" if causes else "no cause is known"
