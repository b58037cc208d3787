"""Reads the columns of a table from HDF5, however another program has stored them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import h5py
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gpumuster.file.damage import check_text
from gpumuster.file.schema import DEFAULTS, REQUIRED, WHOLE_NUMBERS, Default

# As arrays, since pandas takes longer to wrap a small table than HDF5 takes to read it.
Columns = dict[str, NDArray[Any]]
Tables = dict[str, Columns]

# The required columns that hold numbers, besides the whole ones.
MEASURED = ("bytes", "median", "value", "reference", "readings", "time")


class _Type(NamedTuple):
    dtype: np.dtype[Any]
    in_memory: h5py.h5t.TypeID
    is_text: bool


@cache
def _type_of(encoded: bytes) -> _Type:
    dtype = h5py.h5t.decode(encoded).dtype
    return _Type(dtype, h5py.h5t.py_create(dtype), h5py.check_string_dtype(dtype) is not None)


class StoredColumns:
    """By h5py's low-level calls, since its objects cost more than reading a small dataset does."""

    def __init__(self, group: h5py.Group) -> None:
        self._table, members = group.name.lstrip("/"), group.id
        self._datasets: dict[str, tuple[Any, _Type]] = {}
        lengths = set()
        names: list[bytes] = []
        members.links.iterate(names.append)
        for name in names:
            member = h5py.h5o.open(members, name)
            if (
                isinstance(member, h5py.h5d.DatasetID)
                and len(shape := list(member.shape or ())) == 1
            ):
                stored = _type_of(member.get_type().encode())
                if not (stored.dtype.names or stored.dtype.subdtype):
                    self._datasets[name.decode()] = member, stored
                    lengths.add(shape[0])
        if len(lengths) > 1:
            raise ValueError(f"the columns of {group.name} differ in length")
        self.length: int = max(lengths, default=0)
        self.names = list(self._datasets)

    def whole(self) -> Columns:
        columns = {}
        for name, (dataset, stored) in self._datasets.items():
            values = np.empty(self.length, stored.dtype)
            if self.length:
                dataset.read(h5py.h5s.ALL, h5py.h5s.ALL, values, stored.in_memory)
                if stored.is_text:
                    check_text(dataset, values, f"/{self._table}/{name}")
            columns[name] = self._plain(name, values)
        return columns

    def part(self, name: str, start: int, wanted: NDArray[np.bool_]) -> NDArray[Any]:
        """The `wanted` ones of the rows from `start` on."""
        values = h5py.Dataset(self._datasets[name][0])[start : start + len(wanted)]
        return self._plain(name, values if wanted.all() else values[wanted])

    def _plain(self, name: str, values: NDArray[Any]) -> NDArray[Any]:
        is_text = self._datasets[name][1].is_text
        if len(values):
            _check_kind(self._table, name, is_text)
        if is_text:
            return mapped(values, lambda text: text.decode(errors="replace"))
        return _native(values, f"/{self._table}/{name}", name in WHOLE_NUMBERS)


def mapped(
    values: NDArray[Any], convert: Callable[[Any], Any], dtype: Any = object
) -> NDArray[Any]:
    """Few texts differ, so each is converted once and the rows share it."""
    starts = np.flatnonzero(np.concatenate([[len(values) > 0], values[1:] != values[:-1]]))
    firsts = values[starts].tolist()
    converted = {text: convert(text) for text in dict.fromkeys(firsts)}
    lengths = np.concatenate([starts[1:], [len(values)]])[: len(starts)] - starts
    return np.array([converted[text] for text in firsts], dtype).repeat(lengths)


def kinds_of(
    table: pd.DataFrame, names: Sequence[str]
) -> tuple[NDArray[np.intp], list[dict[str, Any]]]:
    """For each row the number of its kind, and for each kind its cells in those columns."""
    columns = {name: table[name].to_numpy() for name in names}
    kinds = np.zeros(len(table), np.intp)
    for values in columns.values():
        kinds = pd.factorize(kinds * (len(table) + 1) + pd.factorize(values)[0])[0]
    firsts = np.unique(kinds, return_index=True)[1]
    cells = zip(*(values[firsts].tolist() for values in columns.values()), strict=True)
    return kinds, [dict(zip(names, own, strict=True)) for own in cells]


def length_of(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def filled(length: int, value: Default) -> NDArray[Any]:
    return np.full(length, value, object if isinstance(value, str) else None)


def blanks(dtype: np.dtype[Any], count: int) -> NDArray[Any]:
    return filled(count, "" if dtype.kind in "OS" else np.nan)


def stacked(tables: list[Columns]) -> Columns:
    """A column that some of them lack is empty or NaN in their rows."""
    tables = [rows for rows in tables if length_of(rows)] or tables[:1]
    dtypes = {name: values.dtype for rows in tables for name, values in rows.items()}
    return {
        name: np.concatenate(
            [rows[name] if name in rows else blanks(dtype, length_of(rows)) for rows in tables]
        )
        for name, dtype in dtypes.items()
    }


def frame_of(columns: Columns, rows: pd.Index[int] | None = None) -> pd.DataFrame:
    # With one index for all, pandas has nothing to align.
    rows = pd.RangeIndex(length_of(columns)) if rows is None else rows
    series = {name: pd.Series(own, rows, own.dtype, copy=False) for name, own in columns.items()}
    return pd.DataFrame(series, rows, copy=False)


def columns_of(table: pd.DataFrame) -> Columns:
    return {str(name): table[name].to_numpy() for name in table}


def plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        value = value.encode(errors="surrogateescape")
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def _check_kind(table: str, column: str, is_text: bool) -> None:
    if column in DEFAULTS.get(table, {}):
        wants_text = isinstance(DEFAULTS[table][column], str)
    elif column in REQUIRED.get(table, []):
        wants_text = column not in (*WHOLE_NUMBERS, *MEASURED)
    else:
        return
    if is_text != wants_text:
        raise ValueError(f"/{table}/{column} must hold {'text' if wants_text else 'numbers'}")


def _native(values: NDArray[Any], name: str, is_whole: bool) -> NDArray[Any]:
    """As this machine computes with them, however another program stored them."""
    if is_whole and values.dtype.kind != "i":
        if not np.all(np.isfinite(values) & (values == np.trunc(values.astype(float)))):
            raise ValueError(f"{name} holds other than whole numbers")
        return values.astype(np.int64)
    if is_whole and values.dtype.itemsize < 4:
        return values.astype(np.int32)
    if values.dtype.kind == "f" and values.dtype.itemsize not in (4, 8):
        return values.astype(np.float64)
    return values.astype(values.dtype.newbyteorder("="), copy=False)
