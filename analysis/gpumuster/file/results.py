"""The tables of a run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumuster.file.columns import columns_of, frame_of, mapped
from gpumuster.file.earlier_releases import derive, is_of_today
from gpumuster.file.errors import OUT_OF_MEMORY, InputError
from gpumuster.file.results_file import ROWS_IN_A_READ, ResultsFile, check_required
from gpumuster.file.schema import DEFAULTS, LATER_DEFAULTS
from gpumuster.file.tidy import Benchmarks, tidy_pieces

__all__ = ["OUT_OF_MEMORY", "Floats", "InputError", "Run", "load", "open_run", "stretches"]

Floats = NDArray[np.float64]
SampleReader = Callable[[int, int | None], Floats]

# A table up to this length takes little memory, and one read of it is faster than many.
MOST_ROWS_READ_AT_ONCE = 200_000
SAMPLES_IN_A_READ = 1 << 22


def stretches(starts: NDArray[np.int64], counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """The positions in each stretch, one stretch after another."""
    return np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())


def _add_defaults(
    tables: dict[str, pd.DataFrame], defaults: Mapping[str, Mapping[str, Any]]
) -> None:
    for name, values in defaults.items():
        table = tables.setdefault(name, pd.DataFrame())
        for column in [column for column in values if column not in table]:
            table[column] = values[column]


class Run(Mapping[str, pd.DataFrame]):
    """The tables of a results file, as `run.results` or `run["results"]`.

    `attrs` has the root attributes. The samples are read when they are first used.
    """

    def __init__(
        self,
        attrs: dict[str, Any],
        tables: dict[str, pd.DataFrame],
        read_samples: SampleReader,
        file: ResultsFile | None = None,
    ) -> None:
        tables = {name: table.copy(deep=False) for name, table in tables.items()}
        check_required(tables)
        _add_defaults(tables, DEFAULTS)
        if not is_of_today({name: list(table.columns) for name, table in tables.items()}):
            columns = {name: columns_of(table) for name, table in tables.items()}
            derive(columns, attrs)
            rows = {name: tables[name].index for name in DEFAULTS}
            tables = {name: frame_of(own, rows.get(name)) for name, own in columns.items()}
        _add_defaults(tables, LATER_DEFAULTS)
        self.attrs = attrs
        self.read_samples = read_samples
        self.ranks = tables["ranks"]
        self.nodes = tables["nodes"]
        self.cases = tables["cases"]
        self.components = tables["components"]
        self.observations = tables["observations"]
        self.sources = tables["sources"]
        self._tables = tables
        # The files that still hold a table's rows.
        self._unread = dict.fromkeys(file.unread, file) if file else {}
        self._highest: dict[tuple[str, ...], pd.DataFrame] = {}

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        for name in list(self._unread):
            self._whole(name)
        return self._tables

    @cached_property
    def results(self) -> pd.DataFrame:
        return self._whole("results")

    @cached_property
    def evidence(self) -> pd.DataFrame:
        return self._whole("evidence")

    def _whole(self, name: str) -> pd.DataFrame:
        if name in self._unread:
            self._tables[name] = self.read(name)
            del self._unread[name]
        return self._tables[name]

    def _in_memory(self, name: str) -> pd.DataFrame:
        """With what a caller has assigned to `results` or `evidence`."""
        table: pd.DataFrame = vars(self).get(name, self._tables[name])
        return table

    def read(
        self,
        table: str,
        columns: Sequence[str] | None = None,
        where: NDArray[np.bool_] | pd.Series[bool] | None = None,
    ) -> pd.DataFrame:
        """Some columns and rows of a table. Of a long one in a file, no more is held than that."""
        wanted = None if where is None else np.asarray(where)
        if table not in self._unread:
            rows = self._in_memory(table)
            rows = rows if columns is None else rows[list(columns)]
            return rows if wanted is None else rows[wanted]
        numbers = None if wanted is None else pd.Index(np.flatnonzero(wanted), copy=False)
        wanted = np.ones(self._unread[table].lengths[table], bool) if wanted is None else wanted
        names = list(columns or self._tables[table].columns)
        return frame_of(self._unread[table].read(table, names, wanted), numbers)

    def pieces(
        self, table: str, columns: Sequence[str] | None = None, size: int = ROWS_IN_A_READ
    ) -> Iterator[pd.DataFrame]:
        """A whole table, for a caller that cannot hold it at once. There is at least one piece."""
        names = list(columns or self._tables[table].columns)
        if file := self._unread.get(table):
            for start, piece in zip(count(0, size), file.pieces(table, size, names), strict=False):
                yield frame_of(piece, pd.RangeIndex(start, start + len(piece[names[0]])))
        else:
            rows = self._in_memory(table)
            for start in range(0, max(len(rows), 1), size):
                yield rows.iloc[start : start + size][names]

    @property
    def outcomes(self) -> pd.DataFrame:
        """The `rank`, `case`, `team` and `status` of all results, for choosing rows to `read`."""
        return self._stored_outcomes if "results" in self._unread else self._in_memory("results")

    @cached_property
    def _stored_outcomes(self) -> pd.DataFrame:
        known: dict[str, int] = {}
        codes = [
            mapped(
                piece["status"].to_numpy(), lambda word: known.setdefault(word, len(known)), "i2"
            )
            for piece in self.pieces("results", ["status"])
        ]
        rows = self.read("results", ["rank", "case", "team"])
        rows["status"] = pd.Categorical.from_codes(np.concatenate(codes), pd.Index(list(known)))
        return rows

    def highest_readings(self, columns: Sequence[str]) -> pd.DataFrame:
        """A row for each rank that has any readings."""
        if "evidence" in self._unread and tuple(columns) in self._highest:
            return self._highest[tuple(columns)]
        pieces = self.pieces("evidence", ["rank", *columns])
        highest = pd.concat(piece.groupby("rank").max() for piece in pieces).groupby("rank").max()
        self._highest[tuple(columns)] = highest
        return highest

    def readings_where(
        self,
        column: str,
        values: Sequence[int] | pd.Index[int],
        columns: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """The evidence of some ranks or cases."""
        wanted = [piece[column].isin(values) for piece in self.pieces("evidence", [column])]
        return self.read("evidence", columns, np.concatenate(wanted))

    @cached_property
    def jobs(self) -> NDArray[np.intp]:
        """For each rank, which of the merged runs it is from."""
        return np.asarray(self.ranks.get("run", np.zeros(len(self.ranks))), np.intp)

    @cached_property
    def start_times(self) -> list[str]:
        """Of each of the merged runs. Empty where one is not known."""
        if "runs" not in self:
            return [str(self.attrs.get("start_time", ""))]
        return list(self["runs"].get("start_time", [""] * len(self["runs"])))

    @property
    def complete(self) -> bool:
        return bool(self.attrs.get("complete", 0))

    def is_complete(self, job: int) -> bool:
        """Whether that one of the merged runs reached its end."""
        if "runs" not in self:
            return self.complete
        return "complete" in self["runs"] and self["runs"]["complete"][job] == "1"

    @cached_property
    def samples(self) -> pd.DataFrame:
        return pd.DataFrame({"value": self.read_samples(0, None)}, copy=False)

    def samples_in_pieces(self, size: int = SAMPLES_IN_A_READ) -> Iterator[Floats]:
        """All samples, for a caller that cannot hold them at once. The last piece may be empty."""
        for start in count(0, size):
            yield (piece := self.read_samples(start, start + size))
            if len(piece) < size:
                return

    def samples_of(self, rows: pd.DataFrame) -> Floats:
        """The samples of some rows of `results`, one row's after another's."""
        offsets = rows["first_sample"].to_numpy()
        counts = rows["sample_count"].to_numpy()
        # Rows that were gathered together lie together, and take one read.
        longest_gap = 1 << 16
        gaps = offsets[1:] - (offsets + counts)[:-1]
        is_next_read = np.diff(offsets // SAMPLES_IN_A_READ) != 0
        starts = np.flatnonzero((gaps < 0) | (gaps > longest_gap) | is_next_read) + 1
        parts = []
        for near, sizes in zip(np.split(offsets, starts), np.split(counts, starts), strict=True):
            if len(near):
                span = self.read_samples(int(near[0]), int(near[-1] + sizes[-1]))
                # A caller's own array must not be handed out, but what a file gave may be.
                is_all = len(span) == sizes.sum() and bool(self._unread)
                parts.append(span if is_all else span[stretches(near - near[0], sizes)])
        return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0), *parts])

    def tidy(self, benchmark: Benchmarks = None, *, samples: bool = False) -> pd.DataFrame:
        """A row for each result, or with `samples` for each sample, with its node, GPU and case.

        `benchmark` is a name or several, as "sum,dot" or ["sum", "dot"]; None gives all. Work on
        the CPU or a port has no GPU in its row. Raises `InputError` for a name that the run lacks.
        """
        pieces = list(tidy_pieces(self, benchmark, samples))
        return pd.concat([each for each in pieces if len(each)] or pieces[:1], ignore_index=True)

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.samples if name == "samples" else self._whole(name)

    def __contains__(self, name: object) -> bool:
        return name == "samples" or name in self._tables

    def __iter__(self) -> Iterator[str]:
        return iter([*self._tables, "samples"])

    def __len__(self) -> int:
        return len(self._tables) + 1


def load(path: str | os.PathLike[str]) -> Run:
    """Reads a results file. Raises `InputError` if it is not one, is damaged, or is too new."""
    return run_in(ResultsFile(Path(path)))


def open_run(path: str | os.PathLike[str]) -> Run:
    """As `load`, but a large file's results and evidence stay in it until they are needed."""
    return run_in(ResultsFile(Path(path), MOST_ROWS_READ_AT_ONCE))


def run_in(file: ResultsFile) -> Run:
    tables = {name: frame_of(columns) for name, columns in file.tables.items()}
    return Run(file.attrs, tables, file.read_samples, file)
