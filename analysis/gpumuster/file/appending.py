"""Writes a results file piece by piece."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from gpumuster.file.columns import Columns, blanks, length_of, mapped
from gpumuster.file.damage import checksum_of
from gpumuster.file.output import PatientFile, replacing

SHORTEST_CHUNK, LONGEST_CHUNK = 256, 1 << 15
# Text of a fixed length is many times faster to write and to read.
WORD_COLUMNS = ("/results/status", "/results/cache")


@contextmanager
def appending_to(path: Path) -> Iterator[Appender]:
    """The path gets the whole file, or keeps what it had."""
    with (
        replacing(path) as temporary,
        PatientFile(temporary) as stream,
        # Without a cache, which would keep a megabyte of each column.
        h5py.File(stream, "w", libver=("v110", "v110"), rdcc_nbytes=0) as file,
    ):
        yield Appender(file, stream)


class Appender:
    """A column that some pieces lack is empty or NaN in their rows."""

    def __init__(self, file: h5py.File, stream: PatientFile) -> None:
        self._file, self._stream = file, stream
        self._rows: Counter[str] = Counter()

    def describe(self, attrs: Mapping[str, Any]) -> None:
        self._file.attrs.update(attrs)

    def append(self, tables: Mapping[str, Columns]) -> None:
        for name, table in tables.items():
            group, start = self._file.require_group(name), self._rows[name]
            length = length_of(table)
            if length == 0 and len(group):
                continue
            for column in set(group) - set(table):
                self._extend(group, column, start, blanks(group[column].dtype, length))
            for column, values in table.items():
                if column not in group and start:
                    self._extend(group, column, 0, blanks(values.dtype, start))
                self._extend(group, column, start, values)
            self._rows[name] += length

    def _extend(self, group: h5py.Group, column: str, start: int, values: NDArray[Any]) -> None:
        if f"{group.name}/{column}" in WORD_COLUMNS:
            values = mapped(values, str.encode, bytes)
            # With room for the longest status, so that the column need not be widened later.
            values = values.astype(np.promote_types(values.dtype, "S11"))
        dataset = group.get(column)
        if dataset is not None and not np.can_cast(values.dtype, dataset.dtype):
            values, start, dataset = np.concatenate([dataset[:], values]), 0, None
            del group[column]
        if dataset is None:
            dataset = group.create_dataset(
                column,
                (0,),
                _stored_type(values.dtype),
                maxshape=(None,),
                chunks=(int(np.clip(len(values), SHORTEST_CHUNK, LONGEST_CHUNK)),),
                # It packs nothing, but has a checksum.
                compression="gzip",
                compression_opts=0,
            )
        dataset.resize((start + len(values),))
        dataset[start:] = values.astype(dataset.dtype) if values.dtype.kind == "S" else values
        if self._stream.failure:
            raise self._stream.failure
        if values.dtype.kind == "O" and start == 0 < len(values) <= LONGEST_CHUNK:
            dataset.attrs["checksum"] = np.uint64(checksum_of(dataset.id, map(str.encode, values)))
        elif values.dtype.kind == "O":
            dataset.attrs.pop("checksum", None)


def _stored_type(dtype: np.dtype[Any]) -> Any:
    if dtype.kind in "OS":
        return h5py.string_dtype(length=dtype.itemsize if dtype.kind == "S" else None)
    return dtype
