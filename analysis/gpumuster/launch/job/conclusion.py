"""The end of the log, and the exit status. A finding counts only where it stands in words."""

from __future__ import annotations

import re
import subprocess

from gpumuster.launch.job import log
from gpumuster.launch.job.launcher import Launch
from gpumuster.launch.job.programs import find_program
from gpumuster.launch.job.results_file import ResultsFile
from gpumuster.launch.job.run import Run
from gpumuster.launch.job.status import SetUpError, Status


def conclude(run: Run, file: ResultsFile, launch: Launch, site: str) -> Status:
    """Ends with the summary, the report and the verdict. `site` is empty for no site file."""
    if run.status == Status.SET_UP:
        return Status.SET_UP
    if not file.is_of_this_run():
        return _without_a_file(run, file, launch.cure)
    if not run.saved:
        if run.findings:
            # The verdict of an earlier save would pass what was found since.
            return _from_the_run(run, f"{file.name} lacks the last results")
        log.write(b"".join(run.lines))

    summary = ["summary"] if launch.is_batch_job else ["summary", "--brief"]
    for command in (summary, ["report", f"--site={site}"]):
        log.write(_analyze(command, file).stdout + b"\n")
    log.say(f"Results in {file.name}")
    verdict = _analyze(["verdict", f"--site={site}"], file)
    log.write(verdict.stdout)
    if verdict.returncode == 1 and re.search(rb"(?m)^fail: ", verdict.stdout):
        return Status.FINDING
    # The ranks know of no waiver.
    has_waived = bool(run.findings and re.search(rb"(?m)^waived: ", verdict.stdout))
    if run.findings and not has_waived:
        log.write(b"".join(run.findings))
        return Status.FINDING
    if verdict.returncode not in (Status.OK, Status.CUT_SHORT):
        log.write(b"".join(run.lines))
        raise SetUpError(
            f"nothing was judged; see why `gpumuster-analyze verdict {file.name}` fails"
        )
    # The ranks know this too, unless their launcher gave them an environment of its own.
    if (tested := file.nodes_with_ranks()) < (nodes := launch.nodes):
        log.complain(f"ranks ran on {tested} of the job's {nodes} nodes; see GPUMUSTER_LAUNCHER")
        return Status.CUT_SHORT
    has_ended_well = run.status == 0 or (has_waived and run.status == 1)
    return Status.OK if has_ended_well and verdict.returncode == 0 else Status.CUT_SHORT


def _without_a_file(run: Run, file: ResultsFile, cure: str) -> Status:
    was_killed = run.status < 0 or 128 < run.status <= 128 + 64
    if run.findings or run.saved or run.stopped or was_killed or run.status == Status.CUT_SHORT:
        return _from_the_run(run, f"this run's results are not in {file.name}")
    log.write(b"".join(run.lines))
    raise SetUpError(
        f"the launcher ended with status {run.status}, and nothing was measured; its own words are "
        f"above. {cure}"
    )


def _from_the_run(run: Run, reason: str) -> Status:
    log.complain(f"{reason}, so there is no verdict")
    log.write(b"".join(run.lines))
    return Status.FINDING if run.findings else Status.CUT_SHORT


def _analyze(command: list[str], file: ResultsFile) -> subprocess.CompletedProcess[bytes]:
    # Apart from this process, which must outlast one that runs out of memory.
    return subprocess.run(
        [find_program("gpumuster-analyze"), *command, "--", file.path],
        stdout=subprocess.PIPE,
    )
