"""postmortem."""

from __future__ import annotations

import sys
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import click
import h5py

from gpumuster import text
from gpumuster.commands.common import Files, answer, complain, examples, json_option, site_option
from gpumuster.file.dead_jobs.record import MOST_RANKS, Job, node_name
from gpumuster.file.errors import InputError, UnlikeBaselineError
from gpumuster.file.merge import load_all
from gpumuster.file.results import Run, open_run
from gpumuster.machine.host_lists import names_in
from gpumuster.machine.site import Site
from gpumuster.verdict.present import verdict
from gpumuster.verdict.result import Verdict


def _hosts(listed: str | None) -> list[str]:
    names = names_in(listed or "")
    if not all(map(text.is_host_name, names)):
        raise InputError(f"'{listed}' is no host list, such as n[1-4,7]")
    return names


def _jobs(
    logs: list[Path], hosts: str | None, job_id: str | None, ranks_per_node: int
) -> list[Job]:
    from gpumuster.file.dead_jobs.reading import jobs_in
    from gpumuster.launch.dead_jobs import record_of

    if hosts and job_id:
        raise InputError("give --hosts or --job, not both")
    listed = _hosts(hosts)
    record = record_of(job_id) if job_id else None
    if not (logs := logs or (record.logs if record else [])):
        raise InputError("give the dead job's log, or the folder with its logs and dumps")
    jobs = jobs_in(logs)
    if record and len(jobs) > 1:
        raise InputError(f"--job is about one job, and these are the files of {len(jobs)}")
    jobs = [replace(job, hosts=listed, ranks_per_node=ranks_per_node) for job in jobs]
    return [record.added_to(jobs[0])] if record else jobs


def _verdict(run: Run, earlier: Run | None, site: Site) -> Verdict:
    """A baseline of other benchmarks has still told which nodes are good."""
    try:
        return verdict(run, baseline=earlier, site=site)
    except UnlikeBaselineError:
        return verdict(run, site=site)


def _arguments(runs: list[Path]) -> list[str]:
    """Those that ask the same again, of another run."""
    words = sys.argv[sys.argv.index("postmortem") + 1 :]
    return [
        word
        for before, word in pairwise(["", *words])
        if word != "--json" and (before == "--baseline" or Path(word) not in runs)
    ]


@click.command(
    "postmortem",
    epilog=examples(
        "postmortem slurm-4711.out",
        "postmortem run-17/ --hosts 'n[1-16]' --baseline fleet.h5",
        "postmortem slurm-4711.out retest.h5",
        "postmortem run-*/",
    ),
)
@click.argument("files", nargs=-1, type=click.Path(path_type=Path))
@click.option("--hosts", metavar="LIST", help="The job's nodes, in the order of its ranks.")
@click.option("--job", metavar="ID", help="Ask Slurm for that job's nodes, its end and its log.")
@click.option(
    "--ranks-per-node",
    type=click.IntRange(1, MOST_RANKS),
    metavar="N",
    help="For logs that do not tell.",
)
@click.option("--good", metavar="LIST", help="Nodes known to be good, to test beside the suspects.")
@click.option(
    "--baseline",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="An earlier run of the fleet. Its passing nodes are known to be good.",
)
@site_option
@json_option
def postmortem_command(
    files: Files,
    hosts: str | None,
    job: str | None,
    ranks_per_node: int | None,
    good: str | None,
    baseline: Path | None,
    site: Site,
    as_json: bool,
) -> int:
    """Say which rank and node ended a training job, and how to test that. It submits nothing.

    FILES are the job's logs, its Flight Recorder dumps and its nodes' kernel logs, or a folder for
    each job. With the results file of the test among them, it confirms or clears the suspects.

    Exit status: 0 no failure, or not reproduced; 1 a cause or a suspect; 3 the files do not tell.
    """
    # The other commands need not wait for these.
    from gpumuster.launch.dead_jobs import Retest, retest_of
    from gpumuster.verdict.postmortem import retest
    from gpumuster.verdict.postmortem.diagnosis import diagnose
    from gpumuster.verdict.postmortem.recurrence import recurring
    from gpumuster.verdict.postmortem.result import Postmortem
    from gpumuster.views import postmortem as views

    runs = [
        path for path in files if path.suffix == ".h5" or (path.is_file() and h5py.is_hdf5(path))
    ]
    logs = [path for path in files if path not in runs]
    known_good = _hosts(good)
    run, earlier = load_all(runs) if runs else None, open_run(baseline) if baseline else None
    if earlier and not good:
        known_good = retest.good_nodes(verdict(earlier, site=site))
    jobs = [diagnose(each) for each in _jobs(logs, hosts, job, ranks_per_node or 0)]
    fleet = [*known_good, *(earlier.ranks["node"] if earlier else ())]
    repeated = recurring(jobs, set(map(node_name, fleet)))
    plan, conclusion = retest.plan_for(jobs, repeated, known_good), None
    if run and plan:
        conclusion = retest.conclude(jobs, plan, run, _verdict(run, earlier, site))
    elif run:
        complain(f"no node is under suspicion, so {runs[0]} was not used; `verdict` judges it")
    result = Postmortem(jobs, repeated, plan, conclusion)
    test = retest_of(plan, _arguments(runs)) if plan else Retest("", [])
    if as_json:
        return answer(
            views.as_json(result, test.command, test.if_drained).splitlines(), result.status
        )
    return answer(views.lines_of(result, test.command, test.if_drained), result.status)
