"""The page of `compare --nodes` and `compare --gpus`."""

from __future__ import annotations

from typing import Any

from gpumuster import text
from gpumuster.file.results import Run
from gpumuster.views import key_time_tables, summary
from gpumuster.views.key_times import KeyTimes
from gpumuster.views.report.destination import Destination
from gpumuster.views.report.time_figure import key_time_figure
from gpumuster.views.report.writing import write_page
from gpumuster.views.side_by_side import SideBySide

# A browser slows down beyond this, and `summary --by` has the rest.
MOST_ROWS = 1024


def key_time_facts(times: KeyTimes, by: str = "node") -> dict[str, Any]:
    """What the template of the key times shows. The first of the `tables` is open."""
    tables = {"gpu": key_time_tables.gpu_table(times, MOST_ROWS)}
    if by == "node" and times.gpus["node"].nunique() > 1:
        tables = {"node": key_time_tables.node_table(times, MOST_ROWS), **tables}
    return {
        "columns": key_time_tables.column_table(times),
        "spread": key_time_tables.spread_table(times),
        "tables": tables,
        "legend": key_time_tables.legend(times, next(iter(tables))),
    }


def write_side_by_side(run: Run, sides: SideBySide, destination: Destination) -> None:
    noun = "node" if sides.by == "node" else "GPU"
    write_page(
        destination,
        "side_by_side.html",
        lambda: [("times", "Each GPU's times", key_time_figure(run, sides.key_times))],
        title=f"{text.plural(len(sides.seconds.columns), noun)}, side by side",
        description=summary.describe(run),
        times=key_time_facts(sides.key_times, sides.by),
        cases=sides.table(),
    )
