"""The ranks that failed by themselves, as their own messages or their launcher's show."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from gpumuster.file.dead_jobs.record import Event, Job, Line, node_name
from gpumuster.verdict.postmortem.collectives import Groups, odd_ones
from gpumuster.verdict.postmortem.kernel_logs import node_of_log
from gpumuster.verdict.postmortem.places import Places, agreed, nodes_named_in, tasks_named_in
from gpumuster.verdict.postmortem.suspects import HARDWARE, MEANINGS, Suspect

# What a rank writes when another has failed it.
WAITING = ("timeout", "peer-gone", "aborted", "communication", "no-answer")
ERRORS = ("gpu-memory", "host-memory", "bad-index", "bad-address", "gpu-error", "system-error")
SIGABRT, SIGKILL, SIGTERM = 6, 9, 15
CRASHES = re.compile(r"Killed|Segmentation fault|Bus error|Illegal instruction|Floating point")


def suspect_of(event: Event, cause: str = "") -> Suspect:
    return Suspect(cause or event.kind, (event.line,), event.rank, event.node, event.local_rank)


def _first_in_each_file(events: list[Event]) -> dict[str, Line]:
    return {event.line.file: event.line for event in reversed(events)}


def _is_after(event: Event, firsts: dict[str, Line]) -> bool:
    return event.line.file in firsts and event.line.follows(firsts[event.line.file])


def hardware_errors(job: Job) -> Iterator[Suspect]:
    kinds = [kind for kind, meaning in MEANINGS.items() if meaning.blame == HARDWARE]
    for event in job.of_kind(*set(kinds) - {"xid", "node-failure"}):
        # Every rank of the node reports its port.
        is_of_node = event.kind == "port" and event.node
        yield suspect_of(replace(event, rank=None, local_rank=None) if is_of_node else event)
    for event in job.of_kind("node-failure"):
        yield from (Suspect(event.kind, (event.line,), node=node) for node in nodes_named_in(event))
    for event in job.of_kind("cancelled"):
        if event.facts.get("why", "").startswith("NODE FAIL"):
            yield Suspect("node-failure", (event.line,))


def own_errors(job: Job, groups: Groups, ended: list[Suspect]) -> list[Suspect]:
    """Not those that a rank met after it had waited in vain, nor those that it lived through."""
    waits = job.of_kind(*WAITING)
    first_wait, wait_of = _first_in_each_file(waits), {each.rank: each for each in reversed(waits)}
    is_killed = any(suspect.cause == "killed" for suspect in ended)
    has_tags = any("tagged" in event.facts for event in job.events)
    has_ended = bool(job.of_kind("exit", "task-exit"))
    suspects = []
    for event in job.of_kind(*ERRORS, "exception"):
        wait = wait_of.get(event.rank) if event.rank is not None else None
        is_late = _is_after(event, first_wait)
        # PyTorch puts the rank before an exception only where that ends the program.
        is_fatal = "tagged" in event.facts or "what():" in event.line.text
        # No program lives through a fault in a kernel.
        is_caught = not is_fatal and event.kind not in ("bad-index", "bad-address")
        if wait and (is_caught or event.line.follows(wait.line)):
            continue
        if event.kind in ("exception", "system-error"):
            if is_late and (is_killed or event.rank is None or event.rank in groups.heard):
                continue
            if is_caught and (has_tags or is_killed or not (has_ended or waits)):
                continue
        elif is_caught and has_tags and not ended:
            continue
        suspects.append(suspect_of(event))
    return suspects


def ended_by_themselves(job: Job, groups: Groups, places: Places) -> list[Suspect]:
    """torchrun calls the first to end on each node its root cause, though most only waited."""
    cancelled = _first_in_each_file(job.of_kind("cancelled", "terminating"))
    stopped = {event.pid for event in job.of_kind("stopped")}
    waited = {event.rank for event in job.of_kind(*WAITING, "stuck")} | groups.heard.keys()
    # Then any rank that exits with an error may be the one that wrote it.
    has_nameless_waits = any(
        event.rank is None and not event.pid for event in job.of_kind("timeout", "aborted")
    )
    suspects = []
    exits = job.of_kind("exit")
    # The line that torchrun writes at once comes before Slurm's, and its summary may come after.
    early = {event.pid for event in exits if not _is_after(event, cancelled)}
    for event in exits:
        status = int(event.facts["status"])
        if event.pid in stopped or event.pid not in early or (status == -SIGTERM and not stopped):
            continue
        is_killed = status < 0 and status != -SIGABRT
        may_have_waited = (
            bool(waited) and not is_killed and (event.rank is None or has_nameless_waits)
        )
        if not may_have_waited and (event.rank is None or event.rank not in waited):
            suspects.append(suspect_of(event, "killed" if is_killed else "exited"))
    for event in job.of_kind("task-exit"):
        how, nodes = event.facts["how"], nodes_named_in(event)
        cause = "host-memory" if how == "Out Of Memory" else "killed" if CRASHES.match(how) else ""
        if not cause and places.tasks_are_ranks and how.startswith(("Exited", "Aborted")):
            cause = "exited"
        if not cause or (cause != "host-memory" and _is_after(event, cancelled)):
            continue
        if places.tasks_are_ranks:
            ranks = (task for task in tasks_named_in(event) if task not in waited)
            suspects += (Suspect(cause, (event.line,), rank) for rank in ranks)
        else:
            suspects += (Suspect(cause, (event.line,), node=node) for node in nodes)
    return suspects


def killed_for_memory(job: Job, places: Places) -> Iterator[Suspect]:
    """The kernel's log names the process, which must be one of this job's."""
    exits = {
        each.pid: each for each in job.of_kind("exit") if each.facts["status"] == f"-{SIGKILL}"
    }
    for event in job.of_kind("oom-killer"):
        if own := exits.get(event.pid):
            suspect, node = places.placed(suspect_of(own)), node_of_log(event, places.nodes)
            if not node or suspect.node in ("", node):
                yield replace(suspect, cause="host-memory", evidence=(event.line, own.line))


def reported_mismatch(job: Job) -> list[Suspect]:
    """With TORCH_DISTRIBUTED_DEBUG=DETAIL every rank reports it, and says what it called."""
    events = job.of_kind("mismatch")
    of_rank = {each.rank: each for each in events if each.rank is not None and "call" in each.facts}
    odd = odd_ones({rank: event.facts["call"] for rank, event in of_rank.items()})
    return [suspect_of(of_rank[rank]) for rank in odd] or [
        Suspect("mismatch", (event.line,)) for event in events[:1]
    ]


def left_behind(job: Job, groups: Groups, places: Places) -> list[Suspect]:
    """Where some ranks have finished the program and others still wait, the fewer are named."""
    ended = {event.rank for event in job.of_kind("exit")}
    stopped = {event.pid for event in job.of_kind("stopped")}
    ranks = [rank for first, length in places.rows.items() for rank in range(first, first + length)]
    finished = [rank for rank in ranks if rank not in ended]
    # An older torchrun leaves the ranks that it has stopped out of its summary.
    is_listed = stopped <= {event.pid for event in job.of_kind("exit")} and not any(
        rank in groups.heard for rank in finished
    )
    has_hung_up = any("remote process" in each.line.text for each in job.events)
    if not groups.waiting or groups.heard.keys() - groups.waiting.keys():
        return []
    if not job.of_kind("node-finished") and not (finished and is_listed and has_hung_up):
        return []
    # The ranks of a node that has finished may be in no line.
    unseen = max(places.rows.values(), default=1) * len(job.of_kind("node-finished"))
    if 2 * len(groups.waiting) < max(groups.size, len(ranks) + unseen):
        detail = "it was still in a collective when the other ranks had finished"
        lines = {rank: (line,) for rank, line in groups.waiting.items()}
    else:
        detail = "it finished while the other ranks were still in a collective"
        gone = [
            rank for rank in range(groups.size) if rank not in groups.heard and rank not in ended
        ]
        lines = dict.fromkeys(gone, (next(iter(groups.waiting.values())),))
    ends = tuple(event.line for event in job.of_kind("node-finished")[:1])
    return [Suspect("mismatch", own + ends, rank, detail=detail) for rank, own in lines.items()]


def broken_connections(job: Job, places: Places) -> list[Suspect]:
    """The node that is at one end of them all, or else both ends of each."""
    node_at = agreed((each.facts["address"], each.node) for each in job.of_kind("address"))
    ends: dict[frozenset[str], Line] = {}
    for event in job.of_kind("no-answer"):
        address = event.facts.get("peer", "")
        name = node_name(address)
        peer = node_at.get(address, name if name in places.nodes else "")
        # One that cannot connect is alive, and says nothing against itself.
        own = event.node if "Got completion" in event.line.text else ""
        if event.node:
            ends.setdefault(frozenset({own, peer or f"@{address}"} - {""}), event.line)
    counts = Counter(node for pair in ends for node in pair)
    common = {node for node, count in counts.items() if count == len(ends)} or counts.keys()
    return [
        Suspect("no-answer", (line,), node=node)
        if not node.startswith("@")
        else Suspect("no-answer", (line,), detail=f"{node[1:] or 'another node'} did not answer")
        for pair, line in ends.items()
        for node in sorted(pair)
        if node in common
    ]
