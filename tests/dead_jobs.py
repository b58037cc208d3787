"""Made-up logs and dumps of training jobs, in the words of PyTorch, torchrun, NCCL and Slurm.

Unless a test says otherwise, a job has eight ranks, two on each of n1 to n4.
"""

import json
import pickle
from pathlib import Path

from gpumuster.file.dead_jobs.reading import jobs_in
from gpumuster.verdict.postmortem.diagnosis import diagnose

RANKS = range(8)
NOON = "E0301 12:00:00.123456"


def node_of(rank):
    return f"n{rank // 2 + 1}"


def nccl(rank, words, node=None):
    return f"{node or node_of(rank)}:{100 + rank}:{900 + rank} [{rank % 2}] {words}"


def start(ranks=RANKS, node_of=node_of, stage="commId 0x1f - Init COMPLETE"):
    return [
        nccl(
            rank,
            f"NCCL INFO comm 0x5a rank {rank} nranks {len(ranks)} cudaDev {rank % 2} "
            f"nvmlDev {rank % 2} busId {rank % 2}000 {stage}",
            node_of(rank),
        )
        for rank in ranks
    ]


def end(ranks=RANKS, node_of=node_of):
    return start(ranks, node_of, "- Destroy COMPLETE")


def tagged(rank, words):
    return f"[rank{rank}]:[{NOON} ProcessGroupNCCL.cpp:689] {words}"


def watchdog(in_group, number=11, call="ALLREDUCE", size=64):
    return (
        f"[Rank {in_group}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum={number},"
        f" OpType={call}, NumelIn={size}, NumelOut={size}, Timeout(ms)=600000) ran for 600011 "
        "milliseconds before timing out."
    )


def timeout(rank, number=11, group="0(default_pg)", in_group=None, **call):
    own = rank if in_group is None else in_group
    status = (
        f"[PG ID 0 PG GUID {group} Rank {own}]  failure detected by watchdog at work sequence id: "
        f"{number} PG status: last enqueued work: {number}, last completed work: {number - 1}"
    )
    return [tagged(rank, watchdog(own, number, **call)), tagged(rank, status)]


def all_wait_but(*absent, ranks=RANKS):
    return [line for rank in ranks if rank not in absent for line in timeout(rank)]


def asked_to_dump(rank, called=10, finished=10):
    return tagged(
        rank,
        f"[PG ID 0 PG GUID 0(default_pg) Rank {rank}] Received a dump signal due to a collective "
        f"timeout from  rank 0 and we will try our best to dump the debug info. Last enqueued NCCL "
        f"work: {called}, last completed NCCL work: {finished}.This is most likely caused by",
    )


def raised(rank, exception):
    return [f"[rank{rank}]: Traceback (most recent call last):", f"[rank{rank}]: {exception}"]


def torchrun(statuses, host=None):
    """The end of one node's torchrun. It has stopped the ranks whose status is -15."""
    lines = [
        f"{NOON} 7 api.py:1012] Sending process {100 + rank} closing signal SIGTERM"
        for rank, status in statuses.items()
        if status == -15
    ]
    rank, status = next(iter(statuses.items()))
    lines += [
        f"{NOON} 7 api.py:986] failed (exitcode: {status}) local_rank: {rank % 2} "
        f"(pid: {100 + rank}) of binary: python3",
        "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: ",
    ]
    for rank, status in statuses.items():
        lines += [
            f"  host      : {host or node_of(rank)}.example.org",
            f"  rank      : {rank} (local_rank: {rank % 2})",
            f"  exitcode  : {status} (pid: {100 + rank})",
        ]
    return lines


def xid(number, time="2030-03-01T11:50:00", words="pid=7, name=python, Ch 00000008"):
    return [f"{time},000000+00:00 NVRM: Xid (PCI:0000:01:00): {number}, {words}"]


def entry(number, state="completed", call="all_reduce", group="0", size=64):
    is_transfer = call.startswith(("send", "recv"))
    return {
        "pg_id": int(group),
        "process_group": (group, ""),
        "collective_seq_id": number,
        "profiling_name": f"nccl:{call}",
        "input_sizes": [[size]],
        "input_dtypes": ["Float"],
        "state": state,
        "retired": state == "completed",
        "is_p2p": is_transfer,
    }


def dump(entries, groups=None, size=8):
    members = {"0": range(size), **(groups or {})}
    config = {name: {"name": name, "ranks": str(list(ranks))} for name, ranks in members.items()}
    return {"version": "2.10", "pg_config": config, "pg_status": {}, "entries": entries}


def dumps(usual, groups=None, **of_rank):
    """Ranks have the `usual` entries, unless they are named, as in r3=[...]. None is no dump."""
    entries = {rank: of_rank.get(f"r{rank}", usual) for rank in RANKS}
    return {f"trace_{rank}": dump(own, groups) for rank, own in entries.items() if own is not None}


def write(folder, files):
    """A list is a log's lines, and a dict a dump."""
    for name, content in files.items():
        path = Path(folder, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            content = "".join(f"{line}\n" for line in content).encode()
        elif isinstance(content, dict):
            is_json = name.endswith(".json")
            content = json.dumps(content).encode() if is_json else pickle.dumps(content, 2)
        path.write_bytes(content)
    return Path(folder)


def diagnosed(*paths, **settings):
    (job,) = jobs_in(list(map(Path, paths)))
    vars(job).update(settings)
    return diagnose(job)


def named(diagnosis):
    return [(each.rank, each.node, each.cause) for each in diagnosis.suspects]
