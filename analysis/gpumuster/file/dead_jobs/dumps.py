"""PyTorch's Flight Recorder dumps, as pickles or JSON (c10d/FlightRecorderDetail.hpp)."""

from __future__ import annotations

import faulthandler
import io
import json
import math
import pickle
import re
import resource
import signal
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from itertools import takewhile
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NoReturn

from gpumuster.file.dead_jobs.record import WORLD, Dump, LimitError, Line, Progress, rank_number
from gpumuster.file.errors import InputError

MOST_MIB = 64
ROOM_BYTES = 2 << 30
LEAST_SECONDS = 3
KEPT_CALLS = 64
# A pickle, one of the oldest protocol that starts with a class, or the JSON form.
START = re.compile(
    rb'\x80[\x02-\x05]|c[\w.]+\n\w+\n[(p]|\s*\{.*"(?:pg_config|pg_status|profiling_name'
    rb'|collective_seq_id|nccl_comm_state)"',
    re.DOTALL,
)
RANK_IN_NAME = re.compile(r"(\d{1,18})(?:\.(?:json|pkl|pickle|dump))?(?:\.gz)?$")
# Collectives that every rank must call with as many elements, and those that need every rank.
SAME_SIZE = re.compile(r"all_?reduce|broadcast|reduce|_?all_?gather_base|_?reduce_scatter_base")
NEEDS_ALL = re.compile(r"all|reduce_scatter")
PEER = re.compile(r"(?:send|recv) \d+(?:->|<-)(\d{1,9})")

Entry = dict[str, Any]


class _PlainData(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise LimitError(
            f"it is a pickle that calls for {module[:60]}.{name[:60]}, and a Flight Recorder dump "
            "is plain data; nothing of it was run"
        )


def _text(value: object) -> str:
    if not isinstance(value, str | int):
        raise TypeError("a name is no text")
    return str(value)[:80]


def _number(value: Any) -> int:
    if abs(number := int(value)) >= 1 << 64:
        raise ValueError("a number is too large")
    return number


@lru_cache(maxsize=256)
def _members(listed: str) -> Sequence[int]:
    """Every dump lists all ranks of the job, which as a range take no room."""
    ranks = [rank_number(rank) for rank in json.loads(listed)]
    if len(ranks) > 1 and (step := ranks[1] - ranks[0]) > 0:
        even = range(ranks[0], ranks[-1] + 1, step)
        return even if ranks == list(even) else ranks
    return ranks


def _name_of(entry: Entry) -> str:
    return _text(entry["profiling_name"]).rpartition(":")[2]


def _number_of(entry: Entry) -> int:
    return _number(entry["collective_seq_id"] if "collective_seq_id" in entry else entry["seq_id"])


def _call_of(entry: Entry) -> str:
    if not SAME_SIZE.fullmatch(name := _name_of(entry)) or "input_sizes" not in entry:
        return name
    size = sum(math.prod(map(_number, shape[:16])) for shape in entry["input_sizes"])
    return " ".join([f"{name} of {size}", *map(_text, entry.get("input_dtypes", [])[:1])])


def _is_transfer(entry: Entry) -> bool:
    return bool(entry.get("is_p2p")) or _name_of(entry).startswith(("send", "recv"))


def _is_finished(entry: Entry) -> bool:
    """NCCL's work is also retired when it times out."""
    is_on_host = _text(entry["profiling_name"]).startswith("gloo")
    return entry["state"] == "completed" or (is_on_host and bool(entry.get("retired")))


def _after_last(is_end: Callable[[Entry], bool], entries: list[Entry]) -> list[Entry]:
    return list(takewhile(lambda entry: not is_end(entry), reversed(entries)))[::-1]


def _progress(file: str, group: str, entries: list[Entry], status: Sequence[int]) -> Progress:
    has_transfers = any(_is_transfer(entry) or entry.get("p2p_seq_id") for entry in entries)
    collectives = [
        entry
        for entry in entries
        if not _is_transfer(entry) and not (has_transfers and _name_of(entry) == "coalesced")
    ]
    # The status counts transfers and collectives alike, so with both it tells nothing.
    is_idle = not has_transfers and status[0] == status[1] >= _number_of(entries[-1])
    waiting = [] if is_idle else _after_last(_is_finished, collectives)
    # Transfers end in any order, and of a batch only the closing entry is ever marked.
    recent = _after_last(lambda each: _name_of(each) == "coalesced" and _is_finished(each), entries)
    unfinished = [entry for entry in recent if _is_transfer(entry) and not _is_finished(entry)]
    shown = (waiting or unfinished or entries[-1:])[0]
    words = f"{_call_of(shown)}, number {_number_of(shown)} of process group {group}"
    first = _number_of(waiting[0]) if waiting else None
    of_all = [_number_of(entry) for entry in waiting if NEEDS_ALL.search(_name_of(entry))]
    peers = [PEER.match(_name_of(entry)) for entry in unfinished]
    # Some releases count a batch of transfers as a collective, though not all ranks take part.
    compared = [] if has_transfers else collectives[-KEPT_CALLS:]
    return Progress(
        Line(file, 0, f"{'has not finished' if waiting or unfinished else 'finished'} {words}"),
        max(map(_number_of, entries)),
        first,
        bool(waiting) and waiting[0]["state"] == "started",
        next((number for number in of_all if number != first), None),
        tuple({_number_of(entry): _call_of(entry) for entry in compared}.items()),
        tuple({int(peer[1]) if peer else -1 for peer in peers}),
    )


def _dump(file: str, rank: int, data: dict[str, Any]) -> Dump:
    if not data.keys() & {"entries", "pg_config", "pg_status"}:
        raise KeyError("entries")
    status = {
        _text(number): [_number(own[f"last_{key}_collective"]) for key in ("enqueued", "completed")]
        for number, own in data.get("pg_status", {}).items()
    }
    by_group: dict[str, list[Entry]] = defaultdict(list)
    for entry in data.get("entries", []):
        name = entry["process_group"] if "process_group" in entry else entry["pg_id"]
        by_group[_text(name[0] if isinstance(name, list | tuple) else name)].append(entry)
    progress = {
        group: _progress(file, group, own, status.get(_text(own[-1].get("pg_id", "")), (0, -1)))
        for group, own in by_group.items()
    }
    line = Line(file, 0, "its dump has no unfinished collective")
    # A dump may hold only what is unfinished.
    if WORLD in status:
        progress.setdefault(WORLD, Progress(line, status[WORLD][0]))
    members = {
        _text(group): _members(ranks if isinstance(ranks, str) else json.dumps(ranks))
        for group, own in data.get("pg_config", {}).items()
        if (ranks := own.get("ranks"))
    }
    return Dump(rank, line, progress, members)


def _load(file: str, rank: int, content: bytes) -> Dump:
    signal.setitimer(signal.ITIMER_PROF, LEAST_SECONDS + len(content) / 1e6)
    try:
        is_json = content.lstrip().startswith(b"{")
        data = json.loads(content) if is_json else _PlainData(io.BytesIO(content)).load()
        return _dump(file, rank, data)
    except LimitError:
        raise
    except Exception as error:
        # Damaged data can raise nearly any.
        raise InputError("it is cut off, damaged or no Flight Recorder dump") from error
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)


def _confine() -> None:
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    _, most = resource.getrlimit(resource.RLIMIT_AS)
    wanted = used + ROOM_BYTES
    resource.setrlimit(resource.RLIMIT_AS, (wanted if most < 0 else min(wanted, most), most))
    # Its crash is reported in a line.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.disable()


@contextmanager
def confined_reader() -> Iterator[ProcessPoolExecutor]:
    """Even without classes, a few bytes of pickle can take all memory, never end, or overflow the
    stack. So they are loaded in a process with limits."""
    with ProcessPoolExecutor(1, get_context("fork"), initializer=_confine) as reader:
        yield reader


def dump_in(file: str, content: bytes, reader: ProcessPoolExecutor) -> Dump:
    if len(content) > MOST_MIB << 20:
        raise LimitError(f"it is over {MOST_MIB} MiB, the limit for a dump")
    if not (rank := RANK_IN_NAME.search(file)):
        raise InputError("a dump's name must end with its rank, as in trace_3")
    try:
        return reader.submit(_load, file, rank_number(rank[1]), content).result()
    except BrokenProcessPool:
        raise LimitError("it takes more time or memory than a Flight Recorder dump can") from None
