"""What joins a GPU to the others of its node, and what a copy between two of them should reach.
src/health/peer_copies.cpp does the same for a copy."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.file.columns import kinds_of
from gpumuster.machine.architectures import architecture_of, family_of, pcie_rate
from gpumuster.machine.figure import Figure
from gpumuster.machine.rules import RULES, is_card, nvlinks_built

PAIRS = RULES["pairs"]
# All that a GPU's links follow from.
FACTS = ["gpu_model", "compute_capability", "peak_bandwidth", "tool", "gpus_in_node", "has_domain"]
FACTS += ["nvlinks_up", "nvlink_rate", "nvlink_peer", "nvlinks_per_peer"]
FACTS += ["pcie_generation", "pcie_width", "host_path_bandwidth", "shared_path_bandwidth"]
# Rates are stated to a few digits, and a timer may be a little off.
CEILING = 1.05


class Way(NamedTuple):
    """How some GPUs may be joined."""

    # "pcie", "direct" for NVLinks from GPU to GPU, or "switch".
    kind: str
    # One GPU's line rate in one direction, in bytes a second.
    rate: float
    # As "18 NVLinks of 25 GB/s".
    words: str


def pcie_path_of(gpu: Mapping[str, Any]) -> float:
    """As trained, or else as its architecture is built."""
    own = pcie_rate(gpu["pcie_generation"], gpu["pcie_width"])
    if math.isnan(own):
        own = pcie_rate(architecture_of(gpu).get("pcie_generation", math.nan), 16)
    return float(np.fmin(own, gpu["host_path_bandwidth"]))


def is_nvlink_board(model: str) -> bool:
    """By its name alone, whether NVLink joins every two such GPUs of a node."""
    family = family_of(model)
    return "nvlinks" in family and float(family["capability"]) >= 8 and not is_card(model)


class Links:
    """Of one GPU. What the driver has stated counts, and its name only fills the gaps."""

    def __init__(self, gpu: Mapping[str, Any]) -> None:
        model, self.built = gpu["gpu_model"], architecture_of(gpu)
        self.model, self.is_of_tool = model, bool(gpu["tool"])
        self.family = family_of(model)
        self.pcie = pcie_path_of(gpu)
        self.shared_pcie = float(np.fmin(self.pcie, gpu["shared_path_bandwidth"]))
        self._count = gpu["nvlinks_up"]
        is_stated = not math.isnan(self._count)
        if not is_stated:
            self._count = np.fmin(self.family.get("nvlinks", 0), nvlinks_built(model))
        # The driver's figure counts the error correction too.
        step = 1e9 * RULES["nvlink_step_gb_per_s"]
        by_design = 1e9 * self.built.get("nvlink_gb_per_s", math.nan)
        self._rate = float(np.fmax(gpu["nvlink_rate"] // step * step, by_design))
        self._per_peer = gpu["nvlinks_per_peer"]
        self._most_peers = self.built.get("most_nvlink_peers", 3)
        self._is_card = is_card(model)
        # Since Ampere, a board joins every two of its GPUs.
        is_full_board = not self._is_card and self.built.get("tensor_flop", 0) > 0
        self._is_switched = gpu["nvlink_peer"] == "switch" or (
            not gpu["nvlink_peer"]
            and is_full_board
            and (
                gpu["has_domain"]
                or gpu["gpus_in_node"] > self._most_peers + 1
                or (self.is_of_tool and self.family.get("switched", False))
            )
        )
        self.joins_all = self._count > 0 and (
            (is_full_board and (is_stated or self.is_of_tool))
            or (is_stated and gpu["gpus_in_node"] == 2)
        )

    def _nvlinks(self, kind: str, count: float) -> Way:
        words = f"{text.plural(int(count), 'NVLink')} of {self._rate / 1e9:g} GB/s"
        return Way(kind, count * self._rate, words)

    def by_pcie(self) -> Way:
        return Way("pcie", self.pcie, f"PCIe paths of {self.pcie / 1e9:.0f} GB/s")

    def by_nvlink(self, gpus: int) -> list[Way]:
        """The ways in which NVLink may join a team of that size, from the slowest on."""
        count = self._count
        if not count * self._rate > 0:
            return []
        if self._is_switched:
            return [self._nvlinks("switch", count)]
        if self._per_peer > 0:
            reaches_all = (gpus - 1) * self._per_peer <= count
            return [self._nvlinks("direct", (gpus - 1) * self._per_peer)] * bool(reaches_all)
        in_mesh = min(count, (gpus - 1) * max(count // self._most_peers, 1))
        whole = self._nvlinks("direct" if self._is_card else "switch", count)
        # Most cards' bridges join just two.
        is_in_twos = self._is_card and not re.search(RULES["nvlinks"]["cards_in_fours"], self.model)
        may_be_mesh = gpus <= self._most_peers + 1 and not is_in_twos
        return [self._nvlinks("direct", in_mesh)] * may_be_mesh + [whole]

    def ways(self, gpus: int) -> list[Way]:
        nvlink = self.by_nvlink(gpus)
        return nvlink if self.joins_all and nvlink else [self.by_pcie(), *nvlink]


def slowest_that_carries(ways: list[Way], rate: float) -> Way:
    """Where the wiring is not stated, a rate rules out what could not have carried it."""
    return next((way for way in ways if not rate > CEILING * way.rate), ways[-1])


def links_of(gpus: pd.DataFrame) -> list[Links]:
    """For each rank. Those of one kind share an object. `gpus` are as `against_hardware` takes
    them."""
    on_node = gpus.groupby("node")["gpu_uuid"].transform("nunique")
    facts = gpus.assign(
        gpus_in_node=np.fmax(gpus["gpus_in_node"], on_node), has_domain=gpus["nvlink_domain"] != ""
    )
    kinds, examples = kinds_of(facts, FACTS)
    of_kind = list(map(Links, examples))
    return [of_kind[kind] for kind in kinds]


def way_of_copy(links: Links, path: str, best: float) -> Way | None:
    """`best` is the fastest that copies wired like this one have gone."""
    if path.startswith(("pcie", "host")):
        return links.by_pcie()
    ways = links.by_nvlink(2) if path == "nvlink" else links.ways(2)
    return slowest_that_carries(ways, best) if ways else None


def copy_figure(links: Links, way: Way, size: float, both_ways: bool, is_by_nccl: bool) -> Figure:
    """In one direction, for a copy of `size` bytes."""
    share = PAIRS["pcie"] if way.kind == "pcie" else links.built.get("pair", math.nan)
    rate = way.rate * share * (PAIRS["both_ways"] if both_ways else 1)
    return Figure(
        size / (size / rate + 1e-6 * PAIRS["latency_us"]),
        "loose" if way.kind == "pcie" or is_by_nccl else "nvlink",
        f"that {way.words} allow",
    )
