"""All that the work between GPUs says against the parts of a run."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator

import pandas as pd

from gpumuster import text
from gpumuster.between import narrowed, pairs
from gpumuster.between.rows import PEERS_OF_BASELINE, PEERS_OF_RUN, Charge, team_rows
from gpumuster.between.teams import Team, standards, teams_in, timed_cases
from gpumuster.causes import Conditions
from gpumuster.findings import FLEET, Sign
from gpumuster.results import Run
from gpumuster.rules import CAUSES, RULES
from gpumuster.schema import FAULTS
from gpumuster.timings import case_keys

CODES = RULES["between_gpus"]["causes"]
IN_NODE = {CODES["gpu"]["slow"], CODES["node"]["slow"]}
ON_NETWORK = CODES["adapter"]["slow"]


def judge_between_gpus(
    run: Run,
    conditions: Conditions,
    baseline: Run | None,
    others: list[Sign],
    retested: frozenset[int],
) -> tuple[list[Sign], list[str]]:
    """The signs that the `others` of the run do not explain, and notes. What only the `retested`
    ranks are charged with has been overtaken by a later run."""
    if not (run.outcomes["team"] >= 0).any():
        return [], []
    titles = text.titles(run.cases)
    own = pairs.timed(pairs.pair_rows(run))
    slow = pairs.slow_charges(conditions, pairs.against(own, own), PEERS_OF_RUN) if len(own) else []
    notes = []
    for case in timed_cases(run):
        charges, remarks = narrowed.slow_charges(conditions, teams_in(run, case), titles[case])
        slow += charges
        notes += remarks
    if baseline:
        earlier = slower_than(run, conditions, baseline, PEERS_OF_BASELINE)
        if earlier is None:
            notes.append("the baseline has no work between GPUs like this run's")
        # What stands out in the run itself has been named more closely.
        named = {conditions.parts[rank].node for charge in slow for rank in charge.ranks}
        slow += [charge for charge in earlier or [] if _nodes(conditions, charge).isdisjoint(named)]
    slow = [charge for charge in slow if not charge.ranks <= retested]
    return [
        *_fault_signs(run, conditions, retested),
        *_unexplained(conditions, slow, others),
    ], notes


def _nodes(conditions: Conditions, charge: Charge) -> set[str]:
    return {conditions.parts[rank].node for rank in charge.ranks}


def _fault_signs(
    run: Run, conditions: Conditions, retested: frozenset[int] = frozenset()
) -> Iterator[Sign]:
    titles = text.titles(run.cases)
    rows = team_rows(run, run.cases["scope"] != "")
    kind = [rows["job"], rows["scope"], rows["impl"]]
    # src/record/team_faults.cpp has the same rule.
    can_run = rows["status"].isin(["ok", "wrong"]).groupby(kind).transform("any")
    # A rank that has failed by itself explains whatever its team did.
    sick = set(run.ranks["rank"][run.ranks["status"].isin(FAULTS)])
    is_sick = rows["rank"].isin(sick) | rows["partner"].isin(sick)
    team = [rows["job"], rows["case"], rows["attempt"], rows["team"]]
    faulty = rows["status"].isin(FAULTS) & ~is_sick.groupby(team).transform("any")

    for row in text.records(rows[faulty & ~can_run].head(1)):
        sentence = f"has no team that could run {titles[row['case']]}: {row['message']}"
        yield Sign(FLEET, "inconclusive", "set-up", sentence)
    rows = rows[faulty & can_run]
    charges = []
    if (rows["scope"] == "pair").any():
        charges += pairs.fault_charges(conditions, pairs.pair_rows(run))
    for case in rows["case"][rows["scope"] != "pair"].unique():
        charges += narrowed.fault_charges(conditions, teams_in(run, case), titles[case])
    yield from (
        charge.sign
        for charge in charges
        if charge.ranks.isdisjoint(sick) and not charge.ranks <= retested
    )


def _unexplained(conditions: Conditions, slow: list[Charge], others: list[Sign]) -> Iterator[Sign]:
    """A slow GPU slows its teams, and a slow node, port or switch the network's. Only the nearest
    cause is given."""
    others = [sign for sign in others if sign.flags]
    signs = [*others, *(charge.sign for charge in slow)]
    slow_gpus = {
        sign.part
        for sign in signs
        if sign.part.kind == "gpu" and (CAUSES[sign.code].slows or sign.code in IN_NODE)
    }
    slow_nodes = {sign.part.node for sign in signs if sign.code in IN_NODE} | {
        sign.part.node
        for sign in others
        if sign.part.kind == "port"
        or sign.code == ON_NETWORK
        or "network" in CAUSES[sign.code].slows
    }
    named_nodes = {sign.part.node for sign in signs if sign.code == ON_NETWORK}
    has_bad_switch = any(sign.part.kind in ("switch", "group") for sign in others)
    paths: dict[str, list[Sign]] = defaultdict(list)
    for charge in slow:
        sign, nodes = charge.sign, _nodes(conditions, charge)
        has_slow_gpu = any(conditions.parts[rank] in slow_gpus for rank in charge.ranks)
        if sign.part.kind == "gpu" or (sign.code in IN_NODE and not has_slow_gpu):
            yield sign
        elif has_slow_gpu or has_bad_switch or not nodes.isdisjoint(slow_nodes):
            continue
        elif sign.code == ON_NETWORK:
            yield sign
        elif nodes.isdisjoint(named_nodes):
            paths[sign.part.name].append(sign)
    yield from (max(alike, key=lambda sign: sign.excess) for alike in paths.values())


def slower_than(
    run: Run, conditions: Conditions, earlier: Run, whose: str, same_parts: bool = False
) -> list[Charge] | None:
    """Against the like pairs and teams of an earlier run; with `same_parts`, against the very same
    where it has them. None if it has no like."""
    charges: list[Charge] = []
    has_like = False
    new, old = (pairs.timed(pairs.pair_rows(each)) for each in (run, earlier))
    if len(new) and len(old):
        held = pairs.against(new, old)
        if same_parts:
            before = old.sort_values("median").drop_duplicates(["key", "uuids"])
            same = held.join(
                before.set_index(["key", "uuids"]).add_suffix("_then"), on=["key", "uuids"]
            )
            held["usual"] = same["median_then"].fillna(held["usual"])
            held["usual_path"] = same["path_then"].fillna(held["usual_path"])
        has_like = bool(held["usual"].notna().any())
        charges += pairs.slow_charges(conditions, held, whose)

    keys, titles = case_keys(run.cases), text.titles(run.cases)
    earlier_cases = pd.Series(case_keys(earlier.cases), dtype=object)
    for case in timed_cases(run):
        teams = [
            team
            for number in earlier_cases.index[earlier_cases == keys[case]]
            for team in teams_in(earlier, number)
        ]
        usual: dict[Hashable, Team] = standards(((team.kind, team) for team in teams), fewest=1)
        if same_parts:
            usual |= standards(((team.members, team) for team in teams), fewest=1)
        for team in teams_in(run, case):
            standard = usual.get(team.members) or usual.get(team.kind)
            if team.whole is None and standard and team.seconds > 0:
                has_like = True
                if narrowed.excess_over(team, standard, narrowed.resource_of(team)) > 0:
                    found = narrowed.Located(team, None)
                    charges.append(
                        narrowed.slow_charge(conditions, found, standard, titles[case], whose)
                    )
    return charges if has_like else None


def changes_between_gpus(before: Run, after: Run) -> list[Sign] | None:
    """One for each part that has got slower or has a new fault. None if the runs have no such work
    in common."""
    if not (after.outcomes["team"] >= 0).any():
        return None
    conditions = Conditions(after)
    known = {sign.part for sign in _fault_signs(before, Conditions(before))}
    faults = [sign for sign in _fault_signs(after, conditions) if sign.part not in known]
    charges = slower_than(after, conditions, before, "the earlier run", same_parts=True)
    if charges is None and not faults:
        return None
    signs = sorted(_unexplained(conditions, charges or [], []), key=lambda sign: sign.excess)
    return list({sign.part: sign for sign in (*signs, *faults)}.values())
