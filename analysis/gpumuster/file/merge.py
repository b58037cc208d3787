"""Joins the results of separate jobs."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumuster.file.appending import appending_to
from gpumuster.file.columns import Columns, Tables, columns_of, filled, frame_of, length_of, stacked
from gpumuster.file.earlier_releases import component_keys
from gpumuster.file.reading_ahead import reading_ahead
from gpumuster.file.results import SAMPLES_IN_A_READ, Floats, Run, SampleReader, open_run
from gpumuster.file.results_file import ResultsFile, add_defaults
from gpumuster.file.schema import FORMAT_VERSION, LONG_TABLES

# Enough that a write is worth its fixed cost.
ROWS_IN_A_WRITE = 200_000
SAMPLES_READ_AHEAD = 1 << 20
PORT_STATE = ("rail", "used_for", "path", "plugged_into", "link_rate", "pcie_rate")


def load_all(paths: Sequence[Path]) -> Run:
    """One run from one file or several. The samples stay in their files."""
    return load_with_paths(paths)[0]


def load_with_paths(paths: Sequence[Path]) -> tuple[Run, list[Path]]:
    """As `load_all`, with the file that each of the merged runs was in."""
    paths = _distinct(paths)
    if len(paths) == 1:
        return (run := open_run(paths[0])), paths * len(run.start_times)
    merger, readers, starts, places = _Merger(), [], [], []
    with reading_ahead(ResultsFile, paths) as files:
        for file in files:
            starts.append(merger.samples)
            readers.append(file.read_samples)
            places += [file.path] * file.lengths.get("runs", 1)
            merger.add(file.attrs, _take_tables(file), file.path.name, file.lengths["samples"])
    return merger.run(_one_after_another(readers, [*starts, merger.samples])), places


def merge(runs: Sequence[Run], names: Sequence[str]) -> Run:
    """Ranks are numbered on, and equal cases and components become one. The table `runs` keeps each
    job's attributes, and a rank's `run` and `run_rank` say where it came from."""
    merger = _Merger()
    samples = []
    for run, name in zip(runs, names, strict=True):
        samples.append(run.read_samples(0, None))
        merger.add(run.attrs, _tables_of(run), name, len(samples[-1]))
    joined = np.concatenate(samples)
    return merger.run(lambda start, stop: joined[start:stop])


def merge_files(paths: Sequence[Path], output: Path, more_nodes: pd.DataFrame | None = None) -> int:
    """As `merge`, into a file, holding only a few of the files at a time. Gives the number of
    ranks. `more_nodes` are rows of `/nodes` that belong to no job."""
    merger = _Merger()
    read = partial(ResultsFile, most_rows=ROWS_IN_A_WRITE, most_samples=SAMPLES_READ_AHEAD)
    with reading_ahead(read, _distinct(paths)) as files, appending_to(output) as merged:
        for file in files:
            merger.add(file.attrs, _take_tables(file), file.path.name, file.lengths["samples"])
            merged.append({"samples": {"value": file.samples}})
            for start in range(len(file.samples), file.lengths["samples"], SAMPLES_IN_A_READ):
                samples = file.read_samples(start, start + SAMPLES_IN_A_READ)
                merged.append({"samples": {"value": samples}})
            for table in file.unread:
                for piece in file.pieces(table, ROWS_IN_A_WRITE):
                    merger.add_rows(table, piece)
                    merged.append(merger.take(LONG_TABLES))
            if sum(map(length_of, merger.parts["results"])) >= ROWS_IN_A_WRITE:
                merged.append(merger.take(LONG_TABLES))
        if more_nodes is not None:
            merger.parts["nodes"].append(columns_of(more_nodes.assign(run=-1)))
        merged.append(merger.take_all())
        merged.describe(merger.attrs)
    return merger.ranks


def _tables_of(run: Run) -> Tables:
    return {name: columns_of(table) for name, table in run.tables.items()}


def _take_tables(file: ResultsFile) -> Tables:
    """The file keeps only what it needs to read on."""
    tables, file.tables = file.tables, {name: dict(file.tables[name]) for name in file.unread}
    return tables


def _one_after_another(readers: Sequence[SampleReader], starts: Sequence[int]) -> SampleReader:
    def read(start: int, stop: int | None) -> Floats:
        stop = starts[-1] if stop is None else min(stop, starts[-1])
        parts = [np.empty(0)]
        while start < stop:
            file = bisect_right(starts, start) - 1
            parts.append(readers[file](start - starts[file], stop - starts[file]))
            start = starts[file + 1]
        return np.concatenate(parts)

    return read


def _distinct(paths: Sequence[Path]) -> list[Path]:
    """A file that is named twice counts once."""
    return list({path.resolve(): path for path in paths}.values())


class _Merger:
    """Renumbers one run after another."""

    def __init__(self) -> None:
        self.parts: dict[str, list[Columns]] = defaultdict(list)
        self.ranks = self.samples = self._runs = self._first_sample = 0
        self._all_attrs: list[dict[str, Any]] = []
        self._cases: dict[object, int] = {}
        self._components: dict[object, int] = {}
        # For each row of each run's components, its number and when that run began.
        self._described: list[tuple[int, str]] = []
        self._last_cases: dict[str, object] = {}
        self._renumbering: dict[str, NDArray[np.int32]] = {}

    def add(self, attrs: dict[str, Any], tables: Tables, name: str, sample_count: int) -> None:
        tables = _with_runs(attrs, tables, name)
        self._add_cases(tables.pop("cases"))
        same_component = _numbers(self._components, _component_keys(tables["components"]))
        self._described += [(each, str(attrs.get("start_time", ""))) for each in same_component]
        runs, ranks = length_of(tables["runs"]), length_of(tables["ranks"])
        self._renumber(["run"], np.arange(runs) + self._runs)
        self._renumber(["rank", "partner"], np.arange(ranks) + self.ranks)
        self._renumber(["component", "peer", "parent"], same_component)
        self._first_sample = self.samples
        for table, rows in tables.items():
            self.add_rows(table, rows)
        self._all_attrs.append(attrs)
        self._runs += runs
        self.ranks += ranks
        self.samples += sample_count

    def add_rows(self, table: str, rows: Columns) -> None:
        """More of the run that was added last."""
        rows = rows | {
            column: numbers[rows[column].astype(int, copy=False)]
            for column, numbers in self._renumbering.items()
            if column in rows
        }
        if table == "results":
            rows["first_sample"] = rows["first_sample"].astype(np.int64) + self._first_sample
        self.parts[table].append(rows)

    def _renumber(self, columns: list[str], numbers: NDArray[Any]) -> None:
        # It ends in -1, which is where a -1 for none leads.
        self._renumbering |= dict.fromkeys(columns, np.append(numbers, -1).astype(np.int32))

    def _add_cases(self, cases: Columns) -> None:
        # Most runs have the cases of the one before.
        cells: dict[str, object] = {name: values.tolist() for name, values in cases.items()}
        if cells != self._last_cases:
            self._last_cases = cells
            known = len(self._cases)
            same_case = _numbers(self._cases, _case_keys(cases))
            numbers, firsts = np.unique(same_case, return_index=True)
            new = firsts[numbers >= known]
            self.parts["cases"].append({name: values[new] for name, values in cases.items()})
            self._renumber(["case"], same_case)

    def take(self, names: Iterable[str]) -> Tables:
        return {name: stacked(rows) for name in names if (rows := self.parts.pop(name, None))}

    def take_all(self) -> Tables:
        tables = self.take(list(self.parts))
        # A part that was repaired or updated is described as the latest run found it.
        described = pd.DataFrame(self._described, columns=["number", "start"])
        latest = described.sort_values(["number", "start"]).drop_duplicates("number", keep="last")
        tables["components"] = {
            name: values[latest.index] for name, values in tables["components"].items()
        }
        return tables

    def run(self, read_samples: SampleReader) -> Run:
        tables = {name: frame_of(columns) for name, columns in self.take_all().items()}
        return Run(self.attrs, tables, read_samples)

    @property
    def attrs(self) -> dict[str, Any]:
        all_attrs = self._all_attrs
        shared = {
            key: value
            for key, value in all_attrs[0].items()
            if all(str(own.get(key)) == str(value) for own in all_attrs)
        }
        return shared | {
            "format_version": FORMAT_VERSION,
            "complete": int(all(own.get("complete", 0) for own in all_attrs)),
            "start_time": min(str(own.get("start_time", "")) for own in all_attrs),
        }


def _with_runs(attrs: dict[str, Any], tables: Tables, name: str) -> Tables:
    """The tables, as those of a merged file."""
    tables = dict(tables)
    is_merged = "runs" in tables
    if not is_merged:
        # A file's name is any bytes, and HDF5 stores only UTF-8.
        file = name.encode(errors="surrogateescape").decode(errors="replace")
        cells = {"file": file, **attrs}
        tables["runs"] = {key: filled(1, str(value)) for key, value in cells.items()}
        ranks = tables["ranks"]
        tables["ranks"] = ranks | {"run": filled(length_of(ranks), 0), "run_rank": ranks["rank"]}
    for table in ("ranks", "nodes", "observations", "sources"):
        # An earlier release merged nodes and observations without it.
        add_defaults(tables[table], {"run": -1 if is_merged else 0})
    return tables


def _component_keys(components: Columns) -> Iterator[object]:
    """A port that was driven or trained in another way has another row, for that run's rates."""
    states = zip(*(components[name].tolist() for name in PORT_STATE), strict=True)
    for key, state in zip(component_keys(components), states, strict=True):
        yield key, str(state) if key[0] == "port" else ""


def _case_keys(cases: Columns) -> Iterator[object]:
    """An empty cell is the same as a column that the file lacks."""
    names = sorted(cases)
    for cells in zip(*(cases[name].tolist() for name in names), strict=True):
        yield tuple(
            (name, cell)
            for name, cell in zip(names, cells, strict=True)
            # Only NaN differs from itself.
            if cell == cell and cell != ""
        )


def _numbers(known: dict[object, int], keys: Iterable[object]) -> NDArray[np.intp]:
    return np.array([known.setdefault(key, len(known)) for key in keys], dtype=np.intp)
