"""Measures which share of injected faults the SM test detects. It needs a GPU, and cuobjdump.

Each fault is drawn at random from the PTX of the test's own kernels, as it stands in the program,
which must therefore be built with PTX for this GPU. Injected faults are not broken silicon: they
change registers, and the assembler chooses the machine's instructions anew around each.
"""

import argparse
import json
import math
import os
import random
import re
import signal
import subprocess
import sys
import tempfile
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from subprocess import PIPE, Popen

from injection.ptx_faults import KINDS, Fault, draw_fault, with_fault
from injection.ptx_sites import sites_in, without_comments

# One in so many faults is on an SM that no GPU has. The added code alone must cause no finding.
CONTROL_EVERY = 50
NO_SM = 9999
FATAL = ("failed", "timeout")
STANDING_BY = 5


@dataclass
class Trial:
    fault: Fault
    is_dense: bool
    # The samples in which it first changed a result, and in which it was detected.
    struck_in: float = math.inf
    detected_in: float = math.inf
    # "ok", "wrong", "failed" for an error of CUDA's, "timeout", or "dropped" by the assembler.
    status: str = "dropped"
    part: str = ""

    @property
    def names_sm(self):
        return self.part.endswith(f" of SM {self.fault.multiprocessor}")

    @property
    def names_unit(self):
        return self.part == f"the {self.fault.site.unit} of SM {self.fault.multiprocessor}"


def modules_in(program, capability):
    listing = subprocess.check_output(["cuobjdump", "--dump-ptx", program], text=True)
    modules = re.findall(r"^\.version .*?(?=^Fatbin |\Z)", listing, re.MULTILINE | re.DOTALL)
    return [
        without_comments(module)
        for module in modules
        if re.search(rf"^\.target sm_{capability}a?$", module, re.MULTILINE)
    ]


def assemble(module, fault, cubin, flipped=None):
    source = cubin.with_suffix(".ptx")
    source.write_text(with_fault(module, fault, flipped))
    target = re.search(r"^\.target (\w+)", module, re.MULTILINE)[1]
    command = ["ptxas", "-arch", target, "--entry", fault.site.kernel, source, "-o", cubin]
    if (result := subprocess.run(command, capture_output=True, text=True)).returncode != 0:
        raise RuntimeError(f"{fault}: {result.stderr}")
    source.unlink()
    return cubin


def assemble_if_real(module, fault, cubin):
    """None where the machine's code has no such register: PTX names words that nothing reads, such
    as the upper half of a local address, and the assembler drops them."""
    word = (0xFFFFFFFF << (fault.bit // 32 * 32)) % (1 << fault.site.result.bits)
    codes = {assemble(module, fault, cubin, flipped).read_bytes() for flipped in (0, word)}
    return assemble(module, fault, cubin) if len(codes) == 2 else None


def run_trials(command, trials, cubins):
    """A crash or a hang ends the program. Others stand by, since one takes a second to start."""
    with ExitStack() as started:

        def start():
            return started.enter_context(Popen(command, stdin=PIPE, stdout=PIPE, text=True))

        programs = deque(start() for _ in range(STANDING_BY))
        for trial, cubin in zip(trials, cubins, strict=True):
            if cubin is not None:
                _run_trial(programs[0], trial, cubin)
            if trial.status in FATAL:
                programs[0].stdin.close()
                programs.popleft().stdout.close()
                programs.append(start())


def _run_trial(program, trial, cubin):
    print(trial.fault.site.kernel, cubin, file=program.stdin, flush=True)
    said = None
    for said in map(json.loads, program.stdout):
        if said["struck"]:
            trial.struck_in = min(trial.struck_in, said["sample"] - 1)
        if "status" in said:
            return _conclude(trial, said["status"], said["sample"] - 1, said["part"])
    if program.wait() != -signal.SIGALRM:
        raise RuntimeError(f"{program.args} ended with status {program.returncode} on {trial}")
    return _conclude(trial, "timeout", said["sample"], "")


def _conclude(trial, status, sample, part):
    trial.status, trial.part = status, part
    if status != "ok":
        trial.detected_in = sample
    if status in FATAL:
        # Its mark went with the context.
        trial.struck_in = min(trial.struck_in, sample)


def wilson_interval(count, total, z=1.96):
    centre, half = count + z * z / 2, z * math.sqrt(count * (total - count) / total + z * z / 4)
    return (centre - half) / (total + z * z), (centre + half) / (total + z * z)


def table_row(title, struck, samples):
    if not struck:
        return f"| {title} | 0 | | | |"
    detected = [trial for trial in struck if trial.detected_in < samples]
    low, high = wilson_interval(len(detected), len(struck))
    sm = sum(trial.names_sm for trial in detected) / len(struck)
    unit = sum(trial.names_unit for trial in detected) / len(struck)
    return (
        f"| {title} | {len(struck)} | {len(detected) / len(struck):.1%} ({low:.1%} to {high:.1%}) "
        f"| {sm:.1%} | {unit:.1%} |"
    )


def table(trials, suites):
    """Every row is about the faults that changed a result within the first suite's samples."""
    (first, samples), *_ = suites
    struck = [trial for trial in trials if trial.struck_in < samples]
    yield "| test | faults | detected (95% interval) | SM named | unit too |"
    yield "| --- | --- | --- | --- | --- |"
    yield from (table_row(suite, struck, count) for suite, count in suites)
    groups = {
        **{kind: [trial for trial in struck if trial.fault.kind == kind] for kind in KINDS},
        "in dense tasks": [trial for trial in struck if trial.is_dense],
        "outside the integer units": [
            trial for trial in struck if trial.fault.site.unit != "integer units"
        ],
    }
    yield from (table_row(f"{first}, {name}", some, samples) for name, some in groups.items())


def suite_and_samples(text):
    name, count = text.split("=")
    return name, int(count)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="gpumuster-injected")
    parser.add_argument(
        "suites",
        nargs="+",
        type=suite_and_samples,
        help="NAME=COUNT: the samples of `sm` in it. A fault counts if it strikes in the first.",
    )
    parser.add_argument("--faults", type=int, default=1500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--trials", type=Path, help="write each fault and its outcome to this file")
    options = parser.parse_args()

    gpu = json.loads(subprocess.check_output([options.program]))
    sites = [
        (module, site)
        for module in modules_in(options.program, gpu["capability"])
        if any(kernel in module for kernel in gpu["is_dense"])
        for site in sites_in(module)
        if site.kernel in gpu["is_dense"]
    ]
    if {site.kernel for _, site in sites} != set(gpu["is_dense"]):
        sys.exit(f"the program lacks PTX for this GPU; build it with CUDAARCHS={gpu['capability']}")
    draws = random.Random(options.seed)
    drawn = draws.choices(sites, k=options.faults)
    trials = []
    for number, (_, site) in enumerate(drawn):
        sm = draws.randrange(gpu["multiprocessors"]) if number % CONTROL_EVERY else NO_SM
        trials.append(Trial(draw_fault(draws, site, sm), gpu["is_dense"][site.kernel]))
    counts = [count for _, count in options.suites]
    command = [options.program, str(counts[0]), str(max(counts))]
    # The rest of the cores are for the programs under test, whose time limit is short.
    workers = max(1, os.cpu_count() * 3 // 4)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(workers) as pool:
        paths = [Path(folder, f"{number}.cubin") for number in range(len(trials))]
        modules, faults = [module for module, _ in drawn], [trial.fault for trial in trials]
        try:
            run_trials(command, trials, pool.map(assemble_if_real, modules, faults, paths))
        finally:
            pool.shutdown(cancel_futures=True)
            if options.trials:
                options.trials.write_text(json.dumps([asdict(trial) for trial in trials]))
    spurious = [
        trial
        for trial in trials
        if trial.detected_in < math.inf
        and (trial.fault.multiprocessor == NO_SM or trial.detected_in < trial.struck_in)
    ]
    if spurious:
        sys.exit(f"{len(spurious)} findings came with no fault, such as {spurious[0]}")
    outcomes = Counter(trial.status for trial in trials)
    print(f"{gpu['model']}: {len(trials)} faults from {len(sites)} places: {dict(outcomes)}\n")
    print("\n".join(table(trials, options.suites)))


if __name__ == "__main__":
    main()
