"""python -m gpumuster.launch.sweep JOB_SCRIPT [OPTION...], for jobs/sweep.sh alone."""

from __future__ import annotations

import fcntl
import math
import shlex
import signal
import sys
import threading
import time
from pathlib import Path

import click
from ClusterShell.NodeSet import NodeSetException

from gpumuster import text
from gpumuster.file.results import InputError
from gpumuster.launch.job import log
from gpumuster.launch.job.launcher import value_of
from gpumuster.launch.job.status import SetUpError, Status
from gpumuster.launch.sweep import slurm
from gpumuster.launch.sweep.ending import conclude
from gpumuster.launch.sweep.planner import Planner, Settings
from gpumuster.launch.sweep.state import State
from gpumuster.machine.site import NO_SITE
from gpumuster.machine.site_file import load_site

# A controller that restarts is back within this time.
SILENT_CONTROLLER_SECONDS = 300
SECONDS = click.FloatRange(0, min_open=True)


def _chosen_nodes(partition: str | None, host_list: str | None) -> list[str]:
    nodes, members, default = slurm.nodes_of_cluster(partition)
    if (partition or default) not in members and (partition or host_list is None):
        raise SetUpError(f"give --partition one of {', '.join(sorted(members))}")
    try:
        names = (
            members[partition or default]
            if host_list is None
            else set(slurm.names_in(",".join(host_list.split())))
        )
    except NodeSetException as error:
        raise SetUpError(f"--nodes: {error}; write a host list such as n[1-4,7]") from error
    if not names or (unknown := names - set(nodes)):
        where = f"partition {partition}" if partition else "any partition"
        raise SetUpError(
            f"--nodes: {text.host_list(unknown) if names else 'nothing'} is not in "
            f"{where}; see sinfo"
        )
    return text.in_natural_order(names)


def _state_for(folder: Path, nodes: list[str], arguments: list[str]) -> State:
    state = State.load(folder)
    if state and state.is_concluded and not state.remaining:
        log.say(f"The sweep of {state.began} is now in {state.put_aside(folder)}")
        state = None
    if state is None:
        log.say(
            f"Sweeping {text.plural(len(nodes), 'node')}, {text.host_list(nodes)}, into {folder}"
        )
        return State(nodes, arguments)
    if state.tested and (state.nodes, state.arguments) != (nodes, arguments):
        raise SetUpError(
            f"the sweep in {folder} is of {text.host_list(state.nodes)}, with the arguments "
            f"'{shlex.join(state.arguments)}'; give those to resume it, or another --folder"
        )
    log.say(f"Resuming the sweep in {folder}, begun on {state.began}")
    state.nodes, state.arguments, state.unfinished = nodes, arguments, {}
    state.is_concluded = False
    return state


def _progress(planner: Planner) -> str:
    state = planner.state
    running = {node for job in planner.jobs_in(*slurm.RUNNING) for node in planner.jobs[job].nodes}
    out_of_reach = [
        node for node in state.remaining if node not in running and planner.why_untested(node)
    ]
    waiting = set(state.remaining) - running - set(out_of_reach)
    groups = {"running": running, "waiting": waiting, "out of reach": out_of_reach}
    return f"{len(state.tested)} of {len(state.nodes)} tested" + "".join(
        f"; {len(nodes)} {name}"
        + (f" ({listed})" if len(listed := text.host_list(nodes)) <= 60 else "")
        for name, nodes in groups.items()
        if nodes
    )


def _sweep(planner: Planner, seconds: float, poll: float) -> bool:
    """False if it was stopped. Jobs that have not started are withdrawn whichever way it ends."""
    stopped = threading.Event()
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if stop != signal.SIGHUP or signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, lambda *_: stopped.set())
    began, answered, said = time.monotonic(), -math.inf, ""
    try:
        while True:
            try:
                goes_on = planner.step(may_submit=time.monotonic() - began < seconds)
                answered, line = time.monotonic(), _progress(planner)
            except slurm.SlurmError as error:
                if time.monotonic() - answered > SILENT_CONTROLLER_SECONDS:
                    raise
                goes_on, line = True, f"{error}; trying again"
            if line != said:
                log.say(text.printable(f"{time.strftime('%H:%M:%S')}  {(said := line)}"))
            if not goes_on or stopped.wait(poll):
                return not goes_on
    finally:
        slurm.cancel_waiting(
            job
            for job, known in slurm.jobs_named(planner.state.name).items()
            if known.state == slurm.WAITING
        )


@click.command(
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    epilog=(
        "\b\nExamples:\n  jobs/sweep.sh --partition gpu\n  jobs/sweep.sh --nodes 'n[1-64]' --wait "
        "3600 -- --suite quick"
    ),
)
@click.option("-p", "--partition", help="Test its nodes (default: Slurm's default partition).")
@click.option("-w", "--nodes", metavar="LIST", help="Or only these, as n[1-4,7].")
@click.option(
    "--folder",
    type=click.Path(path_type=Path),
    default="gpumuster-sweep",
    help="For the results, and for resuming.",
)
@click.option("--group", type=click.IntRange(1), default=8, help="The most nodes in one job.")
@click.option(
    "--patience",
    type=SECONDS,
    default=600,
    metavar="SECONDS",
    help="How long free nodes wait for enough others to test the network.",
)
@click.option(
    "--wait",
    type=SECONDS,
    default=7 * 24 * 3600,
    metavar="SECONDS",
    help="Then give up on the nodes that have not come free.",
)
@click.option("--poll", type=SECONDS, default=10, metavar="SECONDS", help="How often to ask Slurm.")
@click.option(
    "--sbatch",
    default="",
    metavar="OPTIONS",
    help="More options for sbatch, as --sbatch='--account=ops --time=30'.",
)
@click.option(
    "--site",
    envvar="GPUMUSTER_SITE",
    metavar="FILE",
    help="The site file, with the contract and the waivers.",
)
@click.argument("arguments", nargs=-1, metavar="[-- ARGUMENTS OF gpumuster run]")
@click.pass_obj
def sweep(
    script: Path,
    partition: str | None,
    nodes: str | None,
    folder: Path,
    group: int,
    patience: float,
    wait: float,
    poll: float,
    sbatch: str,
    site: str | None,
    arguments: tuple[str, ...],
) -> Status:
    """Tests every node once, as each comes free, and ends with one verdict. Stop it at any time,
    and give the same command to resume."""
    if any(word.startswith(("-o", "--output")) for word in arguments):
        raise SetUpError("each job of a sweep names its own file; give --folder in place of -o")
    try:
        options = shlex.split(sbatch)
    except ValueError as error:
        raise SetUpError(f"--sbatch: {error}; quote it as you would for a shell") from error
    site = value_of(list(arguments), "--site") or site
    contract = load_site(site) if site else NO_SITE
    chosen = _chosen_nodes(partition, nodes)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".lock").open("w") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError) as error:
            raise SetUpError(
                f"another sweep is at work in {folder}; stop it, or give another --folder"
            ) from error
        planner = Planner(
            _state_for(folder, chosen, list(arguments)),
            Settings(folder, script, partition, group, patience, options),
        )
        if _sweep(planner, wait, poll):
            return conclude(planner, contract)
    log.say("Stopped. Jobs that have started will finish; give the same command to resume.")
    return Status.CUT_SHORT


def main(script: str, *arguments: str) -> int:
    # Ignored, as some parents leave it, it would make every child's status 0.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    try:
        return int(sweep.main(arguments, "sweep.sh", standalone_mode=False, obj=Path(script)))
    except click.ClickException as error:
        log.complain(f"{error.format_message()} See `sweep.sh --help`.")
    except click.Abort:
        return Status.CUT_SHORT
    except (SetUpError, InputError, OSError) as error:
        log.complain(text.printable(str(error)))
    return Status.SET_UP


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
