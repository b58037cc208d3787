"""Holds each team's largest run of each collective against what its links should carry."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.gpu_links import shortfall
from gpumuster.checks.gpu_links.rows import listed, team_rows
from gpumuster.checks.gpu_links.teams import joined_paths
from gpumuster.checks.outcomes import FLEET, NotChecked, Outcome, Part, Passed, Symptom
from gpumuster.file.results import Floats, Run
from gpumuster.machine.collectives import RULE, Team, Unknown, bus_factor, team_figure
from gpumuster.machine.figure import Figure
from gpumuster.machine.links import Links

AGAINST = "the rates that its links should carry"


def check(facts: Facts) -> Iterator[Outcome]:
    if (teams := _teams(facts)).empty:
        return
    figure_of = cache(team_figure)
    figures = [
        figure_of(team, rate // 1e9 * 1e9)
        for team, rate in zip(teams["shape"], teams["rate"], strict=True)
    ]
    reasons = [each.why if isinstance(each, Unknown) else "" for each in figures]
    known = [each if isinstance(each, Figure) else Figure() for each in figures]
    held = shortfall.figure_columns(known, teams)
    # What the job has asked NCCL for is not the hardware's doing.
    for number in held.index[(held["level"] != "") & (held["held_back_by"] != "")]:
        reasons[number] = f"it is slow, but {held['held_back_by'][number]} is set; unset that"
    held = held[np.array(reasons)[held.index] == ""]
    for why, alike in teams.groupby(np.array(reasons), sort=False):
        if why:
            what = f"the rate of {listed(alike['collective'])} {listed(alike['scope'])}"
            is_required = any(team.links.is_of_tool for team in alike["shape"])
            yield NotChecked(f"{what} ({why})", is_required=is_required)

    # Allreduce has the most evidence behind it, so it speaks for a team that is slow in several.
    slow = held[held["level"] != ""].sort_values(["level", "is_other", "share"])
    symptoms = [
        symptom
        for row in text.records(slow.drop_duplicates("ranks"))
        for symptom in _symptoms(facts, row, held)
    ]
    yield from symptoms
    yield Passed(
        facts.parts_of(set().union(*held["ranks"]).difference(*slow["ranks"])),
        AGAINST,
        figures=list(shortfall.figure_lines(held)),
        parts_in=lambda test: facts.parts_of(set().union(*held["ranks"][held["test"] == test])),
    )


def _symptoms(facts: Facts, row: Mapping[str, Any], held: pd.DataFrame) -> list[Symptom]:
    what = f"{row['title']}: {shortfall.held_text(row)}"
    if row["shape"].nodes == 1:
        what = f"its {len(row['ranks'])} GPUs reach in {what}"
        return shortfall.of_node(facts.conditions, row["ranks"], what, row)
    nodes = {facts.conditions.parts[rank].node for rank in row["ranks"]}
    is_everywhere = (held["level"][held["title"] == row["title"]] != "").all()
    if is_everywhere or len(nodes) == facts.run.ranks["node"].nunique():
        code = shortfall.CODES["node"]["slow"] if row["basis"] == "nvlink" else "slow-fabric"
        part, what = FLEET, f"reaches on {text.host_list(nodes)} in {what}"
    else:
        code = shortfall.CODES["network"]["slow"]
        part, what = Part("path", listed(nodes), ""), f"together reach in {what}"
    return [
        Symptom(
            part,
            # Between two healthy nodes lie switches, and other jobs' traffic.
            row["level"] if part == FLEET else "warn",
            code,
            f"{what}; no one node is known to be the cause",
            1 / row["share"] - 1,
            row["title"],
            ranks=row["ranks"],
            tests=frozenset({row["test"]}),
        )
    ]


def _port_rates(facts: Facts) -> Floats:
    """For each rank, its GPU's share of the node's RDMA ports for jobs."""
    run, parts = facts.run, facts.run.components
    is_rdma = (parts["kind"] == "port") & (parts["link_layer"] != "Ethernet")
    ports = parts[is_rdma & (parts["used_for"] == "jobs")]
    ports = ports.drop_duplicates(["node", "name"], keep="last")
    rates = ports["link_rate"].mask(ports["pcie_rate"] < ports["link_rate"], ports["pcie_rate"])
    of_node = rates.astype(float).groupby(ports["node"]).sum(min_count=1)
    total = run.ranks["network_rate"].fillna(run.ranks["node"].map(of_node).astype(float))
    gpus = run.ranks.groupby("node")["gpu_uuid"].transform("nunique")
    share = total.to_numpy(float) / np.fmax(run.ranks["gpus_in_node"].to_numpy(), gpus.to_numpy())
    pcie = np.array([links.pcie for links in facts.links])
    return np.where((pcie < share) & (run.ranks["host_link"] != "c2c"), pcie, share)


def _settings(run: Run, job: int, case: Mapping[str, Any]) -> dict[str, str]:
    """NCCL's, as the job or the tool's log has them."""
    of_job = run["runs"].iloc[job] if "runs" in run else run.attrs
    words = (word.partition("=") for word in case["nccl_settings"].split())
    return {str(key): str(value) for key, value in of_job.items()} | {k: v for k, _, v in words}


def _where(team: Team, scope: str) -> str:
    if team.nodes == 1:
        return "in a node"
    return "on a rail" if scope == "rail" else f"over {team.nodes} nodes"


def _teams(facts: Facts) -> pd.DataFrame:
    """A row for each first team, at the largest size at which it ran each collective."""
    run, cases = facts.run, facts.run.cases
    is_collective = (cases["collective"] != "") & (cases["scope"] != "") & (cases["bytes"] > 0)
    if not is_collective.any():
        return pd.DataFrame()
    ran = run.outcomes[(run.outcomes["status"] == "ok") & (run.outcomes["team"] >= 0)]
    ran = pd.DataFrame({"job": run.jobs[ran["rank"]], "case": ran["case"]}).drop_duplicates()
    ran = ran.join(cases[is_collective], on="case", how="inner").sort_values("bytes")
    largest = ran.drop_duplicates(["job", "benchmark", "variant"], keep="last")
    rows = team_rows(run, cases.index.to_series().isin(largest["case"]))
    rows = rows[(rows["attempt"] == 1) & (rows["status"] == "ok")]
    rows = rows.merge(largest[["job", "case"]]).assign(
        port=lambda own: _port_rates(facts)[own["rank"]],
        domain=lambda own: run.ranks["nvlink_domain"].to_numpy()[own["rank"]],
    )
    columns = {name: rows[name].to_numpy() for name in rows}
    described = text.records(cases)
    teams = []
    settings_of = cache(lambda job, number: _settings(run, job, described[number]))
    for places in rows.groupby(["job", "case", "team"]).indices.values():
        own = {name: values[places] for name, values in columns.items()}
        number = own["case"][0]
        case, settings = described[number], settings_of(own["job"][0], number)
        seconds = own["median"].max()
        if own["shared"].any() or len(places) < 2 or not seconds > 0:
            continue
        on_nodes, in_domains = (pd.factorize(own[name])[0] for name in ("node", "domain"))
        on_nodes, in_domains = np.bincount(on_nodes), np.bincount(in_domains)
        has_domains = bool((own["domain"] != "").all())
        team = Team(
            case["collective"],
            case["bytes"],
            len(places),
            len(on_nodes),
            int(on_nodes.min()),
            len(in_domains) * has_domains,
            int(in_domains.min()) * has_domains,
            min(dict.fromkeys(facts.links[rank] for rank in own["rank"]), key=_fastest_way),
            math.nan if np.isnan(port := own["port"].min()) else float(port),
            joined_paths(set(own["path"])),
            settings.get("NCCL_ALGO", ""),
        )
        moved = case["bytes"] * bus_factor(team.collective, team.gpus)
        where = _where(team, case["scope"])
        teams.append(
            {
                "shape": team,
                "ranks": frozenset(own["rank"].tolist()),
                "rate": moved / seconds,
                "best": moved / np.fmin(own["median_low"], own["median"]).max(),
                "collective": team.collective,
                "is_other": team.collective != "allreduce",
                "scope": where,
                "model": team.links.model,
                "title": f"{team.collective} {where}, {shortfall.size_text(case['bytes'])}",
                "test": facts.tests[number],
                "held_back_by": " and ".join(
                    name for name in RULE["held_back_by"] if settings.get(name)
                ),
            }
        )
    return pd.DataFrame(teams)


def _fastest_way(links: Links) -> float:
    return links.ways(2)[-1].rate
