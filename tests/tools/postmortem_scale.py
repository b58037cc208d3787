"""Prints the time and memory that a postmortem takes for long logs and for many ranks.

PYTHONPATH=tests python tests/tools/postmortem_scale.py
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from dead_jobs import all_wait_but, dump, entry, start, write


def measure(title, make, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        make(folder, *arguments)
        command = [sys.executable, "-m", "gpumuster", "postmortem", "--json", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            answer = json.load(process.stdout)
            usage = os.wait4(process.pid, 0)[2]
    assert [each["rank"] for each in answer["suspects"]] == [5]
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{title:32} {seconds:6.1f} s of CPU {usage.ru_maxrss >> 10:5} MiB", flush=True)


def long_log(folder, megabytes):
    line = b"n1:100:900 [0] NCCL INFO AllReduce: opCount 5 count 262656 datatype 7 op 0 root 0\n"
    with Path(folder, "job.log").open("wb") as file:
        for _ in range(megabytes):
            file.write(line * (10**6 // len(line)))
        file.write("\n".join([*start(), *all_wait_but(5)]).encode())


def many_ranks(folder, size, has_dumps):
    ranks = range(size)
    write(folder, {"job.log": [*start(ranks), *all_wait_but(5, ranks=ranks)]})
    entries = [*map(entry, range(1, 11)), entry(11, "scheduled")]
    usual = dump(entries, size=size)
    for rank in ranks if has_dumps else ():
        write(folder, {f"trace_{rank}": usual | {"entries": entries[: 10 if rank == 5 else 11]}})


if __name__ == "__main__":
    for megabytes in (10, 100, 1000):
        measure(f"a log of {megabytes} MB", long_log, megabytes)
    for has_dumps in (False, True):
        for size in (1024, 4096, 16384):
            measure(f"{size} ranks{', with dumps' * has_dumps}", many_ranks, size, has_dumps)
