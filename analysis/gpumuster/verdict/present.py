"""The verdict on a cluster as it now stands, from one run or from several."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace

import pandas as pd

from gpumuster import text
from gpumuster.checks.outcomes import GRAVITY, NotChecked, Part, Symptom
from gpumuster.checks.peers import Limits
from gpumuster.file.results import Run
from gpumuster.machine.site import NO_SITE, Site
from gpumuster.verdict.checking import NOT_CHECKED, Checked, Tally
from gpumuster.verdict.coverage import coverage_of
from gpumuster.verdict.judged import RULING, Judged
from gpumuster.verdict.result import Verdict, verdict_of
from gpumuster.verdict.round import Round
from gpumuster.verdict.standing import Standing
from gpumuster.verdict.superseded import is_latest
from gpumuster.verdict.timeline import Timeline
from gpumuster.verdict.waivers import is_waived


def verdict(
    run: Run, limits: Limits | None = None, baseline: Run | None = None, site: Site = NO_SITE
) -> Verdict:
    """Judges every part of a run: against like parts of that run, against the like GPUs of an
    earlier `baseline` if there is one, against what its hardware should do, and against the
    contract of the `site`."""
    return verdict_on(Timeline(run, limits or Limits(), baseline, site), baseline)


def verdict_on(timeline: Timeline, baseline: Run | None = None) -> Verdict:
    first, site = timeline.steps[0].round, timeline.site
    if first.run is timeline.run:
        result = first.result if site == NO_SITE else verdict_of(first.judged, site=site)
    else:
        present = _Present(timeline)
        result = verdict_of(present.judged(), present.notes(), site)
    if baseline and (lacking := list(_not_retested(timeline, baseline, result))):
        return replace(result, not_checked=[*result.not_checked, *lacking], lacks_something=True)
    return result


def _not_retested(timeline: Timeline, baseline: Run, result: Verdict) -> Iterator[str]:
    """A node that failed in the baseline is not returned to service by a run that did not look."""
    nodes = set(timeline.run.ranks["node"]) - set(result.flagged_nodes())
    if nodes.isdisjoint(baseline.ranks["node"]):
        return
    ledger = Timeline(baseline, timeline.limits).ledger
    failed = [
        each
        for each in ledger.on(timeline.run)
        if each.symptom.verdict == "fail"
        and not is_waived(timeline.site, each.symptom)
        and "" < each.origin.start_of(each.symptom.part) < min(timeline.run.start_times)
    ]
    for step in timeline.steps:
        ledger.enter(step.round)
    places = defaultdict(set)
    for each in failed:
        if each.pending and each.symptom.part.node in nodes:
            places[each.symptom.cause].add(each.symptom.part.node)
    for cause, where in places.items():
        yield f"the baseline's {cause} on {text.host_list(where)}, whose test was not repeated"


def _in_merged(rows: pd.DataFrame, own: Round) -> pd.DataFrame:
    return rows.assign(rank=own.run.ranks["merged_rank"].to_numpy()[rows["rank"].to_numpy(int)])


class _Present:
    """Joins the rounds. Each part is described by the last round that had it."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline, self._standing = timeline, timeline.ledger.standing
        self._rounds = [step.round for step in timeline.steps]
        self._last: dict[Hashable, Round] = {}
        for own in self._rounds:
            self._last |= {Part.of_node(node).slot: own for node in own.job_on}
            self._last |= {key: own for gpu in own.judged.gpus for key in (gpu.slot, gpu.name)}
        self._gpus = {
            gpu for own in self._rounds for gpu in own.judged.gpus if self._is_last(own, gpu)
        }
        latest = set(map(id, self._last.values()))
        self._current = [own for own in self._rounds if id(own) in latest]

    def _is_last(self, own: Round, part: Part) -> bool:
        keys = (part.slot, part.name) if part.kind == "gpu" else (Part.of_node(part.node).slot,)
        return all(self._last.get(key, own) is own for key in keys)

    def judged(self) -> Judged:
        run, symptoms = self._timeline.run, list(map(self._symptom, self._standing))
        assessed, rates = (
            pd.concat([_in_merged(getattr(own.judged, name), own) for own in self._rounds])
            for name in ("assessed", "rates")
        )
        benchmarks = run.cases["benchmark"].to_numpy()[assessed["case"]]
        widest = max(reversed(self._current), key=lambda own: len(own.run.outcomes))
        jobs = {
            own.job_on[node]
            for own in self._current
            for node in own.job_on
            if self._is_last(own, Part.of_node(node))
        }
        return Judged(
            run,
            Checked(
                symptoms,
                self._tallies(symptoms),
                widest.judged.checked.checked,
                list(self._not_checked()),
                list(
                    dict.fromkeys(
                        note for own in self._current for note in own.judged.checked.notes
                    )
                ),
            ),
            self._ranks({symptom.rank for symptom in symptoms}),
            self._gpus,
            assessed[is_latest(run, assessed["rank"], benchmarks)].reset_index(drop=True),
            rates[is_latest(run, rates["rank"], rates["name"].to_numpy())].reset_index(drop=True),
            [
                each
                for own in self._current
                for each in own.judged.remarks
                if self._is_last(own, each.part)
            ],
            coverage_of(run, set(run.ranks["gpu_uuid"]) - {"", *(gpu.name for gpu in self._gpus)}),
            all(map(run.is_complete, jobs)),
        )

    def _is_old(self, standing: Standing) -> bool:
        return not all(self._is_last(standing.origin, part) for part in standing.parts)

    def _symptom(self, standing: Standing) -> Symptom:
        symptom, own = standing.symptom, standing.origin
        if symptom.rank >= 0:
            symptom = replace(symptom, rank=own.run.ranks["merged_rank"][symptom.rank])
        if self._is_old(standing):
            date = text.date(own.start_of(next(iter(standing.parts))))
            symptom = replace(
                symptom, sentence=f"{symptom.sentence} (on {date}, and not tested since)"
            )
        return symptom

    def _ranks(self, blamed: set[int]) -> pd.DataFrame:
        """A GPU that its last run did not time keeps the ruling of the last that did."""
        tables = [_in_merged(own.judged.ranks, own) for own in self._rounds]
        rows = pd.concat(tables, keys=range(len(tables)), names=["round"]).reset_index("round")
        rows = rows.reset_index(drop=True)
        on_node = rows.groupby("node")["round"].transform("max")
        hosts = rows[
            (rows["gpu_uuid"] == "") & ((rows["round"] == on_node) | rows["rank"].isin(blamed))
        ]
        gpus = rows[rows["gpu_uuid"].isin({gpu.name for gpu in self._gpus})]
        latest = gpus.drop_duplicates("gpu_uuid", keep="last").set_index("gpu_uuid", drop=False)
        timed = gpus[gpus["verdict"] == "pass"].drop_duplicates("gpu_uuid", keep="last")
        latest.loc[timed["gpu_uuid"], RULING] = timed.set_index("gpu_uuid")[RULING]
        return (
            pd.concat([latest, hosts])
            .drop(columns="round")
            .sort_values(["node", "rank"], ignore_index=True)
        )

    def _tallies(self, symptoms: list[Symptom]) -> list[Tally]:
        said: dict[tuple[str, Hashable], tuple[str, str, Part]] = {}
        for own in self._rounds:
            for tally in own.judged.checked.tallies:
                for part in tally.parts:
                    earlier = said.get((tally.name, part.slot), (NOT_CHECKED, "", part))
                    stays = (
                        tally.outcome == NOT_CHECKED and earlier[0] == "pass" and earlier[2] == part
                    )
                    if tally.outcome in ("pass", NOT_CHECKED) and not stays:
                        said[tally.name, part.slot] = tally.outcome, tally.against, part
        for symptom in sorted(symptoms, key=lambda symptom: GRAVITY[symptom.verdict]):
            outcome = symptom.verdict if symptom.verdict in ("warn", "fail") else NOT_CHECKED
            said[symptom.check, symptom.part.slot] = outcome, "see the findings", symptom.part
        groups = defaultdict(set)
        for (name, _), (outcome, against, part) in said.items():
            groups[name, outcome, against].add(part)
        return [Tally(*key, tuple(parts)) for key, parts in groups.items()]

    def _not_checked(self) -> Iterator[NotChecked]:
        """What one round left out is not said where another has done it."""
        words = [{each.words for each in own.judged.checked.not_checked} for own in self._rounds]
        in_all = set.intersection(*words)
        for own in self._current:
            for each in own.judged.checked.not_checked:
                if each.parts:
                    is_said = any(self._is_last(own, part) for part in each.parts)
                else:
                    is_said = each.is_required or each.words in in_all
                yield from [each] * is_said
        for step in self._timeline.steps:
            if step.is_unlike and any(step.round is own for own in self._current):
                nodes = text.host_list(step.round.job_on)
                yield NotChecked(
                    f"{nodes} against the baseline, which has nothing like them", is_required=True
                )

    def notes(self) -> list[str]:
        runs = Counter(node for own in self._rounds for node in own.job_on)
        again = [node for node, count in runs.items() if count > 1]
        note = (
            f"{text.host_list(again)} ran more than once, and the latest run counts, with the "
            "earlier ones as a retest's baseline"
        )
        tests = {test for each in self._standing if self._is_old(each) for _, test in each.pending}
        if names := text.in_natural_order(tests - {""}):
            note += (
                "; an earlier finding stands until these are repeated, as long and with something "
                f"to compare with: {', '.join(text.shortened(names, 8))}"
            )
        return [note] * bool(again)
