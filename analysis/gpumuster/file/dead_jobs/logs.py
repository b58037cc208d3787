"""A log of any length, as the first message of each kind from each process."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from gpumuster.file.dead_jobs.patterns import KERNEL_KINDS, PATTERNS
from gpumuster.file.dead_jobs.record import Event, LimitError, Line, node_name, rank_number

MOST_EVENTS = 1_000_000
# Of a longer line, so much is read on either side of a pattern's words.
REACH = 2000
KEPT_CHARACTERS = 400

WORDS = list(dict.fromkeys(word.encode() for pattern in PATTERNS for word in pattern.words))
BY_WORD = [(word, pattern) for pattern in PATTERNS for word in pattern.words]
COLOUR = re.compile(rb"\x1b\[[0-9;?]{0,30}[A-Za-z]")
# What `srun -l`, pdsh, `mpirun --tag-output` and `torchrun --tee` put before a line.
LABELS = re.compile(
    r"(?:\[?\d{4}-\d\d-\d\d[T ][\d:.,+]{8,30}Z?\]? (?! ))?"
    r"(?: *(?P<task>\d{1,9}): |(?P<node>[a-z][\w.-]{0,60}\d[\w.-]{0,60}): "
    r"|\[\w{1,20},(?P<rank>\d{1,9})\] ?<std(?:out|err)>:)?"
    r"(?:\[(?:default|trainer)(?P<local_rank>\d{1,4})\]:)?",
    re.ASCII,
)
RANK = re.compile(r"\[rank(\d{1,18})\]:", re.ASCII)
NEXT_RANK = re.compile(r"(?=\[rank\d{1,18}\]:)", re.ASCII)
# A name that is glued to the end of another process's output is not read.
NCCL_PROCESS = re.compile(
    r"(?:^|[\s\]:])(?P<node>[A-Za-z][\w-]{0,63}):(?P<pid>\d{1,9}):\d{1,9} \[-?\d{1,4}\] ", re.ASCII
)
SYSLOG_HOST = re.compile(r" (?P<node>[A-Za-z][\w.-]{0,80}) kernel: ", re.ASCII)
SPAN = re.compile(r"(?:^|[\[,])(\d{1,18})-(\d{1,18})")
HOUR = re.compile(r".{0,11}\d\d(?=:\d\d:\d\d)")
# Facts that make a second message of one kind from one process worth keeping.
TELLING = ("group", "local_group", "asked", "ended", "address", "peer", "hosts", "tasks", "why")


def _pieces(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each ends with a line, unless that line is very long."""
    rest = b""
    for chunk in chunks:
        data = rest + chunk
        cut = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
        if len(data) - cut > 16 * REACH:
            cut = len(data) - REACH
        yield data[:cut]
        rest = data[cut:]
    yield rest + b"\n"


def _places_of_words(piece: bytes) -> Iterator[int]:
    for word in WORDS:
        place = piece.find(word)
        while place >= 0:
            yield place
            place = piece.find(word, place + len(word))


def _lines_with_words(chunks: Iterable[bytes]) -> Iterator[tuple[int, str]]:
    number = 1
    for raw in _pieces(chunks):
        # NFS leaves zeros where two nodes have appended at once.
        plain = COLOUR.sub(b"", raw).replace(b"\0", b"")
        # A progress bar starts anew with a carriage return, which counts as no line.
        piece = plain.replace(b"\r", b"\n")
        counted = read_to = 0
        for place in sorted(_places_of_words(piece)):
            if place < read_to:
                continue
            start = piece.rfind(b"\n", first := max(place - REACH, 0), place) + 1 or first
            end = piece.find(b"\n", place, place + REACH)
            read_to, end = (end, end) if end >= 0 else (place + REACH // 2, place + REACH)
            number += plain.count(b"\n", counted, place)
            counted = place
            yield number, piece[start:end].decode(errors="replace")
        number += plain.count(b"\n", counted)


def _given(found: re.Match[str] | None) -> dict[str, str]:
    return {name: value for name, value in found.groupdict().items() if value} if found else {}


def _event(message: str, labels: dict[str, str], line: Line) -> Event | None:
    ended = f"{message}\n"
    for word, pattern in BY_WORD:
        if word in ended and (found := pattern.form.search(message)):
            break
    else:
        return None
    writer = SYSLOG_HOST if pattern.kind in KERNEL_KINDS else NCCL_PROCESS
    facts = labels | _given(writer.search(message))
    if tag := RANK.match(message):
        facts |= {"rank": tag[1], "tagged": "yes"}
    facts |= _given(found)
    who: dict[str, Any] = {"node": node_name(facts.pop("node", ""))}
    for name in facts.keys() & {"rank", "task", "local_rank", "pid"}:
        who[name] = (int if name == "pid" else rank_number)(facts.pop(name))
    return Event(pattern.kind, line, facts, **who)


def _events(file: str, chunks: Iterable[bytes]) -> Iterator[Event]:
    for number, whole in _lines_with_words(chunks):
        labels = LABELS.match(whole)
        before, rest = (labels[0], whole[labels.end() :]) if labels else ("", whole)
        # Ranks that write at once share a line.
        for message in filter(None, NEXT_RANK.split(rest)):
            line = Line(file, number, (before + message).strip()[:KEPT_CHARACTERS])
            if event := _event(message, _given(labels), line):
                yield event


def _with_summaries_joined(events: Iterable[Event]) -> Iterator[Event]:
    """torchrun gives a rank's host, number and status in three lines. Where two summaries are
    shuffled, nothing says which lines belong together."""
    begun: dict[int | None, list[Event]] = defaultdict(list)
    for event in events:
        if not event.kind.startswith("summary-"):
            yield event
        elif event.kind != "summary-exit":
            begun[event.task] = [*begun[event.task][-2:], event]
        else:
            above = begun.pop(event.task, [])
            if [each.kind for each in above] != ["summary-host", "summary-rank"]:
                continue
            line = replace(event.line, text=f"{above[-1].line.text}  {event.line.text}")
            yield replace(
                above[-1],
                kind="exit",
                line=line,
                facts=event.facts,
                pid=event.pid,
                node=above[0].node,
            )


def _sameness(event: Event) -> Hashable:
    facts = event.facts
    detail: Hashable = facts.get("size") if event.kind == "communicator" else None
    if event.kind in KERNEL_KINDS:
        hour = HOUR.search(event.line.text)
        detail = facts.get("number"), hour and hour[0], "atal" in event.line.text
    who = event.rank, event.node, event.pid, event.task, event.local_rank
    # Without a label, only the rank within its group tells two processes apart.
    member = facts.get("in_group") if event.rank is None and event.pid is None else None
    return event.kind, who, member, detail, *(facts[name] for name in TELLING if name in facts)


def _weight(event: Event) -> int:
    """A line of Slurm's stands for as many messages as it names nodes or tasks."""
    return max(
        math.prod(
            1
            + part.count(",")
            + sum(abs(int(last) - int(first)) for first, last in SPAN.findall(part))
            for part in listed.split("]")
        )
        for listed in (event.facts.get("tasks", ""), *event.facts.get("hosts", "").split("],"))
    )


def events_in(file: str, chunks: Iterable[bytes], room: int = MOST_EVENTS) -> list[Event]:
    kept: dict[Hashable, Event] = {}
    for event in _with_summaries_joined(_events(file, chunks)):
        if kept.setdefault(_sameness(event), event) is event:
            room -= _weight(event)
        if room < 0:
            raise LimitError(f"the logs have over {MOST_EVENTS:,} different messages of failure")
    return list(kept.values())
