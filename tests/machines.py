"""Machines on the private network, each with its own processes, /tmp and home, and a real sshd.

They share only the programs under test. All runs as one user without root.
"""

import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import gpumuster
from launching import BUILD, ENVIRONMENT, FAULTY, JOB, TOP
from private_network import Network, needs_network

HOME = "/home/gpumuster"
AS_THE_USER = "setpriv --reuid 1000 --regid 1000 --clear-groups --no-new-privs"
needs_ssh = [
    needs_network,
    pytest.mark.skipif(not Path("/usr/sbin/sshd").exists(), reason="needs openssh-server"),
]
is_long = pytest.mark.skipif(
    "GPUMUSTER_WHOLE_DRILL" not in os.environ, reason="set GPUMUSTER_WHOLE_DRILL to run it"
)
FUNCTIONS = f"""
first_of() {{ cat "machines/$1/pid"; }}
as_root() {{ machine=$1; shift; nsenter --all --target "$(first_of "$machine")" "$@"; }}
# on MACHINE LINE: as after a login.
on() {{ as_root "$1" {AS_THE_USER} sh -c ". /run/own/profile; $2"; }}
boot() {{
  cat /proc/sys/kernel/random/uuid >"machines/$1/boot_id"
  rm -f "machines/$1/log"
  ip netns exec "$1" unshare --uts --ipc --pid --kill-child --mount-proc \\
    sh -e "machines/$1/boot" >"machines/$1/log" 2>&1 &
  until_it_says '^Up$\\|^Server listening' "machines/$1/log"
  pgrep -P $! >"machines/$1/pid"
}}
until_it_says() {{ timeout 60 sh -c 'until grep -qs "$0" "$1"; do sleep 0.05; done' "$@"; }}
# Its cables first, so that no connection is closed in good order.
power_off() {{
  for port in mgmt rail0; do ip -n "$1" link set $port down; done
  kill -KILL "$(first_of "$1")"
}}
processes() {{ as_root "$1" ps -eo stat=,comm= | grep -vE '^Z| (sshd|ps)' || true; }}
"""
# For speed, as in the other tests.
QUICK_MPI = {
    name: ENVIRONMENT[name]
    for name in ("OMPI_MCA_mpi_yield_when_idle", "OMPI_MCA_pml", "HWLOC_COMPONENTS")
}


def write(path, text, mode=0o644):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    Path(path).chmod(mode)


def findings_in(path):
    findings = gpumuster.verdict(gpumuster.load(path)).findings
    return [(found.verdict, found.node, found.component, found.cause) for found in findings]


def signal_job(name):
    """That of `Hosts.interrupted`, as a terminal does."""
    return f"on n1 'kill -{name} -$(cat pid)'"


def make_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ecdsa", "-N", "", "-f", path], check=True)
    return Path(path).read_text(), Path(f"{path}.pub").read_text()


def install(folder, whole=False, **fake):
    """The checkout's programs, on one stand-in GPU. Unless `whole`, the slow report is left out."""
    settings = shlex.join(map("=".join, ({"FAKE_GPUS": "1"} | fake).items()))
    script = f'#!/bin/sh\nexec env {settings} {shlex.quote(str(FAULTY))} "$@"\n'
    write(folder / "gpumuster", script, 0o755)
    (folder / "gpumuster-job").symlink_to(JOB)
    skip = "" if whole else '[ "$1" = verdict ] || exit 0\n'
    script = f'#!/bin/sh\n{skip}exec {shlex.quote(sys.executable)} -m gpumuster "$@"\n'
    write(folder / "gpumuster-analyze", script, 0o755)


class Machine:
    """Its files are under `root`, where `mounts` names those that cover the real ones."""

    def __init__(self, name, hostname=None):
        self.name, self.hostname = name, hostname or name
        self.root = Path("machines", name).resolve()
        self.home = self.root / HOME[1:]
        self.home.mkdir(parents=True)
        for folder in ("tmp", "root"):
            (self.root / folder).mkdir()
        self.environment = {"HOME": HOME, "PATH": "/usr/bin:/bin"}
        self.environment["PYTHONPATH"] = os.environ.get("PYTHONPATH", "")
        self.shared = [TOP, BUILD, Path(sys.prefix).resolve(), Path(sys.base_prefix)]
        self.mounts = {}
        # Root's commands in it, and then the user's first process.
        self.first, self.command = [], ["sh", "-c", "echo Up; exec sleep infinity"]
        self.cover(
            "/etc/passwd", f"root:x:0:0::/root:/bin/sh\ngpumuster:x:1000:1000::{HOME}:/bin/sh\n"
        )
        self.cover("/proc/sys/kernel/random/boot_id", "")

    def cover(self, path, text):
        self.mounts[path] = self.root / Path(path).name
        write(self.mounts[path], text)

    def prepare(self):
        (self.root / "tmp").chmod(0o1777)
        subprocess.run(["chown", "-hR", "1000:1000", self.home], check=True)
        settings = shlex.join(map("=".join, self.environment.items()))
        write(self.root / "profile", f"export {settings}\ncd\n")
        steps = [["hostname", self.hostname], ["mount", "-t", "tmpfs", "shm", "/dev/shm"]]
        steps += [["mount", "-t", "tmpfs", "run", "/run"], ["mkdir", "/run/own"]]
        steps += [["cp", self.root / "profile", "/run/own"]]
        steps += [["mount", "--bind", source, path] for path, source in self.mounts.items()]
        for path in self.shared:
            if path.parts[1] in ("tmp", "root", "home"):
                inside = self.root / path.relative_to("/")
                steps += [["mkdir", "-p", inside], ["mount", "--bind", "-r", path, inside]]
        steps += [["cd", self.root], *self.first]
        steps += [["mount", "-c", "--rbind", top, f"/{top}"] for top in ("home", "root", "tmp")]
        lines = [shlex.join(map(str, step)) for step in steps]
        start = f"env -i {settings} {shlex.join(self.command)}"
        write(self.root / "boot", "\n".join([*lines, "cd /", f"exec {AS_THE_USER} {start}\n"]))


class Hosts:
    """n1 to n4, as they are when just rented. `fake` is what the stand-in GPUs are told."""

    def __init__(self, network=None, installed=True, whole=False, **fake):
        self.network = network or Network(leaves=2, per_leaf=2)
        self.machines = {name: Machine(name) for name in self.network.nodes}
        Path("keys").mkdir()
        (key, public), (host_key, host_public) = make_key("keys/user"), make_key("keys/host")
        for machine in self.machines.values():
            ssh = machine.home / ".ssh"
            write(ssh / "host_key", host_key, 0o600)
            write(ssh / "authorized_keys", public)
            if installed:
                install(machine.home / "gpumuster/bin", whole, **fake)
            machine.environment |= QUICK_MPI if installed else {"PYTHONPATH": ""}
            options = [f"HostKey={HOME}/.ssh/host_key", "PidFile=none", "Port=2222"]
            options += ["Subsystem=sftp internal-sftp"]
            machine.command = ["/usr/sbin/sshd", "-De", "-f/dev/null", *(f"-o{o}" for o in options)]
            machine.cover("/etc/ssh/ssh_config", "Port 2222\n")
        self.home = self.machines["n1"].home
        write(self.home / ".ssh/id_ecdsa", key, 0o600)
        write(self.home / ".ssh/known_hosts", f"* {host_public}")

    def shell(self, script):
        return shell_among(self.network, self.machines.values(), script)

    def run(self, line, before=""):
        """On n1."""
        return self.shell(f"{before}\non n1 {shlex.quote(line)}")

    def interrupted(self, line, at, event):
        """Runs that line on n1, and `event` once its log says `at`. The log is then on stderr, and
        stdout lists what still runs."""
        # A child of the login's shell, since nsenter would stop along with its own child.
        job = shlex.join(["sh", "-c", f"echo $$ >pid; exec env --default-signal setsid {line}"])
        return self.shell(
            f"on n1 {shlex.quote(f'{job}; exit $?')} >log 2>&1 &\n"
            f"job=$!; until_it_says {shlex.quote(at)} log; {event}\n"
            "status=0; wait $job || status=$?; cat log >&2\n"
            f"for each in {' '.join(self.machines)}; do\n"
            "  ! [ -e /proc/$(first_of $each) ] || processes $each\n"
            "done\n"
            "exit $status"
        )

    def leftovers(self):
        return [
            path for each in self.machines.values() for path in each.root.glob("tmp/gpumuster-*")
        ]


def shell_among(network, machines, script, before=""):
    """Runs it beside those machines, with `FUNCTIONS` and none of the tests' own variables."""
    for machine in machines:
        machine.prepare()
    write(
        "script",
        "\n".join([FUNCTIONS, before, *(f"boot {each.name}" for each in machines), script]),
    )
    return network.shell("exec env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin sh -e script")
