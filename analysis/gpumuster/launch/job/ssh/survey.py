"""Checks every host before the job, and finds its GPUs."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from gpumuster import text
from gpumuster.launch.job.programs import answer_of
from gpumuster.launch.job.ssh.connection import Connection, Failure
from gpumuster.launch.job.ssh.hosts import Host
from gpumuster.launch.job.status import SetUpError


@dataclass(frozen=True)
class Surveyed:
    host: Host
    # What findings call it.
    node: str
    boot: str
    program: str
    # Open MPI's.
    daemon: str
    libraries: str
    # The addresses of the launching host and its own, in ssh's connection. Empty on this machine.
    addresses: tuple[str, ...]
    # Whether Open MPI's files choose the interfaces for TCP.
    has_chosen_interfaces: bool
    gpus: tuple[str, ...]
    # Why it lists no GPUs, if it has refused to.
    refusal: str


class Survey:
    """Holds each host against the programs of the launching host."""

    def __init__(self, command: list[str], mpirun: str, environment: dict[str, str]) -> None:
        self._version = answer_of([command[0], "--version"], environment).strip()
        self.mpi = answer_of([mpirun, "--version"], environment).partition("\n")[0]
        if not (release := re.search(r"\((?:Open MPI|OpenRTE)\) (\d+)", self.mpi)):
            raise SetUpError(f"{mpirun} is not Open MPI's; put that first on the PATH")
        self.has_prrte = int(release[1]) >= 5
        home = os.path.expanduser("~")
        self._arguments = [environment.get("LD_LIBRARY_PATH", "")]
        for path in (command[0], mpirun):
            self._arguments += [path, path.removeprefix(f"{home}/")]
        self._arguments += command[2:]

    def of(
        self, hosts: Sequence[Host], connection: Connection, settings: Mapping[str, str]
    ) -> dict[Host, Surveyed | Failure]:
        shell = ["env", *map("=".join, settings.items()), "sh", "-s", "--"]
        answers = connection.ask(
            {host: [*shell, host.name, *self._arguments] for host in hosts},
            Path(__file__).with_suffix(".sh").read_bytes(),
        )
        return {
            host: answer if isinstance(answer, Failure) else self._read(host, answer)
            for host, answer in answers.items()
        }

    def _read(self, host: Host, answer: str) -> Surveyed | Failure:
        lines = [line.partition(" ")[::2] for line in answer.split("\n")]
        facts = dict(lines)
        daemon = facts.get("prted" if self.has_prrte else "orted", "")
        if lack := self._lack_of(facts, daemon):
            return Failure(text.printable(lack))
        listed = [value for key, value in lines if key == "listed"]
        return Surveyed(
            host,
            facts["node"],
            facts["boot"],
            facts["program"],
            daemon,
            facts["libraries"],
            () if host.is_this_machine else tuple(facts["connection"].split()[::2]),
            "interfaces" in facts,
            tuple(each for each in listed if each.startswith(("GPU-", "MIG-"))),
            " ".join(listed[:-1]).removeprefix("gpumuster: ") * (listed[-1:] == ["refused"]),
        )

    def _lack_of(self, facts: Mapping[str, str], daemon: str) -> str:
        place = "at the same path, at the same place in the home folder, or on the PATH"
        if "program" not in facts:
            return f"has no gpumuster; install it {place}"
        if facts["version"] != self._version:
            return (
                f"has another version: it answers '{facts['version']}', and this host "
                f"'{self._version}'; install the same on all"
            )
        if facts.get("mpi") != self.mpi or not daemon:
            has = f"'{facts['mpi']}'" if daemon else "no Open MPI"
            return f"has {has}, and this host '{self.mpi}'; install the same {place}"
        if "folder" not in facts:
            return "lets no folder be made in /tmp; make room there"
        if not re.fullmatch(r"\w[\w.-]*", facts["node"], re.ASCII):
            return f"has GPUMUSTER_NODE={facts['node']}, which is no host name; correct it"
        return ""


def check_together(hosts: Sequence[Surveyed]) -> None:
    """One host without a GPU is left to its rank, for which that is a finding."""
    if all(each.refusal for each in hosts):
        raise SetUpError(text.printable(f"on {hosts[0].host.name}: {hosts[0].refusal}"))
    owners: dict[str, Surveyed] = {}
    for each in hosts:
        for mark in (each.node, *each.gpus):
            if (first := owners.setdefault(mark, each)) is not each:
                raise SetUpError(
                    f"{first.host.name} and {each.host.name} are one machine, with {mark}; "
                    "name it once"
                )
