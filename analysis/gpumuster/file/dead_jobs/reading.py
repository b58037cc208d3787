"""From the files and folders that the user has named to the jobs that they are of."""

from __future__ import annotations

import gzip
import os
import re
import sys
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path

from gpumuster.file.dead_jobs import dumps, logs
from gpumuster.file.dead_jobs.patterns import KERNEL_KINDS
from gpumuster.file.dead_jobs.record import Dump, Event, Job, LimitError
from gpumuster.file.errors import InputError

MOST_FILES = 300_000
MOST_LOG_GIB = 16
MIB = 1 << 20
# What a job's folder holds besides, and which may quote any message.
NO_LOG = re.compile(
    r"^\.|^gpumuster-\d+\.out$|\.(?:py|pyc|ipynb|sh|sbatch|md|rst|html|ya?ml|toml|c|cc|cpp|cu|h|so"
    r"|h5|pt|pth|ckpt|distcp|safetensors|bin|idx|npy|npz|arrow|parquet|tar|zip)$"
)
KERNEL_LOG = re.compile(r"dmesg|kern|kmsg|syslog|messages|journal")
SLURM_LOG = re.compile(r"slurm-(\d+(?:_\d+)?)\.")


@dataclass
class _File:
    path: Path
    events: list[Event] = field(default_factory=list)
    dump: Dump | None = None
    # Why it was left out.
    fault: str = ""

    @property
    def is_job_log(self) -> bool:
        if self.events:
            return any(event.kind not in KERNEL_KINDS for event in self.events)
        return not (self.dump or self.fault or KERNEL_LOG.search(self.path.name))

    @property
    def job_id(self) -> str:
        if named := SLURM_LOG.match(self.path.name):
            return named[1]
        return next((event.facts["job"] for event in self.events if "job" in event.facts), "")


def _files_in(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"cannot read {error.filename}: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(parent, name) for name in sorted(names) if not NO_LOG.search(name))
        yield from filter(Path.is_file, paths)


def _chunks(path: Path) -> Iterator[bytes]:
    with (
        open(sys.stdin.fileno(), "rb", closefd=False)
        if str(path) == "-"
        else (gzip.open if path.suffix == ".gz" else open)(path, "rb")
    ) as file:
        for _ in range((MOST_LOG_GIB << 10) + 1):
            try:
                chunk = bytes(file.read(MIB))
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise InputError("it is cut off or damaged; unpack it with zcat") from error
            if not chunk:
                return
            yield chunk
    raise _too_long()


def _too_long() -> LimitError:
    return LimitError(f"it is over {MOST_LOG_GIB} GiB, the limit for a log")


def _is_text(start: bytes) -> bool:
    sample = start[:4096].replace(b"\0", b"").decode(errors="replace")
    return 10 * len(re.findall("[\x01-\x06\x0e-\x1a\ufffd]", sample)) <= len(sample)


def _read(path: Path, is_named: bool, reader: ProcessPoolExecutor, room: int) -> _File | None:
    """None for what is neither a log nor a dump."""
    chunks = _chunks(path)
    try:
        if not (start := next(chunks, b"")):
            return None
        if dumps.START.match(start[:4096]):
            if not is_named and not dumps.RANK_IN_NAME.search(path.name):
                return None
            content = b"".join([start, *islice(chunks, dumps.MOST_MIB)])
            return _File(path, dump=dumps.dump_in(str(path), content, reader))
        if not _is_text(start):
            return _File(path, fault="it is neither text nor a dump") if is_named else None
        if path.is_file() and path.stat().st_size > MOST_LOG_GIB << 30:
            raise _too_long()
        return _File(path, logs.events_in(str(path), chain([start], chunks), room))
    except LimitError as error:
        raise InputError(f"{path} is refused: {error}. Leave it out, or give a part") from error
    except InputError as error:
        return _File(path, fault=str(error))
    except OSError as error:
        if is_named:
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        return _File(path, fault=str(error.strerror))


def _are_of_several_jobs(files: Sequence[_File]) -> bool:
    """One job has one id, and for each rank one process and one folder with its dump."""
    seen: dict[Hashable, Hashable] = {}
    for file in files:
        marks: dict[Hashable, Hashable] = {
            ("pid", event.rank): event.pid
            for event in reversed(file.events)
            if event.kind == "exit" and event.rank is not None
        }
        if job_id := file.job_id:
            marks["id"] = job_id
        if file.dump:
            marks["dump", file.dump.rank, file.path.suffix] = file.path.parent
        if any(seen.setdefault(key, value) != value for key, value in marks.items()):
            return True
    return False


def _split(files: list[_File]) -> list[list[_File]]:
    if not _are_of_several_jobs(files):
        return [files]
    places = [file.path.absolute().parts for file in files]
    depth = len(Path(os.path.commonpath([file.path.absolute() for file in files])).parts)
    folders, beside = defaultdict(list), defaultdict(list)
    for file, parts in zip(files, places, strict=True):
        if len(parts) > depth + 1:
            folders[parts[depth]].append(file)
        else:
            beside[(file.job_id or file.path.stem) if file.is_job_log else ""].append(file)
    return [*beside.values(), *(job for own in folders.values() for job in _split(own))]


def _job_of(files: list[_File], others: list[_File]) -> Job:
    """The `others` are kernel logs and the like, which belong to no one job."""
    own = [file for file in files if file.is_job_log or file.dump] or files
    name = os.path.commonpath([file.path.absolute() for file in own])
    job = Job(os.path.relpath(name) if Path(name).is_relative_to(Path.cwd()) else name)
    alike: dict[Hashable, tuple[tuple[int, str], ...]] = {}
    for file in (*files, *others):
        job.events += file.events
        job.notes += [f"{file.path} was left out: {file.fault}"] * bool(file.fault)
        if file.dump:
            progress = {
                group: replace(each, calls=alike.setdefault(each.calls, each.calls))
                for group, each in file.dump.progress.items()
            }
            file.dump = replace(file.dump, progress=progress)
            job.dumps.append(file.dump)
    return job


def jobs_in(paths: Sequence[Path]) -> list[Job]:
    """Each folder is a job, and so are all other files together, unless they contradict that."""
    found = {
        path: list(islice(_files_in(path), MOST_FILES + 1)) if path.is_dir() else [path]
        for path in paths
    }
    if sum(map(len, found.values())) > MOST_FILES:
        raise InputError(f"these are over {MOST_FILES:,} files; name the job's logs and dumps")
    given: dict[Path | None, list[_File]] = defaultdict(list)
    room, read = logs.MOST_EVENTS, set()
    with dumps.confined_reader() as reader:
        for top, inside in found.items():
            for path in inside:
                if (real := os.path.realpath(path)) in read:
                    continue
                read.add(real)
                if file := _read(path, path == top, reader, room):
                    given[None if path == top else top].append(file)
                    room -= len(file.events)
    files = list(chain.from_iterable(given.values()))
    if all(file.fault for file in files):
        why = f"{files[0].path}: {files[0].fault}" if files else f"{paths[0]} has none"
        raise InputError(f"no log or dump was read ({why}); give the job's output, or its folder")
    groups = [group for own in given.values() for group in _split(own)]
    logged = [group for group in groups if any(file.is_job_log for file in group)]
    jobs = [group for group in groups if any(file.is_job_log or file.dump for file in group)]
    # A log, and its dumps in a folder of their own.
    if len(logged) <= 1 and not _are_of_several_jobs(files):
        return [_job_of(files, [])]
    taken = {id(group) for group in jobs}
    others = [file for group in groups if id(group) not in taken for file in group]
    return [_job_of(group, others) for group in jobs or [files]]
