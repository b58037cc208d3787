"""Names the GPU whose NVLinks are up while its copies to other GPUs cross the host."""

from __future__ import annotations

from collections.abc import Iterator

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.gpu_links.rows import are_cards, team_rows
from gpumuster.checks.outcomes import Outcome, Passed, Symptom


def check(facts: Facts) -> Iterator[Outcome]:
    run = facts.run
    # A card's NVLinks may lead to a GPU that is not in the job.
    is_linked = (run.ranks["nvlinks_up"] > 0).to_numpy() & ~are_cards(run)
    is_in_node = run.cases["scope"].isin(["pair", "node"])
    if not (is_linked.any() and is_in_node.any()):
        return
    rows = team_rows(run, is_in_node)
    rows = rows[(rows["status"] == "ok") & (rows["shared"] == 0) & (rows["path"] != "")]
    rows = rows[is_linked[rows["rank"]]]
    by_host = {path for path in rows["path"].unique() if path.startswith(("host", "SHM"))}
    is_pair = rows["scope"] == "pair"
    # NCCL may take the host where copies do not, and the other way round.
    crosses_host = rows["path"].isin(by_host).groupby([rows["rank"], is_pair]).transform("all")
    for own in text.records(rows[crosses_host].drop_duplicates("rank")):
        yield Symptom(
            facts.conditions.parts[own["rank"]],
            "warn",
            "no-peer-access",
            f"has its NVLinks up, but reaches the other GPUs of its node by {own['path']}",
            tests=frozenset({run.cases["benchmark"][own["case"]]}),
        )
    yield Passed(
        facts.parts_of(rows["rank"]),
        "the NVLinks that it has up",
        parts_in=lambda test: facts.parts_in(rows, test),
    )
