"""Where a page goes. It is apart from the writing, so that a command need not import Matplotlib."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Destination:
    page: Path
    plots: Path | None = None
    plot_format: str = "png"
