"""A row of the drill: what is wrong, in the terms of tests/fakes, and what must come out."""

from dataclasses import dataclass, field

from private_network import Network


@dataclass(frozen=True)
class Scenario:
    name: str
    faults: str = ""
    # The verdict, component, cause and action of the one finding or note. None for silence.
    expected: tuple[str, str, str, str] | None = None
    arguments: tuple = ()
    # Settings for the ranks of n2 alone.
    on_n2: str = ""
    env: dict = field(default_factory=dict)
    only: str = "sum,memory,compute,transfer"
    # On each of the three nodes.
    gpus: int = 2
    # With one of these, `link` runs over real packets, and nothing else runs.
    network: Network | None = None
    # A second finding, before or after `expected`.
    also: tuple[str, str, str, str] | None = None
    # Whether it runs only with GPUMUSTER_WHOLE_DRILL set.
    is_long: bool = False
    # The lines of n2's kernel log, and the GiB in each NUMA node of n2's host.
    log: tuple = ()
    memory: tuple = (1007, 1008)
    # The arguments of `write_port` for each port of n1 and n3, and of n2 if it has others.
    ports: tuple = ()
    n2_ports: tuple | None = None
    # The nodes that fail, if not those that the component suggests.
    drains: tuple | None = None
    # The text of a site file.
    site: str = ""


def on_network(name, network, expected=None, **more):
    return Scenario(name, "", expected, network=network, **more)


GPU = "GPU-n2-1"
SOAK = ("--soak", 3)
SLOW_UPLINK = ("fail", "leaf2", "slow-uplink", "check-switch")
SLOW_PORT = ("fail", "rail0", "slow-port", "check-port")


def xid(number, text="Ch 00000008", gpu=1):
    return f"4,900,5000000,-;NVRM: Xid (PCI:0000:0{gpu}:00): {number}, pid=7, name=python, {text}"


def sxid(gravity):
    return (
        f"[ 9.1] nvidia-nvswitch0: SXid (PCI:0000:c1:00.0): 20034, {gravity}, Link 30 LTSSM Fault"
    )


def between_gpus(name, faults, expected=None, only="pairs,nccl", gpus=2, **more):
    arguments = ("--suite", "quick", "--elements", "2^26")
    return Scenario(name, faults, expected, arguments, only=only, gpus=gpus, **more)
