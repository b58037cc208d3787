"""Tables as CSV or JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from typing import Any, TextIO

import pandas as pd

from gpumuster import text
from gpumuster.file.results import InputError, Run
from gpumuster.file.schema import CASE_KEY
from gpumuster.file.tidy import Benchmarks, cases_of, tidy_pieces
from gpumuster.machine.rates import joined, team_sizes, with_rates

ROWS_AT_A_TIME = 50_000
FIRST_COLUMNS = ["rank", "node", "gpu_uuid", *CASE_KEY, "status", "median", "unit", "gb_per_s"]


def export(
    run: Run, table: str, form: str, out: TextIO, benchmarks: Benchmarks = None, tidy: bool = False
) -> None:
    """Samples, and the results of some `benchmarks`, are always as `Run.tidy` gives them."""
    if table not in list(run):
        raise InputError(f"--table: '{table}' is not one of this file's: {', '.join(run)}")
    chosen = cases_of(run, benchmarks)
    if table == "samples" or (table == "results" and (tidy or benchmarks is not None)):
        pieces = tidy_pieces(run, benchmarks, table == "samples")
    elif tidy:
        raise InputError(f"--tidy is for results and samples; leave it out for {table}")
    elif benchmarks is not None and table != "evidence":
        raise InputError(
            f"--benchmark is for results, samples and evidence; leave it out for {table}"
        )
    else:
        pieces = _pieces(run, table, chosen)
    if form == "csv":
        for number, piece in enumerate(pieces):
            if out.isatty():
                piece = piece.replace(text.CONTROL_CHARACTERS, "?", regex=True)
            _as_plain_text(piece).to_csv(
                out, header=number == 0, index=False, lineterminator="\r\n"
            )
        return
    out.write("[")
    separator = "\n"
    for piece in pieces:
        for row in text.records(piece):
            out.write(separator + to_json(row, indent=None))
            separator = ",\n"
    out.write("\n]\n")


def to_json(value: Any, indent: int | None = 2) -> str:
    """JSON has no NaN or infinity, so they become null."""

    def finite(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: finite(inner) for key, inner in item.items()}
        if isinstance(item, list | tuple):
            return [finite(inner) for inner in item]
        is_unknown = item is pd.NA or (isinstance(item, float) and not math.isfinite(item))
        return None if is_unknown else item

    return json.dumps(finite(value), indent=indent, default=lambda item: item.tolist())


def _pieces(run: Run, table: str, chosen: pd.Series[bool]) -> Iterator[pd.DataFrame]:
    teams = team_sizes(run) if table == "results" else None
    of_rank = run.ranks.drop(columns="rank").rename(
        columns={"status": "rank_status", "message": "rank_message"}
    )
    for piece in run.pieces(table, size=ROWS_AT_A_TIME):
        if table == "results":
            piece = with_rates(run, piece, teams)
        if table in ("results", "evidence"):
            piece = joined(run, piece[chosen.to_numpy()[piece["case"]]], run.cases.columns)
            twice = {name: f"{name}_of_rank" for name in piece}
            piece = piece.join(of_rank.rename(columns=twice), on="rank")
        for column in ("component", "peer"):
            if column in piece:
                piece = piece.join(_names_of(run, piece[column], column))
        yield piece[sorted(piece.columns, key=_place)]


def _names_of(run: Run, numbers: pd.Series[int], column: str) -> pd.DataFrame:
    """Empty for the -1 of a row that has no peer."""
    known = run.components[["kind", "node", "name"]].reindex(numbers, fill_value="")
    return known.set_index(numbers.index).add_prefix(f"{column}_")


def _place(column: object) -> int:
    return FIRST_COLUMNS.index(str(column)) if column in FIRST_COLUMNS else len(FIRST_COLUMNS)


def _as_plain_text(rows: pd.DataFrame) -> pd.DataFrame:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    guarded = {}
    for column in rows.select_dtypes(exclude=["number", "bool"]):
        risky = [
            cell
            for cell in rows[column].unique()
            if cell.lstrip().startswith(tuple("=+-@")) or cell.startswith(("\t", "\r"))
        ]
        guarded[str(column)] = (
            rows[column].mask(rows[column].isin(risky), "'" + rows[column])
            if risky
            else rows[column]
        )
    return rows.assign(**guarded)
