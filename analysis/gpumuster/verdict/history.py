"""What failed, what was repaired, what keeps coming back, and what is slowly getting worse."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gpumuster import text
from gpumuster.checks.timings import is_steady
from gpumuster.machine.rules import RULES
from gpumuster.verdict.compare import long_times
from gpumuster.verdict.findings import Finding
from gpumuster.verdict.timeline import Dated
from gpumuster.verdict.trends import card_or_slot

RULE = RULES["history"]
# A node, the slot or port in it, and a cause. A card that is swapped leaves its slot's story whole.
Trouble = tuple[str, str, str]


@dataclass(frozen=True)
class Event:
    date: str
    # "failed", "warned", "still failing", "still warning", "came back" or "repaired".
    event: str
    # Empty where no one node is at fault.
    node: str
    place: str
    cause: str
    message: str
    file: str


@dataclass(frozen=True)
class Decline:
    node: str
    gpu_uuid: str
    place: str
    message: str
    # A date and a share of the first speed for each run. Empty where it is not speed that declines.
    course: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True)
class History:
    runs: list[dict[str, object]]
    events: list[Event]
    # The last event of each trouble that no later run has cleared.
    unresolved: list[Event]
    recurring: list[str]
    declining: list[Decline]

    @property
    def has_failure(self) -> bool:
        return any(
            event.event in ("failed", "still failing", "came back") for event in self.unresolved
        )


def history_of(timeline: Sequence[Dated]) -> History:
    events: dict[Trouble, list[Event]] = defaultdict(list)
    standing: dict[Trouble, tuple[Dated, Finding]] = {}
    for dated in timeline:
        present = dict(_troubles_in(dated))
        for trouble, (earlier, found) in list(standing.items()):
            is_hidden = any(other[:2] == trouble[:2] and trouble[1] for other in present)
            if trouble not in present and dated.retests(earlier, found, trouble[0]):
                del standing[trouble]
                # A part with a new fault has not been repaired.
                if not is_hidden:
                    events[trouble].append(
                        _event(dated, trouble, found, "repaired", _repair_text(dated, found))
                    )
        for trouble, found in present.items():
            if trouble in standing:
                name = "still failing" if found.verdict == "fail" else "still warning"
            elif found.verdict == "fail":
                name = "came back" if events[trouble] else "failed"
            else:
                name = "warned"
            events[trouble].append(_event(dated, trouble, found, name, found.message))
            standing[trouble] = dated, found

    order = {
        name: place
        for place, name in enumerate(text.in_natural_order({node for node, *_ in events}))
    }
    runs = [
        {
            "date": dated.date,
            "file": str(dated.file),
            "nodes": text.host_list(dated.run.ranks["node"]),
            "complete": dated.run.complete,
        }
        for dated in timeline
    ]
    return History(
        runs,
        sorted(
            (event for own in events.values() for event in own),
            key=lambda event: (event.date, order[event.node]),
        ),
        sorted((events[trouble][-1] for trouble in standing), key=lambda event: order[event.node]),
        [*_recurring(events), *card_or_slot([dated.result for dated in timeline])],
        [*_slowing(timeline), *_remapping(timeline)],
    )


def _troubles_in(dated: Dated) -> Iterator[tuple[Trouble, Finding]]:
    for found in dated.result.flagged(strict=True):
        place = found.pci_address if found.kind == "gpu" else found.place
        # One of the whole fleet is each node's, since each is retested by itself.
        for node in [found.node] if found.node else found.nodes or [""]:
            yield (node, place or ("" if node else found.component), found.cause), found


def _event(dated: Dated, trouble: Trouble, found: Finding, name: str, message: str) -> Event:
    return Event(
        dated.date,
        name,
        trouble[0],
        found.place or trouble[1],
        found.cause,
        message,
        str(dated.file),
    )


def _repair_text(dated: Dated, found: Finding) -> str:
    ranks = dated.run.ranks
    in_slot = ranks["gpu_uuid"][
        (ranks["node"] == found.node) & (ranks["pci_address"] == found.pci_address)
    ]
    if found.gpu_uuid and len(in_slot) and found.gpu_uuid not in set(in_slot):
        return f"it passes, with {in_slot.iloc[0]} in place of {found.gpu_uuid}"
    return "it passes the same test"


def _recurring(events: dict[Trouble, list[Event]]) -> Iterator[str]:
    for (node, _, cause), own in events.items():
        starts = [event.date for event in own if event.event in ("failed", "warned", "came back")]
        if len(starts) > 1:
            where = f"{node} {own[-1].place}".strip()
            yield f"{where}: {cause} has appeared {len(starts)} times, on {', '.join(starts)}"


def _slowing(timeline: Sequence[Dated]) -> list[Decline]:
    parts = []
    for number, dated in enumerate(timeline):
        cases = dated.run.cases
        rows = long_times(
            dated.run, is_steady(cases) & cases["resource"].isin(["compute", "memory"])
        )
        parts.append(rows[["gpu_uuid", "key", "median", "rank", "case"]].assign(run=number))
    times = pd.concat(parts, ignore_index=True)
    own = times.groupby(["gpu_uuid", "key"])["median"]
    times["speed"] = own.transform("first") / times["median"]
    times["step"] = times["median"] / own.shift() - 1
    steps = (
        times.assign(falls=times["step"] >= RULE["least_step"])
        .groupby(["gpu_uuid", "key"])
        .agg(falls=("falls", "sum"), rise=("step", "min"), speed=("speed", "last"))
    )
    worst = steps[
        (steps["falls"] >= RULE["fewest_steps"])
        & (steps["rise"] > -RULE["least_step"])
        & (steps["speed"] <= 1 - RULE["least_loss"])
    ]
    worst = worst.sort_values("speed").reset_index().drop_duplicates("gpu_uuid")
    declines = []
    for _, course in worst[["gpu_uuid", "key"]].merge(times).groupby("gpu_uuid", sort=False):
        (last,) = text.records(course.tail(1))
        run = timeline[last["run"]].run
        (gpu,), (case,) = (
            text.records(run.ranks.loc[[last["rank"]]]),
            text.records(run.cases.loc[[last["case"]]]),
        )
        points = tuple(
            (timeline[number].date, speed)
            for number, speed in zip(course["run"], course["speed"], strict=True)
        )
        message = (
            f"{text.subject(gpu)} has fallen to {last['speed']:.1%} of its speed of {points[0][0]} "
            f"in {text.title(case)}: "
            f"{', '.join(text.pace(case, time) for time in course['median'])}"
        )
        declines.append(
            Decline(gpu["node"], gpu["gpu_uuid"], text.short_gpu_name(gpu), message, points)
        )
    return declines


def _remapping(timeline: Sequence[Dated]) -> Iterator[Decline]:
    counts: dict[str, list[float]] = defaultdict(list)
    gpus = {}
    for dated in timeline:
        rows = dated.run.highest_readings(["remapped_rows"])["remapped_rows"].dropna()
        for gpu, count in zip(text.records(dated.run.ranks.loc[rows.index]), rows, strict=True):
            counts[gpu["gpu_uuid"]].append(count)
            gpus[gpu["gpu_uuid"]] = gpu
    for uuid, own in counts.items():
        if np.sum(np.diff(own) > 0) >= RULE["fewest_steps"]:
            message = (
                f"{text.subject(gpus[uuid])} keeps remapping memory rows: "
                f"{', '.join(f'{count:.0f}' for count in own)} so far"
            )
            yield Decline(gpus[uuid]["node"], uuid, text.short_gpu_name(gpus[uuid]), message)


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
