"""Takes merged files apart again, into the runs that they were made of."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gpumuster.file.results import Run


def runs_in(merged: Run) -> Iterator[Run]:
    if "runs" not in merged or "run" not in merged.ranks:
        yield merged
        return
    of_rank = merged.ranks["run"].to_numpy()
    renumbered = np.append(merged.ranks.groupby("run").cumcount().to_numpy(), -1)
    by_run = {
        name: merged[name].groupby(of_rank[merged[name]["rank"].to_numpy(int)]).indices
        for name in ("ranks", "results", "evidence")
    }
    for number, facts in enumerate(merged["runs"].to_dict("records")):
        tables = {
            name: merged[name].iloc[rows.get(number, [])].reset_index(drop=True)
            for name, rows in by_run.items()
        }
        for name, column in (*((name, "rank") for name in by_run), ("results", "partner")):
            tables[name] = tables[name].assign(
                **{column: renumbered[tables[name][column].to_numpy(int)]}
            )
        tables["ranks"] = tables["ranks"].drop(columns=["run", "run_rank"])
        nodes = set(tables["ranks"]["node"])
        tables["nodes"] = _of_run(merged.nodes, number, merged.nodes["node"].isin(nodes))
        is_here = (
            merged.components["node"]
            .isin(nodes)
            .to_numpy()[merged.observations["component"].to_numpy(int)]
        )
        tables["observations"] = _of_run(
            merged.observations, number, pd.Series(is_here, merged.observations.index)
        )
        attrs = {str(key): value for key, value in facts.items() if value != ""}
        attrs["complete"] = int(attrs.get("complete") == "1")
        if nodes:
            yield Run(
                attrs,
                {**tables, "cases": merged.cases, "components": merged.components},
                merged.read_samples,
            )


def _of_run(rows: pd.DataFrame, number: int, is_of_its_nodes: pd.Series[bool]) -> pd.DataFrame:
    """Rows that an earlier release merged do not say whose they are."""
    runs = rows.get("run", pd.Series(-1, rows.index))
    return (
        rows[(runs == number) | ((runs < 0) & is_of_its_nodes)]
        .drop(columns="run", errors="ignore")
        .reset_index(drop=True)
    )
