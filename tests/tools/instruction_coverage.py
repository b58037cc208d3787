"""python tests/tools/instruction_coverage.py GPUMUSTER [WORKLOAD...]: which share of each
workload's machine instructions the SM test executes. It needs an idle GPU, ncu and PyTorch."""

import csv
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from workloads import WORKLOADS

NCU = ["ncu", "--clock-control", "none", "--metrics", "sass__inst_executed_per_opcode"]
NCU += ["--print-metric-instances", "details", "--csv"]
# Only the tasks, since the GEMM between them cannot name an SM. Each runs once in a sample.
TASKS = ["-k", "regex:test_unit|instruction_task|bulk_copies|cluster_accesses", "-c", "30"]


def executed(*arguments):
    result = subprocess.run([*NCU, *arguments], stdout=subprocess.PIPE, text=True)
    lines = result.stdout.splitlines()
    if result.returncode != 0:
        # ncu's errors and the program's share the output with the table.
        said = "\n".join(line for line in lines if not line.startswith('"'))
        sys.exit(f"{said}\nncu ended with status {result.returncode}")
    rows = csv.DictReader(line for line in lines if line.startswith('"'))
    return {name for row in rows for name in re.findall(r"(\w+): [1-9]", row["Metric Value"])}


program, *names = sys.argv[1:]
names = names or list(WORKLOADS)
script = Path(__file__).with_name("workloads.py")
with tempfile.TemporaryDirectory() as folder:
    sm = executed(
        *TASKS, program, "run", "--suite", "quick", "--only", "sm", "-o", f"{folder}/r.h5"
    )
print(f"sm executes {len(sm)} instructions")
with ThreadPoolExecutor() as pool:
    found = pool.map(lambda name: executed(sys.executable, script, name), names)
    for name, own in zip(names, found, strict=True):
        print(f"{name}: {len(own & sm)} of {len(own)}; missing:", *sorted(own - sm))
