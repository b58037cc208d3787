"""Opens a results file, and checks that what is read from it makes sense."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from gpumuster.file.columns import Columns, StoredColumns, filled, length_of, plain
from gpumuster.file.damage import CheckedFile
from gpumuster.file.earlier_releases import derive, is_anything_derived
from gpumuster.file.errors import OUT_OF_MEMORY, InputError
from gpumuster.file.schema import (
    DEFAULTS,
    FORMAT_VERSION,
    LATER_DEFAULTS,
    LONG_TABLES,
    REFERENCES,
    REQUIRED,
)

ROWS_IN_A_READ = 1 << 20
# Reading past so many rows costs about as much as another read.
LONGEST_GAP = 1 << 15


class ResultsFile:
    """`tables` has every column. A long table that has over `most_rows` is `unread`: it has no
    rows there, and `read` gives them. `samples` are the first `most_samples`."""

    def __init__(self, path: Path, most_rows: float = np.inf, most_samples: int = 0) -> None:
        self.path = path
        with _opened(path) as file:
            self.attrs = {name: plain(value) for name, value in file.attrs.items()}
            _check_format(path, self.attrs)
            if "complete" in self.attrs:
                # As text, "0" would be true.
                self.attrs["complete"] = int(self.attrs["complete"])
            # h5py's own `items` gives None for what it cannot open, and a table would be lost.
            members = {name: file[name] for name in file if name != "samples"}
            stored = {
                name: StoredColumns(group)
                for name, group in members.items()
                if isinstance(group, h5py.Group)
            }
            names = {name: table.names for name, table in stored.items()}
            check_required(names)
            self.lengths = {name: table.length for name, table in stored.items()}
            self.lengths["samples"] = len(file["samples/value"])
            self.unread = {
                name
                for name in LONG_TABLES
                if self.lengths.get(name, 0) > most_rows and not is_anything_derived(names)
            }
            self.tables = {
                name: _read(name, table, table.names, 0, np.zeros(0, bool))
                if name in self.unread
                else table.whole()
                for name, table in stored.items()
            }
            # Closing them one by one is faster than leaving it to the file.
            stored.clear()
            for name, defaults in DEFAULTS.items():
                add_defaults(self.tables.setdefault(name, {}), defaults)
            if not np.array_equal(self.tables["ranks"]["rank"], np.arange(self.lengths["ranks"])):
                raise ValueError("/ranks is not in order")
            for name in {*LONG_TABLES, "components", "observations", "sources"} & set(self.tables):
                _check_references(name, self.tables[name], self.lengths)
            derive(self.tables, self.attrs)
            for name, defaults in LATER_DEFAULTS.items():
                add_defaults(self.tables.setdefault(name, {}), defaults)
            self.samples = self._samples_in(file, 0, most_samples)
            if most_samples < self.lengths["samples"] <= ROWS_IN_A_READ:
                # Reading them verifies them.
                self._samples_in(file, 0, None)

    def read(
        self, table: str, columns: Sequence[str], wanted: NDArray[np.bool_], start: int = 0
    ) -> Columns:
        """The `wanted` ones of the rows from `start` on."""
        with self._reopened() as file:
            found = _read(table, StoredColumns(file[table]), columns, start, wanted)
            _check_references(table, found, self.lengths)
            return found

    def pieces(self, table: str, size: int, columns: Sequence[str] = ()) -> Iterator[Columns]:
        for start in range(0, self.lengths[table], size):
            wanted = np.ones(min(size, self.lengths[table] - start), bool)
            yield self.read(table, columns or list(self.tables[table]), wanted, start)

    def read_samples(self, start: int, stop: int | None) -> NDArray[np.float64]:
        with self._reopened() as file:
            return self._samples_in(file, start, stop)

    def _samples_in(self, file: h5py.File, start: int, stop: int | None) -> NDArray[np.float64]:
        count = self.lengths["samples"]
        stop = count if stop is None else min(stop, count)
        return np.asarray(file["samples/value"][start:stop], dtype=np.float64)

    @contextmanager
    def _reopened(self) -> Iterator[h5py.File]:
        with _opened(self.path) as file:
            # A running job replaces its file, but only ever appends rows and samples to it.
            if plain(file.attrs.get("start_time")) != self.attrs.get("start_time"):
                raise _replaced(self.path)
            yield file


def _read(
    table: str, stored: StoredColumns, columns: Sequence[str], start: int, wanted: NDArray[np.bool_]
) -> Columns:
    count = int(np.count_nonzero(wanted))
    stretches = []
    for first in range(0, len(wanted), ROWS_IN_A_READ):
        if len(rows := first + np.flatnonzero(wanted[first : first + ROWS_IN_A_READ])):
            # In merged soaks, the few rows of one kind lie far apart.
            near = np.split(rows, np.flatnonzero(np.diff(rows) > LONGEST_GAP) + 1)
            stretches += [(some[0], some[-1] + 1) for some in near]
    found = {}
    for name in columns:
        if name not in stored.names:
            found[name] = filled(count, DEFAULTS[table][name])
            continue
        found[name] = np.empty(count, stored.part(name, 0, wanted[:0]).dtype)
        done = 0
        for first, end in stretches:
            values = stored.part(name, start + first, wanted[first:end])
            found[name][done : done + len(values)] = values
            done += len(values)
    return found


def _replaced(path: Path) -> InputError:
    return InputError(f"{path} was replaced while it was being read; load it again")


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is not an HDF5 file; give a file that `gpumuster run` wrote")
    try:
        # Through a Python file HDF5 takes no lock, which would fail on NFS and Lustre, and does not
        # clash with a caller who has the file open too.
        with CheckedFile(path) as stream, h5py.File(stream, "r") as file:
            written = os.fstat(stream.fileno()).st_mtime_ns
            try:
                yield file
            finally:
                # A large job writes to its file again, two saves after it was at the path.
                if os.fstat(stream.fileno()).st_mtime_ns != written:
                    raise _replaced(path)
    except InputError:
        raise
    except MemoryError as error:
        raise InputError(f"{path}: {OUT_OF_MEMORY}") from error
    except (
        OSError,
        LookupError,
        ValueError,
        TypeError,
        RuntimeError,
        OverflowError,
    ) as error:
        # HDF5 has no error of its own for this.
        if re.search("memory alloc|allocat(e|ion) |no space available", str(error), re.IGNORECASE):
            raise InputError(f"{path}: {OUT_OF_MEMORY}") from error
        if re.search("(bad|wrong) [a-z ]*version", str(error)):
            raise InputError(
                f"{path} is in a newer version of the HDF5 format than h5py's HDF5 "
                f"{h5py.version.hdf5_version} reads, unless it is damaged ({error}); upgrade h5py"
            ) from error
        raise InputError(f"{path} is truncated or damaged ({error}); copy it again") from error


def _check_format(path: Path, attrs: dict[str, Any]) -> None:
    if str(attrs.get("format")) != "gpumuster":
        raise InputError(f"{path} is an HDF5 file, but not one that `gpumuster run` wrote")
    if (version := int(attrs["format_version"])) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade gpumuster-analyze"
        )


def check_required(tables: Mapping[str, Collection[Any]]) -> None:
    """Takes the names of each table's columns."""
    for name, columns in REQUIRED.items():
        present = tables.get(name, [] if name in DEFAULTS else columns)
        if absent := [column for column in columns if column not in present]:
            raise ValueError(f"/{name} lacks {', '.join(absent)}")


def add_defaults(columns: Columns, defaults: Mapping[str, Any]) -> None:
    length = length_of(columns)
    columns.update(
        {name: filled(length, value) for name, value in defaults.items() if name not in columns}
    )


def _check_references(table: str, columns: Columns, lengths: Mapping[str, int]) -> None:
    if length_of(columns) == 0:
        return
    for column, (target, may_be_none) in REFERENCES.items():
        if column in columns and target in lengths:
            values = columns[column]
            if values.min() < (-1 if may_be_none else 0) or values.max() >= lengths[target]:
                raise ValueError(f"/{table} refers to a {column} that is not there")
    if table == "results" and {"first_sample", "sample_count"} <= set(columns):
        starts = columns["first_sample"]
        ends = starts + columns["sample_count"]
        if not ((starts >= 0) & (starts <= ends) & (ends <= lengths["samples"])).all():
            raise ValueError("/results refers to samples that are not there")
