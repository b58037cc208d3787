"""What failed, what was repaired, what keeps coming back, and what is slowly getting worse."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from gpumuster import text
from gpumuster.checks.outcomes import Part, Symptom
from gpumuster.verdict.declines import Decline, declines_in
from gpumuster.verdict.findings import Finding
from gpumuster.verdict.round import Round
from gpumuster.verdict.standing import key_of
from gpumuster.verdict.timeline import Timeline
from gpumuster.verdict.trends import card_or_slot
from gpumuster.verdict.waivers import WAIVED, is_waived, waiver_for

# A node, the slot or port in it, and a cause. A card that is swapped leaves its slot's story whole.
Trouble = tuple[str, str, str]


@dataclass(frozen=True)
class Event:
    date: str
    # "failed", "warned", "still failing", "still warning", "came back" or "repaired"; and
    # among those that are not yet cleared, "waived".
    event: str
    # Empty where no one node is at fault.
    node: str
    place: str
    cause: str
    message: str
    file: str


@dataclass(frozen=True)
class History:
    runs: list[dict[str, object]]
    events: list[Event]
    # The last event of each trouble that no later run has cleared.
    unresolved: list[Event]
    recurring: list[str]
    declining: list[Decline]
    has_failure: bool


def history_of(timeline: Timeline, files: Sequence[Path]) -> History:
    """`files` has the file of each of the merged runs."""
    starts = timeline.run.start_times
    events: dict[Trouble, list[Event]] = defaultdict(list)
    # For each trouble that stands, its last finding and the symptoms that must all be cleared.
    standing: dict[Trouble, tuple[Finding, set[Hashable]]] = {}
    troubles_of: dict[Hashable, set[Trouble]] = defaultdict(set)

    def enter(own: Round, trouble: Trouble, found: Finding, name: str, message: str) -> None:
        node, place, cause = trouble
        job = own.job_of(Part.of_node(node))
        date, file = text.date(starts[job]), str(files[job])
        events[trouble].append(Event(date, name, node, found.place or place, cause, message, file))

    for step in timeline.steps:
        present = list(_troubles_in(step.round))
        is_present = {trouble for trouble, *_ in present}
        sick = {each.part.slot for each in step.round.judged.checked.symptoms if each.flags}
        for cleared in step.cleared:
            for trouble in sorted(troubles_of.pop(cleared.key, ())):
                found, keys = standing[trouble]
                keys.discard(cleared.key)
                if not keys and trouble not in is_present:
                    del standing[trouble]
                    # A part with a new fault has not been repaired.
                    if cleared.symptom.part.slot not in sick:
                        enter(
                            step.round, trouble, found, "repaired", _repair_text(step.round, found)
                        )
        for trouble, found, symptoms in present:
            if trouble in standing:
                name = "still failing" if found.verdict == "fail" else "still warning"
            elif found.verdict == "fail":
                name = "came back" if events[trouble] else "failed"
            else:
                name = "warned"
            enter(step.round, trouble, found, name, found.message)
            keys = standing[trouble][1] if trouble in standing else set()
            standing[trouble] = found, keys | set(map(key_of, symptoms))
            for symptom in symptoms:
                troubles_of[key_of(symptom)].add(trouble)

    site, stands = timeline.site, {each.key: each.symptom for each in timeline.ledger.standing}

    def as_it_stands(trouble: Trouble) -> Event:
        event = events[trouble][-1]
        own = [stands[key] for key in standing[trouble][1] if key in stands]
        if not own or not all(is_waived(site, symptom) for symptom in own):
            return event
        return replace(event, event=WAIVED, message=f"{event.message} ({waiver_for(site, own[0])})")

    nodes = text.in_natural_order({node for node, *_ in events})
    order = {name: place for place, name in enumerate(nodes)}
    return History(
        list(_runs(timeline, files)),
        sorted(
            (event for own in events.values() for event in own),
            key=lambda event: (event.date, order[event.node]),
        ),
        sorted(map(as_it_stands, standing), key=lambda event: order[event.node]),
        [*_recurring(events), *card_or_slot(step.round.result for step in timeline.steps)],
        declines_in(timeline.run, timeline.jobs),
        any(each.verdict == "fail" and not is_waived(site, each) for each in stands.values()),
    )


def _runs(timeline: Timeline, files: Sequence[Path]) -> Iterator[dict[str, object]]:
    run, nodes = timeline.run, defaultdict(set)
    for job, node in zip(run.jobs.tolist(), run.ranks["node"], strict=True):
        nodes[job].add(node)
    for job in timeline.jobs:
        yield {
            "date": text.date(run.start_times[job]),
            "file": str(files[job]),
            "nodes": text.host_list(nodes[job]),
            "complete": run.is_complete(job),
        }


def _troubles_in(own: Round) -> Iterator[tuple[Trouble, Finding, list[Symptom]]]:
    for found in own.result.flagged(strict=True):
        place = found.pci_address if found.kind == "gpu" else found.place
        of_node = defaultdict(list)
        for symptom in (symptoms := own.result.symptoms[found]):
            of_node[symptom.part.node].append(symptom)
        # One of the whole fleet is each node's, since each is retested by itself.
        for node in [found.node] if found.node else found.nodes or [""]:
            trouble = node, place or ("" if node else found.component), found.cause
            yield trouble, found, (node and of_node[node]) or symptoms


def _repair_text(own: Round, found: Finding) -> str:
    if found.gpu_uuid:
        gpu = own.present(Part("gpu", found.gpu_uuid, found.node, found.pci_address))
        if gpu.name != found.gpu_uuid:
            return f"it passes, with {gpu.name} in place of {found.gpu_uuid}"
    return "it passes the same test"


def _recurring(events: dict[Trouble, list[Event]]) -> Iterator[str]:
    for (node, _, cause), own in events.items():
        starts = [event.date for event in own if event.event in ("failed", "warned", "came back")]
        if len(starts) > 1:
            where = f"{node} {own[-1].place}".strip()
            yield f"{where}: {cause} has appeared {len(starts)} times, on {', '.join(starts)}"


def history_lines(history: History) -> list[str]:
    """Nodes to which the same happened on one date share a line."""

    def table(events: list[Event]) -> list[str]:
        alike = defaultdict(list)
        for event in events:
            alike[event.date, event.event, event.place, event.cause].append(event)
        rows = [
            [date, text.host_list(each.node for each in same), place, name, cause, same[0].message]
            for (date, name, place, cause), same in alike.items()
        ]
        return text.table([], rows, "llllll").splitlines()

    sections = {
        "Not yet cleared": table(history.unresolved),
        "By date, in UTC": table(history.events),
        "Keeps coming back": history.recurring,
        "Slowly getting worse": [decline.message for decline in history.declining],
    }
    lines = []
    for heading, body in sections.items():
        lines += [f"{heading}:", *(f"  {line}" for line in text.shortened(body, 200)), ""] * bool(
            body
        )
    return [*lines, history_tally(history)]


def history_tally(history: History) -> str:
    repaired = sum(event.event == "repaired" for event in history.events)
    return (
        f"{text.plural(len(history.runs), 'run')} from {history.runs[0]['date']} to "
        f"{history.runs[-1]['date']}: "
        f"{len(history.unresolved)} not yet cleared, {repaired} repaired, {len(history.recurring)} "
        "coming back, "
        f"{len(history.declining)} getting worse"
    )
