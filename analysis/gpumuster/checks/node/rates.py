"""Holds each GPU's best rates against what its hardware should reach."""

from __future__ import annotations

from collections.abc import Iterator

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import NotChecked, Outcome, Passed
from gpumuster.machine.expected import held_text, model_rule, rate_text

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
            lines.append(line)
        if len(own) and not model_rule(str(model)):
            lines.append(
                f"{model} is not a known model, so only the bounds that physics gives apply to it"
            )
    return lines
