"""Measures which share of injected faults the SM test detects. It needs a GPU, and cuobjdump.

Each fault is drawn at random from the PTX of the test's own kernels, as it stands in the program,
which must therefore be built with PTX for this GPU. Injected faults are not broken silicon: they
change registers, and the assembler chooses the machine's instructions anew around each.
"""

import argparse
import json
import math
import random
import re
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path

from injection.ptx_faults import KINDS, Fault, draw_fault, with_fault
from injection.ptx_sites import sites_in, without_comments

# One in so many faults is on an SM that no GPU has. The added code alone must cause no finding.
CONTROL_EVERY = 50
NO_SM = 9999


@dataclass
class Trial:
    fault: Fault
    is_dense: bool
    # The samples in which it first changed a result, and in which it was detected.
    struck_in: float = math.inf
    detected_in: float = math.inf
    # "ok", "wrong", "failed" for an error of CUDA's, or "timeout".
    status: str = ""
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


def assemble(module, fault, cubin):
    source = cubin.with_suffix(".ptx")
    source.write_text(with_fault(module, fault))
    target = re.search(r"^\.target (\w+)", module, re.MULTILINE)[1]
    command = ["ptxas", "-arch", target, "--entry", fault.site.kernel, source, "-o", cubin]
    if (result := subprocess.run(command, capture_output=True, text=True)).returncode != 0:
        raise RuntimeError(f"{fault}: {result.stderr}")
    source.unlink()
    return cubin


def run_trials(program, trials, cubins, samples):
    """A crash or a hang ends the program, which then starts again on the rest."""
    while waiting := [pair for pair in zip(trials, cubins, strict=True) if not pair[0].status]:
        lines = "".join(f"{trial.fault.site.kernel} {cubin}\n" for trial, cubin in waiting)
        result = subprocess.run(
            [program, str(samples)], input=lines, stdout=subprocess.PIPE, text=True
        )
        queue, trial = (trial for trial, _ in waiting), None
        for said in map(json.loads, result.stdout.splitlines()):
            trial = trial or next(queue)
            if said["struck"]:
                trial.struck_in = min(trial.struck_in, said["sample"] - 1)
            if "status" in said:
                _conclude(trial, said["status"], said["sample"] - 1, said["part"])
                trial = None
        if trial and result.returncode == -signal.SIGALRM:
            _conclude(trial, "timeout", said["sample"], "")
        elif result.returncode != 0 or not waiting[0][0].status:
            raise RuntimeError(f"{program} ended with status {result.returncode}")


def _conclude(trial, status, sample, part):
    trial.status, trial.part = status, part
    if status != "ok":
        trial.detected_in = sample
    if status in ("failed", "timeout"):
        # Its mark went with the context.
        trial.struck_in = min(trial.struck_in, sample)


def wilson_interval(count, total, z=1.96):
    centre, half = count + z * z / 2, z * math.sqrt(count * (total - count) / total + z * z / 4)
    return (centre - half) / (total + z * z), (centre + half) / (total + z * z)


def table_row(title, trials, samples):
    struck = [trial for trial in trials if trial.struck_in < samples]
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
    yield "| test | faults that changed a result | detected (95% interval) | SM named | unit too |"
    yield "| --- | --- | --- | --- | --- |"
    for suite, samples in suites:
        yield table_row(suite, trials, samples)
        dense = [trial for trial in trials if trial.is_dense]
        yield table_row(f"{suite}, dense tasks alone", dense, samples)
        for kind in KINDS:
            of_kind = [trial for trial in trials if trial.fault.kind == kind]
            yield table_row(f"{suite}, {kind}", of_kind, samples)


def suite_and_samples(text):
    name, count = text.split("=")
    return name, int(count)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="gpumuster-injected")
    parser.add_argument(
        "suites", nargs="+", type=suite_and_samples, help="NAME=COUNT: the samples of `sm` in it"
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
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as pool:
        paths = [Path(folder, f"{number}.cubin") for number in range(len(trials))]
        modules, faults = [module for module, _ in drawn], [trial.fault for trial in trials]
        cubins = list(pool.map(assemble, modules, faults, paths))
        try:
            run_trials(options.program, trials, cubins, max(count for _, count in options.suites))
        finally:
            if options.trials:
                options.trials.write_text(json.dumps([asdict(trial) for trial in trials]))
    spurious = [
        trial
        for trial in trials
        if trial.status != "ok"
        and (trial.fault.multiprocessor == NO_SM or trial.detected_in < trial.struck_in)
    ]
    if spurious:
        sys.exit(f"{len(spurious)} findings came with no fault, such as {spurious[0]}")
    print(f"{gpu['model']}: {len(trials)} faults, drawn from {len(sites)} places\n")
    print("\n".join(table(trials, options.suites)))


if __name__ == "__main__":
    main()
