"""The first cause of a job's death, apart from all that followed from it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from gpumuster import text
from gpumuster.file.dead_jobs.patterns import KERNEL_KINDS
from gpumuster.file.dead_jobs.record import Event, Job, Line
from gpumuster.verdict.postmortem import collectives, first_words
from gpumuster.verdict.postmortem.kernel_logs import NEAR, WIDEST_TIME_ZONE, Xid, xids_of
from gpumuster.verdict.postmortem.places import Places
from gpumuster.verdict.postmortem.suspects import APPLICATION, HARDWARE, MEANINGS, UNKNOWN, Suspect

MOST_LINES = 3
# A job that ends well may have written these.
HARMLESS = {"communicator", "address", "warning", "exception", "system-error", *KERNEL_KINDS}
# No fault of a GPU brings these about.
NEVER_HARDWARE = ("gpu-memory", "host-memory", "bad-index", "mismatch")
SETTINGS = {
    "dumps": "TORCH_FR_BUFFER_SIZE=2000 TORCH_NCCL_DUMP_ON_TIMEOUT=1 TORCH_FR_DUMP_TEMP_FILE="
    "SHARED_FOLDER/trace_, for who was in which collective; an older PyTorch calls two of these "
    "TORCH_NCCL_TRACE_BUFFER_SIZE and TORCH_NCCL_DEBUG_INFO_TEMP_FILE",
    "timing": "TORCH_NCCL_ENABLE_TIMING=1, for whose GPU never began the collective",
    "places": "NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT, for each rank's node and GPU",
    "kernel": "each node's `dmesg -T` as NODE.dmesg beside the log, for Xids and kills for memory",
}


@dataclass(frozen=True)
class Diagnosis:
    name: str
    has_died: bool
    blame: str
    summary: str
    suspects: list[Suspect]
    # The ranks that only waited.
    waited: list[int]
    # The lines of a cause that has neither rank nor node.
    evidence: list[Line]
    # Those that the job is known to have run on.
    nodes: list[str]
    notes: list[str]
    # What would tell more next time.
    settings: list[str]
    causes: list[str]

    @property
    def suspect_nodes(self) -> list[str]:
        nodes = {suspect.node for suspect in self.suspects if self.blame != APPLICATION}
        return text.in_natural_order(nodes - {""})


def _blame_of(suspects: Iterable[Suspect]) -> str:
    blames = {MEANINGS[suspect.cause].blame for suspect in suspects}
    return blames.pop() if len(blames) == 1 else UNKNOWN


def _with_ranks(causes: list[Suspect], candidates: list[Suspect]) -> list[Suspect]:
    """A cause whose line has no rank is that of the ranks that have failed without a cause."""
    taken = {cause.rank for cause in causes}
    free: dict[str, list[Suspect]] = defaultdict(list)
    for each in candidates:
        if each.rank not in taken and each.rank is not None:
            for node in {each.node, "*"}:
                free[node].append(each)
    given = [cause for cause in causes if cause.rank is not None]
    nameless = [each for each in causes if each.rank is None and not each.pci_address]
    nodes = {each.node for each in nameless} - {""}
    if len(given) == len(nodes) == 1 and not given[0].node:
        # NCCL's line has the node and PyTorch's the rank, of one and the same error.
        is_same = all(each.cause == given[0].cause for each in nameless)
        given = [replace(given[0], node=nodes.pop())] if is_same else given
    known = {key for cause in given for key in ((cause.cause, ""), (cause.cause, cause.node))}
    for cause in (cause for cause in causes if cause.rank is None):
        ranks = [] if (cause.cause, cause.node) in known else free.pop(cause.node or "*", [])
        # Two known addresses are those of two GPUs.
        fitting = [
            replace(cause, rank=each.rank, evidence=cause.evidence + each.evidence[:1])
            for each in ranks
            if not (cause.pci_address and each.pci_address)
        ]
        given += fitting or [cause]
    return given


def _one_for_each(suspects: list[Suspect]) -> list[Suspect]:
    """The first cause of each rank or GPU, with the lines of the others."""
    own: dict[object, Suspect] = {}
    on_node = {each.node: each.rank for each in suspects if each.rank is not None}
    for suspect in sorted(suspects, key=lambda each: each.rank is None):
        rank = suspect.rank
        if rank is None and suspect.node and not suspect.pci_address:
            rank = on_node.get(suspect.node)
        key = (suspect.node, suspect.pci_address) if rank is None else rank
        first = own.setdefault(key, suspect)
        lines = tuple(dict.fromkeys(first.evidence + suspect.evidence))[:MOST_LINES]
        own[key] = replace(first, evidence=lines)
    return sorted(own.values(), key=lambda each: (each.rank is None, each.rank or 0, each.node))


def _from_the_job(job: Job, groups: collectives.Groups, places: Places) -> list[Suspect]:
    """The first kind of evidence that there is, from the most telling to the least."""

    def placed(suspects: Iterable[Suspect]) -> list[Suspect]:
        return [places.placed(suspect) for suspect in suspects]

    ended = placed(first_words.ended_by_themselves(job, groups, places))
    missing = placed(collectives.missing(groups, places.is_size_known))
    errors = placed(first_words.own_errors(job, groups, ended))
    errors += first_words.killed_for_memory(job, places)
    errors += (each for each in ended if each.cause == "host-memory")
    killed = [each for each in ended if each.cause == "killed"]
    exited = [each for each in ended if each.cause == "exited"]
    hardware = placed(first_words.hardware_errors(job))
    if killed or _blame_of(errors) == APPLICATION:
        # A job can outlive a port's error.
        hardware = [each for each in hardware if each.cause != "port"]
    if hardware:
        hardware = [each for each in hardware if each.is_placed] or hardware
        return _with_ranks(hardware, [*errors, *ended] or missing)
    if errors:
        # A library or the program may wrap an error in a vaguer one of its own.
        telling = (
            [each for each in errors if each.cause in NEVER_HARDWARE]
            or [each for each in errors if each.cause != "exception"]
            or errors
        )
        telling.sort(key=lambda each: each.cause != "bad-address")
        vague = [each for each in errors if each.rank is not None]
        is_host = all(each.cause == "host-memory" for each in telling)
        return _with_ranks(telling, vague or (killed if is_host else exited) or ended or missing)
    has_failed = groups.waiting or job.of_kind("exit", "task-exit")
    connections = first_words.broken_connections(job, places)
    stuck = [first_words.suspect_of(event) for event in job.of_kind("stuck")]
    return (
        killed
        or (collectives.mismatched(groups) if has_failed else [])
        or first_words.reported_mismatch(job)
        or ([] if connections else exited)
        or first_words.left_behind(job, groups, places)
        or [each for each in missing if each.cause != "silent"]
        or connections
        or (stuck if 2 * len(stuck) <= groups.size and not missing else [])
        or missing
    )


def _may_be_the_cause(xid: Xid, nodes: set[str], causes: set[str]) -> bool:
    """`nodes` are those of the suspects so far. A kernel's clock may be in another time zone."""
    is_there = xid.suspect.node in nodes or "" in nodes or not xid.suspect.node
    if causes.intersection(NEVER_HARDWARE):
        return False
    if causes and all(MEANINGS[cause].blame == APPLICATION for cause in causes) and not is_there:
        return False
    if xid.distance is None:
        return is_there or not nodes
    return xid.distance <= (WIDEST_TIME_ZONE if xid.suspect.node in nodes else NEAR)


def _with_xids(suspects: list[Suspect], xids: list[Xid]) -> tuple[list[Suspect], list[Xid]]:
    """And the Xids that are not the cause."""
    nodes, causes = {each.node for each in suspects}, {each.cause for each in suspects}
    own = [xid.suspect for xid in xids if _may_be_the_cause(xid, nodes, causes)]
    others = [xid for xid in xids if not _may_be_the_cause(xid, nodes, causes)]
    if not own:
        return suspects, others
    hardware = [each for each in suspects if MEANINGS[each.cause].blame == HARDWARE]
    # One node with Xids, and one rank whose node is unknown, are taken to be the same place.
    if len(suspects) == 1 and not suspects[0].node and len({each.node for each in own}) == 1:
        suspects = [replace(suspects[0], node=own[0].node)]
    own = _with_ranks(own, suspects)
    ranks = {each.rank for each in own} - {None}
    return [*own, *(each for each in suspects if each.rank in ranks), *hardware], others


def _ranks_text(suspects: list[Suspect]) -> str:
    ranks = [each.rank for each in suspects if each.rank is not None]
    if len(ranks) > 4:
        return f"each of {len(ranks)} ranks"
    if ranks:
        return f"{'each of ranks' if len(ranks) > 1 else 'rank'} {', '.join(map(str, ranks))}"
    return text.host_list(each.node for each in suspects if each.node)


def _summary(suspects: list[Suspect], deaths: list[Event], groups: collectives.Groups) -> str:
    if suspects:
        who = _ranks_text(suspects)
        is_alike = len({each.says for each in suspects}) == 1
        says = suspects[0].says if is_alike else MEANINGS[suspects[0].cause].says
        return f"{who}: {says}" if who else says
    if groups.waiting:
        if len(groups.waiting) >= groups.size:
            return "all known ranks waited in a collective, and none is missing from it"
        return "ranks waited in a collective, and too few have left word to tell for whom"
    if cancelled := [event for event in deaths if event.kind == "cancelled"]:
        why = next((each.facts["why"] for each in cancelled if "why" in each.facts), "")
        return "the job was cancelled" + f" ({why.strip().lower()})" * bool(why)
    return "the job failed, and its files do not say why" if deaths else "no sign of a failure"


def _settings(job: Job, groups: collectives.Groups, suspects: list[Suspect]) -> list[str]:
    is_unnamed = not suspects or any(each.cause == "silent" for each in suspects)
    is_timed = any(own.has_started for ranks in groups.progress.values() for own in ranks.values())
    lacks = {
        "dumps": is_unnamed and len(groups.dumped) < max(groups.size, 1),
        "timing": not suspects and not is_timed,
        "places": not job.of_kind("communicator"),
        "kernel": not job.of_kind(*KERNEL_KINDS),
    }
    return [SETTINGS[name] for name, is_lacking in lacks.items() if is_lacking]


def diagnose(job: Job) -> Diagnosis:
    places = Places(job)
    job = replace(job, events=[places.signed(event) for event in job.events])
    groups = collectives.groups_of(job, places.size)
    deaths = [event for event in job.events if event.kind not in HARMLESS]
    suspects = [places.placed(each) for each in _from_the_job(job, groups, places)]
    xids = list(xids_of(job, places, deaths))
    has_failed = groups.waiting or job.of_kind("exit", "task-exit", "cancelled", "node-failure")
    if not has_failed and any("ended" in event.facts for event in job.events):
        # It has closed its communicators, so it has lived through whatever it met.
        suspects, deaths = [each for each in suspects if "[rank" in each.evidence[0].text], []
    else:
        suspects, xids = _with_xids(suspects, xids)
    causes = _one_for_each([places.placed(each) for each in suspects])
    named = [each for each in causes if each.is_placed]
    blame, has_died = _blame_of(named or causes), bool(causes or deaths or groups.waiting)
    lines = [line for each in causes if not each.is_placed for line in each.evidence]
    if not causes:
        lines = [*groups.waiting.values(), *(event.line for event in deaths)][:1]
    notes = [*job.notes, *places.notes]
    for node, other in {xid.suspect.node: xid.suspect for xid in xids}.items():
        where = node or other.evidence[0].file
        notes.append(f"on {where} {other.says}, but nothing ties that to this job's end")
    unheard = groups.size - len({*groups.heard, *(each.rank for each in named)} - {None})
    if unheard > 0 and any(each.cause == "stalled" for each in named):
        notes.append(f"{text.plural(unheard, 'other rank')} left no word, and may have failed too")
    if any(each.cause == "silent" for each in named):
        notes.append("a rank is also silent if it was stopped early, or if its files are lacking")
    if blame != APPLICATION and not job.hosts and any(not each.node for each in named or causes):
        notes.append("the files do not name every suspect's node; give --hosts or --job")
    return Diagnosis(
        job.name,
        has_died,
        blame,
        _summary(named or causes, deaths, groups),
        named,
        sorted(groups.waiting.keys() - {each.rank for each in named}),
        lines,
        text.in_natural_order({*places.nodes, *(each.node for each in named)} - {""}),
        notes,
        _settings(job, groups, named) if has_died and blame == UNKNOWN else [],
        list(dict.fromkeys(each.cause for each in named or causes)),
    )
