"""Holds each GPU's best rates against what its hardware should reach."""

from __future__ import annotations

from collections.abc import Iterator

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import NotChecked, Outcome, Passed
from gpumuster.machine.expected import held_text, rate_text
from gpumuster.machine.figure import margin_text

RESOURCES = {"compute": "compute", "memory": "memory", "host-link": "copies to and from the host"}


def check(facts: Facts) -> Iterator[Outcome]:
    rates = facts.rates
    for row in text.records(rates[rates["rate"] < rates["warn"]]):
        yield facts.conditions.slowness(
            row["rank"],
            row["resource"],
            "fail" if row["rate"] < row["fail"] else "warn",
            f"reaches in {row['name']} only {held_text(row)}",
            row["expected"] / row["rate"] - 1,
            "memory bandwidth" if row["resource"] == "memory" else row["name"],
            tests=[row["name"]],
        )
    held = rates[rates["expected"].notna()]
    yield Passed(
        facts.parts_of(held["rank"]),
        "the rates that its hardware should reach",
        figures=_figures(facts),
        parts_in=lambda name: facts.parts_of(held["rank"][held["name"] == name]),
    )
    for name in rates["name"][rates["expected"].isna()].unique():
        ranks = rates["rank"][rates["expected"].isna() & (rates["name"] == name)]
        if (facts.run.ranks["tool"][ranks] != "").any():
            why = "the model is not known; name one that is built like it with --gpu-model"
            yield NotChecked(f"{name} ({why})", is_required=True)
    for resource, words in RESOURCES.items():
        if resource not in facts.judged_resources:
            yield NotChecked(words)


def _figures(facts: Facts) -> list[str]:
    """For each model, how its median GPU did against the expected figures."""
    gpus, rates = facts.run.ranks[facts.run.ranks["gpu_uuid"] != ""], facts.rates
    lines = []
    for model, of_model in gpus.groupby("gpu_model"):
        own = rates[rates["rank"].isin(of_model.index)]
        for name, rows in own.groupby("name", sort=False):
            rows = rows.sort_values("rate")
            (middle,) = text.records(rows.iloc[[(len(rows) - 1) // 2]])
            line = f"{model}, {name}: {held_text(middle)}"
            if len(rows) > 1:
                line += f"; the slowest GPU's best is {rate_text(rows['rate'].min(), middle)}"
            (fastest,) = text.records(rows.tail(1))
            if fastest["expected"] > 0:
                line += f"; {margin_text(fastest['rate'], fastest['fail'], fastest['basis'])}"
            lines.append(line)
    return lines
