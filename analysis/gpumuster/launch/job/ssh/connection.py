"""Runs a command on many hosts at once, and tells a dead host from a wrong set-up."""

from __future__ import annotations

import asyncio
import math
import os
import re
import shlex
import shutil
import signal
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from gpumuster import text
from gpumuster.launch.job.ssh.hosts import Host
from gpumuster.launch.job.status import SetUpError

AT_ONCE = 64
LONGEST_CONNECT = 30
# Open MPI's own way to give ssh options, which the MPI Operator uses.
EXTRA_OPTIONS = "OMPI_MCA_plm_rsh_args"
# A login script may print before the command does.
_START = b"gpumuster answers"
_DOWN = r"timed out|not responding|No route to host|is unreachable|is down|Connection refused"
_REFUSALS = {
    r"Permission denied|Too many authentication failures": (
        "asks for a password, or refuses your key; give it your key with ssh-copy-id, or add the "
        "key to ssh-agent"
    ),
    r"Host key verification failed": (
        "has a host key that is unknown here, or has changed; log in to it once by hand"
    ),
}


@dataclass(frozen=True)
class Failure:
    # What is said of the host, after its name.
    words: str
    # Whether that blames the host, and not the set-up.
    is_dead: bool = False
    is_unknown: bool = False

    @property
    def may_pass(self) -> bool:
        """By itself, on a host that is still starting."""
        return self.is_dead or self.is_unknown


class Connection:
    """A host is dead once it has been silent for `deadline` seconds."""

    def __init__(self, environment: Mapping[str, str], deadline: float) -> None:
        self._environment, self._deadline = dict(environment), deadline
        self.answered: set[Host] = set()
        self._ssh = [
            "ssh",
            *shlex.split(environment.get(EXTRA_OPTIONS, "")),
            *("-T", "-x", "-oBatchMode=yes", "-oLogLevel=ERROR"),
            # A shared connection would keep neither these times nor our order to end.
            "-oControlPath=none",
            f"-oConnectTimeout={math.ceil(min(deadline / 2, LONGEST_CONNECT))}",
            f"-oServerAliveInterval={math.ceil(deadline / 4)}",
            "-oServerAliveCountMax=3",
        ]

    def shell_on(self, host: Host) -> list[str]:
        """What runs the line of shell that follows it."""
        if host.is_this_machine:
            return ["/bin/sh", "-c"]
        if not shutil.which("ssh", path=self._environment.get("PATH")):
            raise SetUpError("cannot find ssh; install OpenSSH's client")
        return [*self._ssh, *["-l", host.user] * bool(host.user), "--", host.name]

    def ask(
        self, commands: Mapping[Host, Sequence[str]], given: bytes = b""
    ) -> dict[Host, str | Failure]:
        """What each host's command prints, with `given` as its input."""

        async def ask_one(host: Host, room: asyncio.Semaphore) -> str | Failure:
            async with room:
                with tempfile.TemporaryFile() as output:
                    patience = 2 * self._deadline + LONGEST_CONNECT
                    failure = await self._run(host, commands[host], given, output, patience)
                    return failure or os.fsdecode(output.read())

        async def ask_all() -> list[str | Failure]:
            room = asyncio.Semaphore(AT_ONCE)
            return await asyncio.gather(*(ask_one(host, room) for host in commands))

        return dict(zip(commands, asyncio.run(ask_all()), strict=True))

    def fetch(self, host: Host, path: str, copy: Path) -> Failure | None:
        """The copy is empty where the host has no such file."""
        command = ["sh", "-c", '[ ! -e "$0" ] || cat "$0"', path]
        with tempfile.TemporaryFile(dir=copy.parent) as output, copy.open("wb") as file:
            if not (failure := asyncio.run(self._run(host, command, b"", output, None))):
                shutil.copyfileobj(output, file)
        return failure

    async def _run(
        self,
        host: Host,
        command: Sequence[str],
        given: bytes,
        output: IO[bytes],
        patience: float | None,
    ) -> Failure | None:
        """Leaves `output` at the start of what the command itself has printed."""
        line = f"echo {_START.decode()}; exec {shlex.join(command)}"
        with tempfile.TemporaryFile() as errors:
            process = await asyncio.create_subprocess_exec(
                *self.shell_on(host),
                line,
                env=self._environment,
                stdin=asyncio.subprocess.PIPE,
                stdout=output,
                stderr=errors,
                # So that Ctrl-C does not cut off the results on their way back.
                start_new_session=True,
            )
            try:
                await asyncio.wait_for(process.communicate(given), patience)
            except asyncio.TimeoutError:
                return Failure(f"does not answer within {patience:g} s", is_dead=True)
            finally:
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                    await process.wait()
            errors.seek(0)
            said = os.fsdecode(errors.read()).strip()
        output.seek(0)
        has_started = any(each.rstrip().endswith(_START) for each in output)
        if process.returncode == 0 and has_started:
            self.answered.add(host)
            return None
        return self._failure(host, process.returncode == 255, said)

    def _failure(self, host: Host, is_of_ssh: bool, said: str) -> Failure:
        # Without the host's name, so that hosts with the same trouble are named together.
        last = text.printable(said.rpartition("\n")[2].rpartition(": ")[2])[:200] or "no answer"
        if not is_of_ssh:
            return Failure(f"cannot run the job's commands ({last}); see to that")
        for pattern, words in _REFUSALS.items():
            if re.search(pattern, said):
                return Failure(words)
        if re.search(_DOWN, said) or host in self.answered:
            return Failure(f"is unreachable by ssh ({last})", is_dead=True)
        if "Could not resolve" in said:
            return Failure(
                "is no name that is known here; correct it, or give the address", is_unknown=True
            )
        return Failure(f"cannot be reached by ssh ({last}); try it by hand")


def complaint_about(failures: Mapping[Host, Failure]) -> str:
    """A line for each kind of trouble."""
    alike: dict[str, list[str]] = {}
    for host, failure in failures.items():
        alike.setdefault(failure.words, []).append(host.name)
    return "\ngpumuster: ".join(
        f"{'each of ' * (len(names) > 1)}{text.host_list(names)} {words}"
        for words, names in alike.items()
    )
