"""Software, settings and cards that differ between two runs."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from gpumuster import text
from gpumuster.checks.settings import SETTINGS, differ, setting_text
from gpumuster.file.results import Run

SOFTWARE = [
    "version",
    "cuda_version",
    "cublas_version",
    "cub_version",
    "kokkos_version",
    "mpi_version",
]


def _cards(run: Run) -> dict[str, dict[str, Any]]:
    return {rank["gpu_uuid"]: rank for rank in text.records(run.ranks) if rank["gpu_uuid"]}


def slot(rank: dict[str, Any]) -> str:
    return f"{rank['node']} {rank['pci_address']}"


def condition_changes(before: Run, after: Run) -> list[str]:
    """A sentence for each change of software or settings, and for each GPU that was not alone."""
    changes = [
        f"{name.replace('_', ' ')}: {before.attrs[name]} to {after.attrs[name]}"
        for name in SOFTWARE
        if name in before.attrs and name in after.attrs and before.attrs[name] != after.attrs[name]
    ]
    old, new = _cards(before), _cards(after)
    settings = defaultdict(list)
    for uuid in new.keys() & old.keys():
        for setting, name in SETTINGS.items():
            was, now = old[uuid][setting], new[uuid][setting]
            if differ(setting, was, now):
                change = f"{setting_text(setting, was)} to {setting_text(setting, now)}"
                settings[f"{name}: {change}"].append(uuid)
    changes += [
        f"{change}, on {uuids[0] if len(uuids) == 1 else f'{len(uuids)} GPUs'}"
        for change, uuids in sorted(settings.items())
    ]

    for run, when in ((before, "earlier"), (after, "later")):
        crowded = run.highest_readings(["other_processes"]).query("other_processes > 0").index
        changes += [
            f"{uuid} had another process on it in the {when} run"
            for uuid in run.ranks["gpu_uuid"].iloc[crowded]
        ]
    return changes


def card_changes(before: Run, after: Run) -> list[str]:
    """A sentence for each card that was moved, swapped or taken out."""
    old, new = _cards(before), _cards(after)
    changes = []
    old_slots = {slot(rank): uuid for uuid, rank in old.items()}
    new_slots = {slot(rank) for rank in new.values()}
    nodes_measured = set(after.ranks["node"])
    seen = {*new, *",".join(after.nodes["untested"]).split(",")}
    for uuid, rank in new.items():
        if uuid in old and slot(old[uuid]) != slot(rank):
            changes.append(f"{uuid} moved from {slot(old[uuid])} to {slot(rank)}")
        elif uuid not in old and slot(rank) in old_slots:
            changes.append(f"{slot(rank)}: card swapped, {old_slots[slot(rank)]} for {uuid}")
    changes += [
        f"{uuid} is gone from {slot(rank)}"
        for uuid, rank in old.items()
        if uuid not in seen and slot(rank) not in new_slots and rank["node"] in nodes_measured
    ]
    return changes
