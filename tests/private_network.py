"""A switched network with real packets, in namespaces that nothing outside can reach.

Nodes n1, n2 ... hang on leaf1, leaf2 ... under one spine. Each rail is a tree of its own, made of
bridges and of cables with a rate limit. A node also has `mgmt`, through which it is launched.
"""

import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

import pytest

from launching import BUILD, listing, run

PRIVATELY = ["unshare", "--net", "--mount", "--uts", "--pid", "--kill-child", "--mount-proc"]
PCIE = {"current_link_speed": "32.0 GT/s PCIe", "current_link_width": 16}
BURSTS = """while :; do
    timeout "0.$(shuf -n1 -i1-9)" yes || sleep "0.$(shuf -n1 -i1-6)"
done >/dev/null 2>&1 &"""


def _is_possible():
    return (
        os.geteuid() == 0
        and all(map(shutil.which, ["ip", "tc", "unshare"]))
        and subprocess.run([*PRIVATELY, "tc", "qdisc", "add", "dev", "lo", "root", "tbf",
                            "rate", "1mbit", "burst", "9k", "limit", "9k"],
                           capture_output=True).returncode == 0
    )  # fmt: skip


needs_network = pytest.mark.skipif(
    not (_is_possible() and "ucx_version" in listing()),
    reason="needs root, iproute2, network namespaces and a build with UCX",
)

needs_libfabric = pytest.mark.skipif(
    "libfabric_version" not in listing(), reason="needs a build with libfabric"
)


@dataclass(frozen=True)
class Network:
    leaves: int = 3
    per_leaf: int = 3
    rails: int = 1
    # Mbit/s of a port. An uplink has that of all its leaf's ports, over `oversubscribed`.
    rate: float = 100
    oversubscribed: float = 1
    # The share of its rate that is left to a cable, such as "n2/0" or "leaf2/*". 0 cuts it.
    slow: dict = field(default_factory=dict)
    topology: bool = True
    mpi_over: str = "mgmt"
    # Whether sysfs shows rail R as the InfiniBand adapter mlx5_R. UCX can open those only with
    # `verbs`, which carries their traffic by TCP.
    infiniband: bool = False
    verbs: bool = True
    # "efa" or "cxi": sysfs shows rail R as the adapter rdmapRs0 or cxiR. On the nodes that match
    # `with_provider`, libfabric has a provider for those, which carries their traffic by TCP.
    provider: str = ""
    with_provider: str = "*"
    # Files under the adapters' folder in /sys/class, such as "n2/mlx5_0/ports/1/rate". A node
    # may be "*", and a Path makes a link.
    sysfs: dict = field(default_factory=dict)
    # Whether other programs take every core, in bursts.
    busy: bool = False
    # More shell commands, run once the network stands.
    then: str = ""

    @property
    def nodes(self):
        return [f"n{number + 1}" for number in range(self.leaves * self.per_leaf)]

    def leaf_of(self, node):
        return f"leaf{self.nodes.index(node) // self.per_leaf + 1}"

    def shell(self, script, env=None):
        """Runs it on the login node, where `./on NODE COMMAND` stands in for ssh."""
        folder = Path("network").resolve()
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        hosts = [f"10.200.0.{node[1:]} {node}\n" for node in self.nodes]
        (folder / "hosts").write_text(
            "".join(["127.0.0.1 localhost\n10.200.0.250 login\n", *hosts])
        )
        for node in self.nodes:
            (folder / node).write_text(self._entry_to(node, folder))
        Path("on").write_text(
            "#!/bin/sh\nnode=$1\nshift\n"
            f'exec ip netns exec "$node" unshare --uts sh -e "{folder}/$node" "$*"\n'
        )
        Path("on").chmod(0o755)
        setup = [
            "mount -t tmpfs run /run",
            "mount -t tmpfs shm /dev/shm",
            f"mount --bind {folder}/hosts /etc/hosts",
            "hostname login",
            *self._cabling(),
            *[BURSTS] * (len(os.sched_getaffinity(0)) + 1) * self.busy,
        ]
        # These ranks time packets, so they poll as the real program does.
        env = {"FAKE_SLEEPING_YIELD": "0", **(env or {})}
        return run(*PRIVATELY, "sh", "-ec", "\n".join([*setup, self.then, script]), env=env)

    def mpirun(self, *command, ranks=1, env=None):
        launcher = ["mpirun", "--bind-to", "none", "--host"]
        launcher.append(",".join(f"{node}:{ranks}" for node in self.nodes))
        settings = {
            "plm_rsh_agent": Path("on").resolve(),
            "plm_rsh_no_tree_spawn": 1,
            "oob_tcp_if_include": "10.200.0.0/24",
            "btl": "self,vader,tcp",
            "btl_tcp_if_include": self.mpi_over,
            # Daemons that share a machine would clash over where to map its topology.
            "rtc": "^hwloc",
        }
        for name, value in settings.items():
            launcher += ["--mca", name, value]
        if self.infiniband and self.verbs:
            adapters = " ".join(f"mlx5_{rail}" for rail in range(self.rails))
            preload = f"LD_PRELOAD={BUILD / 'libfake-verbs.so'}"
            command = ("env", preload, f"FAKE_ADAPTERS={adapters}", *command)
        if self.provider:
            command = ("env", f"LD_PRELOAD={BUILD / 'libfake-providers.so'}", *command)
        return self.shell(shlex.join(map(str, [*launcher, *command])), env)

    def _cabling(self):
        hub = ["link set lo up", "link add office up type bridge"]
        hub.append("address add 10.200.0.250/24 dev office")
        limits = []
        on_node = {node: ["link set lo up"] for node in self.nodes}
        limits_on_node = {node: [] for node in self.nodes}

        def limit(device, cable, rate):
            share = next((s for name, s in self.slow.items() if fnmatch(cable, name)), 1)
            if share == 0:
                return f"qdisc add dev {device} root pfifo limit 0"
            return f"qdisc add dev {device} root tbf rate {rate * share}mbit burst 80k limit 16m"

        def plug(node, port, switch, subnet):
            hub.append(f"link add {node}-{port} up mtu 9000 master {switch} type veth "
                       f"peer name {port} mtu 9000 netns {node}")  # fmt: skip
            on_node[node].append(f"address add 10.{subnet}.0.{node[1:]}/24 dev {port}")
            on_node[node].append(f"link set {port} up")

        for node in self.nodes:
            hub.append(f"netns add {node}")
            plug(node, "mgmt", "office", 200)
        for rail in range(self.rails):
            hub.append(f"link add spine-{rail} up mtu 9000 type bridge")
            for leaf in dict.fromkeys(map(self.leaf_of, self.nodes)):
                switch = f"{leaf}-{rail}"
                hub += [
                    f"link add {switch} up mtu 9000 type bridge",
                    f"link add {switch}-up up mtu 9000 master {switch} type veth "
                    f"peer name {switch}-down mtu 9000",
                    f"link set {switch}-down up master spine-{rail}",
                ]
                rate = self.rate * self.per_leaf / self.oversubscribed
                limits += [
                    limit(f"{switch}-{way}", f"{leaf}/{rail}", rate) for way in ("up", "down")
                ]
            for node in self.nodes:
                plug(node, f"rail{rail}", f"{self.leaf_of(node)}-{rail}", rail)
                limits.append(limit(f"{node}-rail{rail}", f"{node}/{rail}", self.rate))
                limits_on_node[node].append(limit(f"rail{rail}", f"{node}/{rail}", self.rate))

        batches = {"ip": hub, "tc": limits}
        for node in self.nodes:
            batches |= {f"ip -n {node}": on_node[node], f"tc -n {node}": limits_on_node[node]}
        return [
            "\n".join([f"{tool} -batch - <<END", *lines, "END"]) for tool, lines in batches.items()
        ]

    def _entry_to(self, node, folder):
        lines = [
            f"hostname {node}",
            "mount -t tmpfs shm /dev/shm",
            f"export SLURMD_NODENAME={node}",
        ]
        if self.topology:
            lines.append(f"export SLURM_TOPOLOGY_ADDR=spine.{self.leaf_of(node)}.{node}")
            lines.append("export SLURM_TOPOLOGY_ADDR_PATTERN=switch.switch.node")
        if self.provider and fnmatch(node, self.with_provider):
            domain = {"efa": "rdmap{}s0-rdm", "cxi": "cxi{}"}[self.provider]
            lines.append(f"export FAKE_DOMAINS='{' '.join(map(domain.format, range(self.rails)))}'")
        if self.infiniband or self.provider:
            classes = folder / f"{node}-class"
            self._write_adapters(
                node, classes / ("cxi" if self.provider == "cxi" else "infiniband")
            )
            lines += [f"cp -an /sys/class/net {classes}", f"mount --bind {classes} /sys/class"]
        return "\n".join([*lines, 'eval "$1"\n'])

    def _write_adapters(self, node, folder):
        files = {}
        for rail in range(self.rails):
            files |= ADAPTERS_ON_A_RAIL[self.provider](rail, self.rate)
        for path, text in self.sysfs.items():
            nodes, _, name = path.partition("/")
            if fnmatch(node, nodes):
                files[name] = text
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(text, Path):
                (folder / name).symlink_to(text)
            else:
                (folder / name).write_text(f"{text}\n")


def adapter(name, gbit, board="MT_0000000838", state="4: ACTIVE", vpd=""):
    """Its files in sysfs."""
    return {
        f"{name}/hca_type": "MT4129",
        f"{name}/board_id": board,
        f"{name}/device/vpd": vpd,
        **{f"{name}/device/{file}": text for file, text in PCIE.items()},
        f"{name}/ports/1/link_layer": "InfiniBand",
        f"{name}/ports/1/state": state,
        f"{name}/ports/1/rate": f"{gbit} Gb/sec (4X NDR)",
    }


def traffic(rail, counter):
    """A counter that grows with the real traffic."""
    return Path(f"/sys/class/net/rail{rail}/statistics/{counter}")


def _connectx(rail, mbit):
    name = f"mlx5_{rail}"
    return adapter(name, mbit / 1000) | {
        f"{name}/ports/1/counters/port_xmit_data": traffic(rail, "tx_bytes"),
        f"{name}/ports/1/counters/port_rcv_data": traffic(rail, "rx_bytes"),
        f"{name}/device/net/rail{rail}/dev_port": 0,
    }


def _efa(rail, mbit):
    files = {
        "node_guid": "0000:0000:0000:0000",
        "device/driver": Path("/sys/bus/pci/drivers/efa"),
        "device/vendor": "0x1d0f",
        "device/device": "0xefa1",
        "ports/1/link_layer": "Unknown",
        "ports/1/state": "4: ACTIVE",
        "ports/1/rate": f"{mbit / 1000} Gb/sec (4X EDR)",
        "ports/1/hw_counters/tx_bytes": traffic(rail, "tx_bytes"),
        "ports/1/hw_counters/rx_bytes": traffic(rail, "rx_bytes"),
        "ports/1/hw_counters/rx_drops": 0,
    }
    return {f"rdmap{rail}s0/{name}": text for name, text in files.items()}


def _cassini(rail, mbit):
    files = {
        "vendor": "0x17db",
        "device": "0x0501",
        "properties/link": 1,
        "properties/speed": mbit,
        "telemetry/hni_sts_tx_ok_octets": traffic(rail, "tx_bytes"),
        "telemetry/hni_sts_rx_ok_octets": traffic(rail, "rx_bytes"),
        "telemetry/hni_pcs_uncorrected_cw": "0@1700000000.000000001",
    }
    return {f"cxi{rail}/device/{name}": text for name, text in files.items()}


ADAPTERS_ON_A_RAIL = {"": _connectx, "efa": _efa, "cxi": _cassini}
