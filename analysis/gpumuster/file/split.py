"""Takes some of its runs out of a merged one."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumuster.file.columns import Columns, Tables, columns_of, frame_of
from gpumuster.file.results import Run

Rows = NDArray[np.intp]
NO_ROWS: Rows = np.zeros(0, np.intp)
OF_COMPONENT = ("observations", "sources")


def _places(keys: NDArray[Any]) -> dict[Any, Any]:
    return pd.Series(0, range(len(keys))).groupby(keys).indices


def _gathered(places: dict[Any, Rows], keys: Iterable[Any]) -> Rows:
    return np.sort(np.concatenate([NO_ROWS, *(places.get(key, NO_ROWS) for key in keys)]))


class Splitter:
    """A part keeps the merged run's cases, runs and samples. Its ranks' `merged_rank` are their
    numbers there. It takes a time that grows with the part alone."""

    def __init__(self, merged: Run) -> None:
        self._merged = merged

    @cached_property
    def _tables(self) -> Tables:
        names = ("ranks", "results", "evidence", "nodes", "components", *OF_COMPONENT)
        return {name: columns_of(self._merged[name]) for name in names}

    @cached_property
    def _rows_of_job(self) -> dict[str, dict[Any, Rows]]:
        """A row that names no run is under its node's name."""
        tables, jobs = self._tables, self._merged.jobs
        rows = {
            name: _places(jobs[tables[name]["rank"].astype(int)])
            for name in ("ranks", "results", "evidence")
        }
        for name in ("nodes", *OF_COMPONENT):
            table = tables[name]
            nodes = table.get("node")
            if nodes is None:
                nodes = tables["components"]["node"][table["component"].astype(int)]
            runs = table.get("run", np.full(len(nodes), -1))
            rows[name] = _places(np.where(runs < 0, "node " + nodes, runs.astype(int).astype(str)))
        return rows

    @cached_property
    def _components_on(self) -> dict[Any, Rows]:
        return _places(self._tables["components"]["node"])

    def part(self, jobs: list[int]) -> Run:
        tables = {
            name: _taken(self._tables[name], _gathered(self._rows_of_job[name], jobs))
            for name in ("ranks", "results", "evidence")
        }
        keys = [*map(str, jobs), *(f"node {node}" for node in set(tables["ranks"]["node"]))]
        for name in ("nodes", *OF_COMPONENT):
            tables[name] = _taken(self._tables[name], _gathered(self._rows_of_job[name], keys))
        components = self._components_in(tables)
        tables["components"] = _taken(self._tables["components"], components)
        ranks = tables["ranks"]["rank"]
        for table in tables.values():
            _renumber(table, ("rank", "partner"), ranks)
            _renumber(table, ("component", "peer", "parent"), components)
        tables["ranks"]["merged_rank"] = ranks
        runs = self._merged["runs"]
        attrs = {
            str(name): values[0]
            for name, values in columns_of(runs.iloc[jobs]).items()
            if values[0] != "" and (values == values[0]).all()
        }
        attrs["complete"] = int(attrs.get("complete") == "1")
        frames = {name: frame_of(table) for name, table in tables.items()}
        return Run(
            attrs, frames | {"cases": self._merged.cases, "runs": runs}, self._merged.read_samples
        )

    def _components_in(self, tables: Tables) -> Rows:
        """A GPU or port that no row speaks of is another run's."""
        all_of = self._tables["components"]
        nodes = {"", *tables["ranks"]["node"], *tables["nodes"]["node"]}
        near = _gathered(self._components_on, nodes)
        columns = [tables[name]["component"] for name in ("results", *OF_COMPONENT)]
        named = np.concatenate([*columns, tables["results"]["peer"]]).astype(np.intp)
        gpus = set(tables["ranks"]["gpu_uuid"])
        is_kept = [
            kind in ("node", "switch") or name in gpus
            for kind, name in zip(all_of["kind"][near], all_of["name"][near], strict=True)
        ]
        return np.union1d(near[is_kept], named[named >= 0])


def _taken(table: Columns, rows: Rows) -> Columns:
    return {name: values[rows] for name, values in table.items()}


def _renumber(table: Columns, columns: Iterable[str], kept: NDArray[Any]) -> None:
    for column in set(columns) & set(table):
        numbers = table[column]
        table[column] = np.where(numbers < 0, -1, np.searchsorted(kept, numbers)).astype(np.int32)
