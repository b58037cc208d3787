"""Who is missing from a collective in which others wait, and waits for nobody itself."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from gpumuster.file.dead_jobs.record import WORLD, Event, Job, Line, Progress
from gpumuster.verdict.postmortem.suspects import Suspect

# For a rank that waits, and does not say in which process group.
SOME_GROUP = "?"


@dataclass
class Groups:
    """Each process group's members, where a dump lists them, and how far each has come."""

    size: int
    members: dict[str, Sequence[int]] = field(default_factory=dict)
    progress: dict[str, dict[int, Progress]] = field(default_factory=lambda: defaultdict(dict))
    # A line of each rank that has given its state, and the ranks that have left a dump.
    heard: dict[int, Line] = field(default_factory=dict)
    dumped: set[int] = field(default_factory=set)
    # A line of each rank that waits.
    waiting: dict[int, Line] = field(default_factory=dict)

    def add(self, group: str, rank: int, progress: Progress) -> None:
        self.progress[group][rank] = progress
        if group == WORLD or rank not in self.heard:
            self.heard[rank] = progress.line
        if progress.waits_in is not None or progress.peers:
            self.waiting.setdefault(rank, progress.line)


def _group_of(event: Event) -> str:
    """Before it had a name of its own, a group had a number that its like on other nodes share."""
    if "group" in event.facts or event.facts["local_group"] == WORLD:
        return event.facts.get("group", WORLD)
    return f"{event.facts['local_group']} at {(event.rank or 0) - int(event.facts['in_group'])}"


def _calls(timeout: Event) -> tuple[tuple[int, str], ...]:
    call = timeout.facts["call"]
    if "number" not in timeout.facts or call in ("SEND", "RECV", "COALESCED"):
        return ()
    has_one_size = call in ("ALLREDUCE", "BROADCAST", "_ALLGATHER_BASE", "_REDUCE_SCATTER_BASE")
    size = f" of {timeout.facts['size']}" if has_one_size and "size" in timeout.facts else ""
    return ((int(timeout.facts["number"]), call + size),)


def _add_logs(groups: Groups, job: Job) -> None:
    def undumped(kind: str) -> list[tuple[int, Event]]:
        events = job.of_kind(kind)
        return [(e.rank, e) for e in events if e.rank is not None and e.rank not in groups.dumped]

    timeouts = dict(reversed(undumped("timeout")))
    # The watchdog's own line says more than the answer to another rank's call for a dump.
    for rank, event in sorted(undumped("progress"), key=lambda each: "number" in each[1].facts):
        facts, timeout = event.facts, timeouts.get(rank)
        called, finished = int(facts["called"]), int(facts["finished"])
        number = int(facts["number"]) if "number" in facts else None
        if number is None and called > finished:
            number = max(finished, 0) + 1
        progress = Progress(event.line, called, number)
        if timeout and timeout.facts.get("number") == str(number):
            progress = replace(progress, line=timeout.line, calls=_calls(timeout))
            if not progress.calls:
                progress = replace(progress, waits_in=None, peers=(-1,))
        groups.add(_group_of(event), rank, progress)
    bare = {rank: event for rank, event in timeouts.items() if rank not in groups.waiting}
    numbers = Counter(number for event in bare.values() for number, _ in _calls(event))
    is_one_group = (
        groups.progress.keys() | groups.members.keys() <= {WORLD}
        and 2 * max(numbers.values(), default=0) > len(bare)
        and max(numbers) - min(numbers) <= 1
    )
    for rank, event in bare.items():
        if is_one_group and (calls := _calls(event)):
            groups.add(WORLD, rank, Progress(event.line, calls[0][0], calls[0][0], calls=calls))
        else:
            groups.add(SOME_GROUP, rank, Progress(event.line, -1, peers=(-1,)))
    for kind in ("peer-gone", "aborted", "communication"):
        for rank, event in undumped(kind):
            if rank not in groups.heard:
                groups.add(SOME_GROUP, rank, Progress(event.line, -1, peers=(-1,)))


def groups_of(job: Job, size: int) -> Groups:
    groups = Groups(size)
    for dump in job.dumps:
        groups.members |= dump.members
        groups.dumped.add(dump.rank)
        for group, progress in dump.progress.items():
            groups.add(group, dump.rank, progress)
        groups.heard.setdefault(dump.rank, dump.line)
    # A collective that has timed out may have ended by the time of the dump.
    groups.dumped -= {event.rank for event in job.of_kind("timeout")} - groups.waiting.keys()
    _add_logs(groups, job)
    groups.members = {group: ranks for group, ranks in groups.members.items() if ranks}
    groups.members.setdefault(WORLD, range(size))
    return groups


def odd_ones(calls: Mapping[int, str]) -> list[int]:
    """Those that differ from the most, or all where no call is the commonest."""
    common = Counter(calls.values()).most_common(2)
    if len(common) < 2:
        return []
    is_tie = common[0][1] == common[1][1]
    return [rank for rank, call in calls.items() if is_tie or call != common[0][0]]


def mismatched(groups: Groups) -> list[Suspect]:
    """The ranks that called something else than the others, at the first place in each group."""
    suspects = []
    for group, ranks in groups.progress.items():
        # A log and a dump have different words for one call.
        for is_dumped in (True, False):
            own = {
                rank: each for rank, each in ranks.items() if (rank in groups.dumped) == is_dumped
            }
            calls: dict[int, dict[int, str]] = defaultdict(dict)
            for rank, progress in own.items():
                for number, call in progress.calls:
                    calls[number][rank] = call
            number = min((each for each in calls if odd_ones(calls[each])), default=-1)
            counts = Counter(calls[number].values())
            for rank in odd_ones(calls[number]):
                call = calls[number][rank]
                usual = next(other for other, _ in counts.most_common(2) if other != call)
                detail = (
                    f"it called {call} as collective {number} of process group {group}, "
                    f"where others called {usual}"
                )
                suspects.append(Suspect("mismatch", (own[rank].line,), rank, detail=detail))
    return suspects


def _stopped(groups: Groups) -> Iterator[Suspect]:
    """Others have finished what needs this rank's earlier work, whose end it has never seen."""
    for ranks in groups.progress.values():
        ends = (
            (own.called if own.waits_in is None else own.waits_in - 1, own)
            for own in ranks.values()
        )
        finished, ahead = max(ends, key=lambda each: each[0])
        for rank, own in ranks.items():
            if own.next_of_all is not None and own.next_of_all <= finished:
                yield Suspect("gpu-stopped", (own.line, ahead.line), rank)


@dataclass(frozen=True)
class _Wait:
    line: Line
    ranks: Collection[int]
    missing: Collection[int]
    # Whether those are known to be the ones that it needs.
    is_sure: bool = True


def _reached(own: Progress | None, is_timed: bool) -> int:
    """With TORCH_NCCL_ENABLE_TIMING, to call a collective is not yet to join it."""
    if own is None:
        return -1
    is_queued = is_timed and own.waits_in is not None and not own.has_started
    return (own.waits_in or 0) - 1 if is_queued else own.called


def _waits(groups: Groups) -> Iterator[_Wait]:
    unplaced: dict[int, Line] = {}
    for group, ranks in groups.progress.items():
        members = groups.members.get(group, ())
        is_timed = any(own.has_started for own in ranks.values())
        inside = {
            rank: own.waits_in
            for rank, own in ranks.items()
            if own.waits_in is not None and own.has_started == is_timed
        }
        if inside:
            number = max(inside.values())
            there = [rank for rank, each in inside.items() if each == number]
            late = [
                rank for rank in members or ranks if _reached(ranks.get(rank), is_timed) < number
            ]
            yield _Wait(ranks[there[0]].line, there, late)
        for rank, own in ranks.items():
            peers = [members[peer] for peer in own.peers if 0 <= peer < len(members)]
            if peers:
                yield _Wait(own.line, [rank], peers)
            if len(peers) < len(own.peers) or (rank in inside and not members):
                unplaced[rank] = own.line
    if unplaced:
        others = [rank for rank in range(groups.size) if rank not in groups.waiting]
        yield _Wait(next(iter(unplaced.values())), unplaced, others, is_sure=False)


def missing(groups: Groups, is_size_known: bool) -> list[Suspect]:
    """Those that the others need and that are in no collective themselves; or else those that
    have left no word; or else those that are held in a collective which lacks nobody."""
    waits = sorted(_waits(groups), key=lambda wait: (wait.is_sure, len(wait.ranks)))
    needed = {rank: wait for wait in waits for rank in wait.missing}

    def named(cause: str, ranks: Collection[int]) -> list[Suspect]:
        lines = {rank: (groups.heard.get(rank), needed[rank].line) for rank in ranks}
        return [Suspect(cause, tuple(filter(None, lines[rank])), rank) for rank in ranks]

    def if_few(ranks: Collection[int]) -> Collection[int]:
        """Where most ranks are unaccounted for, the files are lacking, and not the ranks."""
        return ranks if 2 * len(ranks) < groups.size + is_size_known else ()

    idle = [rank for rank in needed if rank in groups.heard and rank not in groups.waiting]
    # Without a dump, a rank speaks of one group only, and may wait in another.
    is_sure = all(wait.is_sure for wait in waits) or groups.dumped.issuperset(idle)
    if first := [*_stopped(groups), *named("stalled", idle if is_sure else if_few(idle))]:
        return first
    if idle or (silent := [rank for rank in needed if rank not in groups.heard]):
        return [] if idle else named("silent", if_few(silent))
    waits_for_others = {
        rank for wait in waits if wait.missing or not wait.is_sure for rank in wait.ranks
    }
    if held := needed.keys() - waits_for_others:
        # Where the one that needs it is held in the same collective, its host only ran ahead.
        for wait in (wait for wait in waits if not wait.missing):
            there = set(wait.ranks)
            held -= {rank for rank in there & held if next(iter(needed[rank].ranks)) in there}
        return named("stalled", held)
    has_transfers = any(own.peers for ranks in groups.progress.values() for own in ranks.values())
    if not needed or has_transfers or not all(wait.is_sure for wait in waits):
        return []
    # Each waits for another. The few that keep the most waiting have left the common order.
    most = max(len(wait.ranks) for wait in waits if wait.missing)
    odd = {rank for wait in waits if len(wait.ranks) == most for rank in wait.missing}
    detail = "it called the collectives of two process groups in another order than other ranks"
    return [replace(suspect, detail=detail) for suspect in named("mismatch", odd)]
