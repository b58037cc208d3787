"""Two nodes, or two GPUs, of one run."""

from __future__ import annotations

import pandas as pd

from gpumuster import text
from gpumuster.file.results import InputError, Run
from gpumuster.machine.rates import of_cases


def side_by_side(run: Run, column: str, names: tuple[str, str]) -> pd.DataFrame:
    """`case`, the median time of each (`first`, `second`), and the second's `change` as a share.
    `column` is "node" or "gpu_uuid". The start of a UUID will do, if only one has it."""
    rows = of_cases(run, (run.cases["headline"] == 1) & (run.cases["unit"] == "s"))
    rows = rows[(rows["status"] == "ok") & (rows["attempt"] == 1)]
    times = pd.DataFrame(
        {
            side: rows[rows["rank"].isin(_ranks_of(run, column, name))]
            .groupby("case")["median"]
            .median()
            for side, name in zip(("first", "second"), names, strict=True)
        }
    )
    titles = text.titles(run.cases)
    times.insert(0, "case", [titles[case] for case in times.index])
    return times.assign(change=times["second"] / times["first"] - 1).reset_index(drop=True)


def _ranks_of(run: Run, column: str, name: str) -> pd.Series[int]:
    known = text.in_natural_order(set(run.ranks[column]) - {""})
    matches = [name] if name in known else []
    if column == "gpu_uuid" and not matches:
        matches = [
            uuid for uuid in known if uuid.lower().startswith((name.lower(), f"gpu-{name.lower()}"))
        ]
    if len(matches) != 1:
        problem = "matches several" if matches else "is not in this run, which has"
        candidates = matches or known
        raise InputError(
            f"'{name}' {problem}: "
            f"{', '.join(candidates[:8]) or 'none'}{', ...' if len(candidates) > 8 else ''}"
        )
    return run.ranks["rank"][run.ranks[column] == matches[0]]
