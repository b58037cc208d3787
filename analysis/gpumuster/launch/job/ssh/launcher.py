"""A job over ssh: checks the hosts, brings the results back, and goes on without a dead host."""

from __future__ import annotations

import os
import secrets
import shutil
import signal
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from pathlib import Path

import h5py

from gpumuster import text
from gpumuster.file.errors import InputError
from gpumuster.file.output import replacing
from gpumuster.launch.job import kubernetes, log
from gpumuster.launch.job.launcher import Launch, Launcher, is_on_gpus, without_option
from gpumuster.launch.job.local import RANKS_ON_THE_CPU, mpirun_of, outside_slurm
from gpumuster.launch.job.results_file import ResultsFile
from gpumuster.launch.job.run import Run, handle_stop_signals
from gpumuster.launch.job.ssh import daemons
from gpumuster.launch.job.ssh.connection import Connection, Failure, complaint_about
from gpumuster.launch.job.ssh.hosts import Host
from gpumuster.launch.job.ssh.options import deadline_in, topology_in
from gpumuster.launch.job.ssh.pods import survey_pods
from gpumuster.launch.job.ssh.survey import Survey, Surveyed, check_together
from gpumuster.launch.job.status import SetUpError

CURE = (
    "The hosts must reach this one and each other by TCP on any port, so run gpumuster-job on one "
    "of them, and open the firewall between them"
)
REBOOTED = Failure("has rebooted", is_dead=True)


def _is_complete(path: Path) -> bool:
    with h5py.File(path, "r", locking=False) as file:
        return bool(file.attrs.get("complete", 0))


@contextmanager
def ssh_launcher(hosts: list[Host]) -> Iterator[Launcher]:
    """Leaves nothing of the job on its hosts, however it ends."""
    with ExitStack() as endings:

        def launch(
            command: list[str], inherited: dict[str, str], file: ResultsFile, scratch: Path
        ) -> Launch:
            job = _Job(hosts, command, inherited, file, scratch)
            endings.callback(job.end)
            handle_stop_signals(signal.default_int_handler)
            return job.start()

        yield launch


class _Job:
    def __init__(
        self,
        hosts: list[Host],
        command: list[str],
        inherited: dict[str, str],
        file: ResultsFile,
        scratch: Path,
    ) -> None:
        self._hosts, self._command, self._file, self._scratch = hosts, command, file, scratch
        self._deadline = deadline_in(command)
        self._connection = Connection(inherited, self._deadline)
        self._environment = daemons.without_other_launches(outside_slurm(inherited))
        mpirun = mpirun_of(self._environment)
        self._mpirun = os.path.abspath(shutil.which(mpirun) or mpirun)
        self._survey = Survey(command, self._mpirun, self._environment)
        # On every host. The variable also marks the job's processes there.
        self._folder = f"/tmp/gpumuster-{secrets.token_hex(8)}"
        self._settings = daemons.settings_for_ranks(self._environment)
        self._settings |= {"GPUMUSTER_FOLDER": self._folder}
        self._topology = topology_in(command)
        self._living: list[Surveyed] = []
        # By node: how many GPUs it has, and why it counts as dead.
        self._gpus: dict[str, int] = {}
        self._lost: dict[str, str] = {}
        self._to_clean: set[Host] = set()
        self._tries = count(1)

    def start(self) -> Launch:
        self._file.check_usable(may_replace="--force" in self._command)
        self._check_hosts()
        if self._topology is None and kubernetes.is_launcher(self._environment):
            nodes = [each.node for each in self._living]
            self._topology = kubernetes.topology_of(nodes, self._environment)
        return self._launch()

    def end(self) -> None:
        self._stop_on(list(self._to_clean), "remove")

    def _check_hosts(self) -> None:
        self._to_clean = set(self._hosts)
        survey = partial(self._survey.of, connection=self._connection, settings=self._settings)
        if kubernetes.is_launcher(self._environment):
            found = survey_pods(self._hosts, survey, self._deadline)
        else:
            found = survey(self._hosts)
        failures = {host: each for host, each in found.items() if isinstance(each, Failure)}
        self._to_clean = set(self._connection.answered)
        self._living = [each for each in found.values() if isinstance(each, Surveyed)]
        if not all(each.is_dead for each in failures.values()):
            raise SetUpError(complaint_about(failures))
        if doubt := self._doubt_about(failures):
            raise SetUpError(doubt)
        check_together(self._living)
        self._gpus = {each.node: len(each.gpus) for each in self._living}
        for host, failure in failures.items():
            self._lose(host.name, f"it {failure.words}")

    def _doubt_about(self, dead: Mapping[Host, Failure]) -> str:
        """What to say where the fault may as well be the launching host's."""
        is_alone = all(each.host.is_this_machine for each in self._living)
        if self._living and not (is_alone and len(dead) > 1):
            return ""
        return (
            f"{complaint_about(dead)}. Since ssh reaches no host at all, check this host's own "
            "network, and the port in ~/.ssh/config"
        )

    def _lose(self, node: str, why: str) -> None:
        self._lost[node] = why.replace(";", ",")
        log.say(f"{node} is left out, which is a finding: {why}.")

    def _ranks(self) -> dict[Surveyed, int]:
        if not is_on_gpus(self._command):
            return dict.fromkeys(self._living, 1 if len(self._living) > 1 else RANKS_ON_THE_CPU)
        # Where the driver fails or hangs, one rank is enough to say so.
        return {each: max(len(each.gpus), 1) for each in self._living}

    def _launch(self) -> Launch:
        results = f"{self._folder}/try{next(self._tries)}.h5"
        options = without_option(without_option(self._command[2:], "--topology"), "--output", "-o")
        options += ["-o", results, *self._send_topology()]
        # None for the living: a stated number would excuse a host with fewer GPUs than its like.
        nodes = {node: self._gpus.get(node, 0) for node in self._lost}
        nodes |= {each.node: 0 for each in self._living}
        settings = self._settings | {
            "TMPDIR": self._folder,
            "GPUMUSTER_ALLOCATION": " ".join(f"{node}={gpus}" for node, gpus in nodes.items()),
            "GPUMUSTER_LOST": "; ".join(map(" ".join, self._lost.items())),
        }
        is_chosen = any(name.startswith("OMPI_MCA_btl_tcp_if_") for name in self._environment)
        interfaces = {} if is_chosen else daemons.interfaces_for_mpi(self._living)
        commands = {}
        for each in self._living:
            own = {"OMPI_MCA_btl_tcp_if_include": interfaces[each]} if interfaces else {}
            commands[each] = daemons.daemon_on(each, options, settings | own)
        ranks, names = self._ranks(), [each.node for each in self._living]
        log.say(
            f"{text.plural(sum(ranks.values()), 'rank')} on {text.host_list(names)}, by ssh, for "
            f"{text.plural(sum(self._gpus[name] for name in names), 'GPU')}."
        )
        words = daemons.mpirun_options(
            commands, ranks, self._connection, self._survey.has_prrte, self._scratch
        )
        return Launch(
            [self._mpirun, *words],
            self._environment,
            len(names),
            CURE,
            is_batch_job=False,
            folder=self._scratch,
            stop_command=[
                *self._connection.shell_on(self._living[0].host),
                daemons.stop_line(self._folder),
            ],
            follow_up=lambda run: self._follow_up(run, results),
        )

    def _send_topology(self) -> list[str]:
        if self._topology is None:
            return []
        first, path = self._living[0].host, f"{self._folder}/topology"
        answer = self._connection.ask({first: ["sh", "-c", 'cat >"$0"', path]}, self._topology)
        if isinstance(failure := answer[first], Failure):
            raise SetUpError(complaint_about({first: failure}))
        return ["--topology", path]

    def _follow_up(self, run: Run, results: str) -> Launch | None:
        dead = {} if run.status == 0 else self._find_the_dead()
        # The last rank writes the file only in place of the first.
        writers = list(dict.fromkeys([self._living[-1].host, self._living[0].host]))
        try:
            copy = self._fetch(results, writers, dead)
            nodes = {each.host: each.node for each in self._living}
            self._living = [each for each in self._living if each.host not in dead]
            self._to_clean -= {host for host, each in dead.items() if each is not REBOOTED}
            goes_on = bool(dead) and not run.stopped and not (copy and _is_complete(copy))
            if goes_on and (doubt := self._doubt_about(dead)):
                log.complain(doubt)
                goes_on = False
            if copy:
                kept = self._file.name_for_a_try(1) if goes_on else self._file.path
                with replacing(kept) as temporary:
                    shutil.copyfile(copy, temporary)
                if goes_on:
                    log.say(f"What was measured until a host died is in {kept}")
        except (OSError, InputError, SetUpError) as error:
            self._to_clean -= set(writers)
            log.complain(f"{error}. The results stay in {writers[-1].name}:{results}")
            return None
        if not goes_on:
            return None
        for host, failure in dead.items():
            self._lose(nodes[host], f"it died during the run, and {failure.words}")
        return self._launch()

    def _find_the_dead(self) -> dict[Host, Failure]:
        boots = self._stop_on([each.host for each in self._living])
        dead: dict[Host, Failure] = {}
        for each in self._living:
            if isinstance(boot := boots[each.host], Failure):
                dead |= {each.host: boot} if boot.is_dead else {}
            elif boot.strip() != each.boot:
                dead[each.host] = REBOOTED
        return dead

    def _stop_on(self, hosts: list[Host], *more: str) -> dict[Host, str | Failure]:
        script = Path(__file__).with_name("stop.sh").read_bytes()
        command = ["sh", "-s", "--", self._folder, *more]
        return self._connection.ask(dict.fromkeys(hosts, command), script)

    def _fetch(self, results: str, writers: list[Host], dead: dict[Host, Failure]) -> Path | None:
        """Adds to `dead` a host that has died only now."""
        copy = self._scratch / "results.h5"
        for host in (host for host in writers if host not in dead):
            failure = self._connection.fetch(host, results, copy)
            if failure and not failure.is_dead:
                raise SetUpError(complaint_about({host: failure}))
            if failure:
                dead[host] = failure
            elif copy.stat().st_size:
                return copy
        return None
