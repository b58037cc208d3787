"""The mpirun command, which starts one of Open MPI's daemons on each host.

mpirun quotes nothing, takes all hosts to have one installation, and looks their names up by
itself. So it sees only made-up names and fixed words. A script stands in for its ssh, and starts
each daemon with that host's own paths and settings, which the ranks inherit.
"""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from gpumuster.launch.job.local import with_slices
from gpumuster.launch.job.ssh.connection import Connection
from gpumuster.launch.job.ssh.survey import Surveyed

_DAEMON = "gpumuster-daemon"
# By name, since the rest of the environment holds secrets. mpirun hands on OMPI_MCA_* itself.
_FOR_THE_RANKS = re.compile(
    r"(NCCL|UCX|FI|CUDA|OMP|HWLOC|PMIX_MCA)_\w+|OPAL_PREFIX|NVIDIA_TF32_OVERRIDE"
    r"|GPUMUSTER_(ANALYZE|SITE)"
)
# What would make mpirun look for its hosts elsewhere.
_OF_ANOTHER_LAUNCH = re.compile(
    r"(SLURMD?|PBS|LSB)_.*|(OMPI|PRTE)_MCA_(plm_.*|.*_default_(hostfile|slots))"
)


def settings_for_ranks(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if _FOR_THE_RANKS.fullmatch(name)}


def without_other_launches(environment: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value for name, value in environment.items() if not _OF_ANOTHER_LAUNCH.fullmatch(name)
    }


def interfaces_for_mpi(hosts: Sequence[Surveyed]) -> dict[Surveyed, str]:
    """Those that ssh came by. Left to itself MPI's TCP also tries a bridge of Docker's, which has
    one address on all hosts, or the very port that is dead, and then hangs."""
    own = next((each.addresses[0] for each in hosts if each.addresses), "")
    addresses = {each: each.addresses[-1] if each.addresses else own for each in hosts}
    is_usable = re.compile(r"(?!127\.)[\d.]+").fullmatch
    if any(each.has_chosen_interfaces or not is_usable(addresses[each]) for each in hosts):
        return {}
    # Open MPI takes /32 for any address.
    return {each: f"{address}/31" for each, address in addresses.items()}


def daemon_on(host: Surveyed, options: Sequence[str], settings: Mapping[str, str]) -> list[str]:
    rank = [
        '[ "$OMPI_COMM_WORLD_RANK" != 0 ] || echo $$ >"$GPUMUSTER_FOLDER/first-rank"',
        f"cd {shlex.quote(os.getcwd())} 2>/dev/null || cd",
        shlex.join(["exec", host.program, "run", *options]),
    ]
    own = {
        "GPUMUSTER_NODE": host.node,
        "GPUMUSTER_RANK": "; ".join(rank),
        "LD_LIBRARY_PATH": host.libraries,
    }
    words = map("=".join, (with_slices(settings, host.gpus) | own).items())
    # env would take a path with "=" in it for one more setting.
    return ["env", *words, "sh", "-c", 'exec "$0" "$@"', host.daemon]


def stop_line(folder: str) -> str:
    """For the first host, whose first rank tells all others."""
    return shlex.join(["sh", "-c", 'kill -TERM "$(cat "$0/first-rank")"', folder])


def mpirun_options(
    daemons: Mapping[Surveyed, Sequence[str]],
    ranks: Mapping[Surveyed, int],
    connection: Connection,
    has_prrte: bool,
    scratch: Path,
) -> list[str]:
    """For an mpirun that works in `scratch`."""
    names = {host: f"gpumuster-host{number}" for number, host in enumerate(daemons, 1)}
    (scratch / "hosts").write_text(
        "".join(f"{names[each]} slots={ranks[each]}\n" for each in names)
    )
    # mpirun puts its own paths before the daemon's name, and for some shells brackets around all.
    lines = ['words="$*"', f"words=${{words#*{_DAEMON}}}", 'words=${words%" )"}', "case $1 in"]
    for each, name in names.items():
        start = [*connection.shell_on(each.host), f"exec {shlex.join(daemons[each])}"]
        lines.append(f'{name}) exec {shlex.join(start)}"$words" ;;')
    (scratch / "agent").write_bytes(os.fsencode("\n".join([*lines, "esac\n"])))

    flag, runtime, plm = ("--prtemca", "prte", "ssh") if has_prrte else ("--mca", "orte", "rsh")
    settings = {
        "plm": plm,
        f"plm_{plm}_agent": "sh agent",
        # Only the launching host needs a key.
        f"plm_{plm}_no_tree_spawn": "1",
        # Each ssh stays, and ends when its host falls silent.
        f"{runtime}_leave_session_attached": "1",
        f"plm_{plm}_num_concurrent": str(len(names) + 1),
        f"{runtime}_launch_agent": _DAEMON,
        "prte_if_base_do_not_resolve" if has_prrte else "if_base_do_not_resolve": "1",
    }
    return [
        *(word for name, value in settings.items() for word in (flag, name, value)),
        *("--hostfile", "hosts", "-n", str(sum(ranks.values())), "--map-by", "slot"),
        *("--bind-to", "none", "--wdir", "/", "sh", "-c", 'eval "$GPUMUSTER_RANK"'),
    ]
