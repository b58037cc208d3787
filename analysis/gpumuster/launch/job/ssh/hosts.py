"""The hosts that --hosts or --hostfile names."""

from __future__ import annotations

import re
import socket
from dataclasses import dataclass

from gpumuster.launch.job.launcher import value_of
from gpumuster.launch.job.status import SetUpError
from gpumuster.machine.host_lists import names_in, size_of

MOST_HOSTS = 4096
LONGEST_HOSTFILE = 1 << 20
_ITEM = re.compile(r"(?:(\w[\w.-]*)@)?(\w(?:[\w.-]|\[[\d,-]+\])*)", re.ASCII)
# As Open MPI and MPICH write them. Each GPU gets a rank whatever they say.
_SLOTS = re.compile(r"\s(?:max[_-])?slots\s*=\s*\d+|(?<=[\w\]]):\d+(?=[\s,]|$)")


@dataclass(frozen=True)
class Host:
    name: str
    # Empty for the one that ssh would choose.
    user: str = ""

    @property
    def is_this_machine(self) -> bool:
        own = socket.gethostname()
        return not self.user and self.name in ("localhost", own, own.partition(".")[0])


def hosts_in(arguments: list[str]) -> list[Host]:
    """In their order, and each once. None without either option."""
    listed, path = value_of(arguments, "--hosts"), value_of(arguments, "--hostfile")
    if listed is not None and path is not None:
        raise SetUpError("give --hosts or --hostfile, not both")
    if path is not None:
        return _hosts_of(re.sub(r"#.*", "", _read(path)), path)
    return [] if listed is None else _hosts_of(listed, "--hosts")


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            content = file.read(LONGEST_HOSTFILE + 1)
    except OSError as error:
        raise SetUpError(
            f"cannot read {path}: {error.strerror}; give --hostfile a file with a host on each line"
        ) from error
    if len(content) > LONGEST_HOSTFILE:
        raise SetUpError(f"{path} is too long for a list of hosts; give --hostfile another file")
    return content


def _hosts_of(listed: str, source: str) -> list[Host]:
    hosts: dict[str, Host] = {}
    for item in re.findall(r"(?:\[[\d\s,-]*\]|[^\s,])+", _SLOTS.sub("", listed)):
        if not (match := _ITEM.fullmatch(re.sub(r"\s", "", item))):
            raise SetUpError(
                f"{source} has {item[:80]!r}, which is no host; write such as n1, n[1-4,7] or "
                "ubuntu@10.0.0.5, and leave ports and IPv6 addresses to ~/.ssh/config"
            )
        if len(hosts) + size_of(match[2]) > MOST_HOSTS:
            raise SetUpError(f"{source} names over {MOST_HOSTS:,} hosts; test them in parts")
        for name in names_in(match[2]):
            hosts.setdefault(name, Host(name, match[1] or ""))
    if not hosts:
        raise SetUpError(f"{source} names no host; write such as n[1-4]")
    return list(hosts.values())
