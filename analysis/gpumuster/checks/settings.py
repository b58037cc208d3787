"""The odd ones out in driver, firmware and settings."""

from __future__ import annotations

from typing import Any

import pandas as pd

from gpumuster import text
from gpumuster.checks.outcomes import Part, Symptom
from gpumuster.file.results import Run

SETTINGS = {
    "driver": "driver",
    "vbios": "VBIOS",
    "power_limit_w": "power limit (W)",
    "memory_bytes": "memory size (GiB)",
    "ecc_mode": "ECC mode",
    "persistence_mode": "persistence mode",
}
# Drivers reserve a little more or less of the same memory.
SAME_MEMORY_WITHIN = 0.01
# A model with no more than this share of a fleet's GPUs may have been delivered by mistake.
RARE_MODEL = 1 / 8


def setting_text(setting: str, value: Any) -> str:
    """Empty for one that is not known."""
    if isinstance(value, str) or pd.isna(value):
        return value if isinstance(value, str) else ""
    return f"{value / 2**30:.1f}" if setting == "memory_bytes" else f"{value:g}"


def differ(setting: str, one: Any, other: Any) -> bool:
    if not (setting_text(setting, one) and setting_text(setting, other)):
        return False
    if setting == "memory_bytes":
        return bool(abs(one - other) > SAME_MEMORY_WITHIN * other)
    return bool(one != other)


def odd_settings(run: Run, baseline: Run | None = None) -> list[Symptom]:
    """A note for each GPU and setting that differs from the commonest of its model."""
    gpus = run.ranks[run.ranks["gpu_uuid"] != ""].drop_duplicates("gpu_uuid", keep="last")
    columns = ["gpu_model", *SETTINGS]
    fleet = pd.concat([each[columns] for each in (baseline.ranks if baseline else gpus[:0], gpus)])
    symptoms = []
    for setting, name in SETTINGS.items():
        known = fleet[fleet[setting].notna() & (fleet[setting] != "")]
        for model, values in known.groupby("gpu_model")[setting]:
            counts = values.groupby(values.to_numpy(), sort=False).size()
            usual = counts.idxmax()
            odd = [value for value in counts.index if differ(setting, value, usual)]
            symptoms += [
                Symptom(
                    Part.of_rank(gpu),
                    "note",
                    "odd-power-limit" if setting == "power_limit_w" else "odd-setting",
                    f"shows {name} {setting_text(setting, gpu[setting])}, "
                    f"where most GPUs of its model have {setting_text(setting, usual)}",
                )
                for gpu in text.records(
                    gpus[(gpus["gpu_model"] == model) & gpus[setting].isin(odd)]
                )
            ]
    return symptoms


def odd_models(run: Run) -> list[Symptom]:
    gpus = run.ranks[(run.ranks["gpu_uuid"] != "") & (run.ranks["gpu_model"] != "")]
    gpus = gpus.drop_duplicates("gpu_uuid")
    shares = gpus["gpu_model"].value_counts(normalize=True)
    if len(shares) < 2 or shares.iloc[0] <= 0.5:
        return []
    return [
        Symptom(
            Part.of_rank(gpu),
            "note",
            "odd-setting",
            f"shows the model {gpu['gpu_model']}, where most GPUs are {shares.index[0]}",
        )
        for gpu in text.records(gpus[gpus["gpu_model"].map(shares) <= RARE_MODEL])
    ]
