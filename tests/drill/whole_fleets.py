"""Faults that most nodes share, or that no timing shows, with the healthy cases like them."""

import networks
from scenario import GPU, Scenario, between_gpus, on_network, xid
from silent_faults import logged, read

from private_network import Network

CARDS = {"FAKE_MODEL": "NVIDIA H100 PCIe"}
BRIDGED_N1 = "*/nvml/fabric=0,GPU-n1-*/nvml/nvlinks-up=12"
TWO_PORTS = (("mlx5_0",), ("mlx5_1",))
NO_PEER_ACCESS = ("no-peer-access", "enable-peer-access")


def storage(name):
    return name, "ACTIVE", "B", 100, "Ethernet"


def with_ports(name, ports, expected=None, **more):
    return Scenario(name, "", expected, only="sum", ports=ports, **more)


WHOLE_FLEETS = [
    Scenario(
        "One card at x4 among cards wired at x8",
        f"{GPU}/nvml/width=4,*/nvml/width=8",
        ("fail", GPU, "narrow-link", "reseat-gpu"),
        also=("note", "fleet", "wiring", "none"),
        only="sum",
    ),
    read(
        "Every NVLink of a node down",
        "nvlinks-up=0",
        ("fail", "n2", "nvlink-down", "reset-gpu"),
        "GPU-n2-*",
    ),
    Scenario(
        "An NVLink down on most GPUs",
        "GPU-n1-*/nvml/nvlinks-up=17,GPU-n2-*/nvml/nvlinks-up=17",
        ("fail", "n1", "nvlink-down", "reset-gpu"),
        also=("fail", "n2", "nvlink-down", "reset-gpu"),
        only="sum",
        drains=("n1", "n2"),
    ),
    Scenario(
        "Only one node's cards have NVLink bridges",
        f"{BRIDGED_N1},*/nvml/nvlinks-up=0",
        ("note", "n1", "wiring", "none"),
        only="sum",
        env=CARDS,
    ),
    between_gpus(
        "The same, in the work between GPUs", "GPU-n2-*/nvml/pcie,GPU-n3-*/nvml/pcie", env=CARDS
    ),
    between_gpus(
        "Most nodes' cards have bridges, and one node's have none",
        "GPU-n2-*/nvml/pcie",
        ("fail", "n2", "slow-gpu-fabric", "check-gpu-fabric"),
        env=CARDS,
    ),
    between_gpus(
        "NVLinks up, and no peer access on any node",
        "*/links/no-p2p",
        ("warn", "fleet", *NO_PEER_ACCESS),
    ),
    between_gpus(
        "NCCL on sockets beside RDMA ports",
        "*/rail/sockets",
        ("warn", "fleet", "tcp-fallback", "install-verbs"),
        only="nccl",
        ports=TWO_PORTS,
    ),
    between_gpus("NCCL on sockets, with no RDMA port", "*/rail/sockets", only="nccl"),
    between_gpus(
        "NCCL cannot bind NVLS memory",
        "n2/nccl/nvls-error,GPU-n2-*/links/error",
        ("fail", "n2", "fabric-manager", "restart-fabric-manager"),
        only="nccl",
    ),
    with_ports(
        "A storage adapter numbered first on one node",
        (*TWO_PORTS, storage("mlx5_2")),
        n2_ports=(storage("mlx5_0"), ("mlx5_1",), ("mlx5_2",)),
    ),
    with_ports(
        "A port down, under another name than on other nodes",
        TWO_PORTS,
        ("fail", "mlx5_ib1", "port-down", "check-port"),
        n2_ports=(("mlx5_ib0",), ("mlx5_ib1", "DOWN")),
    ),
    with_ports(
        "A rail down on most nodes",
        (("mlx5_0",), ("mlx5_1", "DOWN")),
        ("fail", "mlx5_1", "port-down", "check-port"),
        also=("fail", "mlx5_1", "port-down", "check-port"),
        n2_ports=TWO_PORTS,
        drains=("n1", "n3"),
    ),
    with_ports(
        "A rail without a subnet manager",
        (("mlx5_0",), ("mlx5_1", "INIT")),
        ("fail", "fleet", "port-down", "check-fabric"),
        drains=(),
    ),
    with_ports(
        "The only rail without a subnet manager",
        (("mlx5_0", "INIT"),),
        ("fail", "fleet", "port-down", "check-fabric"),
        drains=(),
    ),
    with_ports(
        "A rail trained at half rate on every node",
        (("mlx5_0",), ("mlx5_1", "ACTIVE", "A", 200)),
        ("warn", "fleet", "port-trained-low", "check-fabric"),
    ),
    with_ports("A spare port that no node has cabled", (*TWO_PORTS, ("mlx5_2", "DOWN"))),
    on_network(
        "A dead port in the only pair",
        Network(leaves=1, slow={"n2/0": 0}),
        ("fail", "rail0", "port-down", "check-port"),
    ),
    on_network(
        "Too little lockable memory for RDMA",
        networks.infiniband(2),
        ("warn", "fleet", "tcp-fallback", "install-verbs"),
        env={"FAKE_LOW_MEMLOCK": 1},
        is_long=True,
    ),
    logged(
        "The driver could not take a GPU when it was loaded",
        [
            "NVRM: The NVIDIA GPU 0000:07:00.0",
            "NVRM: fallen off the bus",
            "NVRM: The NVIDIA probe routine failed for 1 device(s).",
        ],
        ("fail", "0000:07:00.0", "missing-gpu", "reboot-node"),
    ),
    logged(
        "The driver could not start a GPU that works now",
        ["NVRM: GPU 0000:01:00.0: RmInitAdapter failed! (0x62:0x40:1860)"],
        None,
    ),
    logged("A fatal PCIe time-out", [xid(167)], ("fail", GPU, "reset-required", "reset-gpu")),
    read(
        "The driver asks for its IMEX domain to be recovered",
        "recovery=5",
        ("fail", GPU, "imex-domain", "restart-imex"),
    ),
    Scenario(
        "A degraded NVLink fabric, before driver 580",
        f"*/nvml/fabric-version=2,{GPU}/nvml/fabric-mask={0x1A9}",
        ("warn", GPU, "fabric-limited", "check-gpu-fabric"),
        only="sum",
    ),
    read("A healthy NVLink fabric, before driver 580", "fabric-version=2", who="*"),
    read(
        "An error counter of NVLink 5 grows",
        "field-206=1",
        ("fail", GPU, "nvlink-error", "reset-gpu"),
    ),
    read(
        "Bit errors on NVLink 5", f"nvlink-ber={0x509}", ("fail", GPU, "nvlink-error", "reset-gpu")
    ),
    read("Rare bit errors on NVLink 5", f"nvlink-ber={0x10F}"),
    Scenario(
        "Errors of NVLink-C2C",
        f"*/nvml/c2c,{GPU}/nvml/c2c-errors=2",
        ("warn", GPU, "c2c-errors", "ask-vendor"),
        only="sum",
    ),
    read(
        "A page waits to be retired",
        "retirement-pending=1",
        ("warn", GPU, "remap-pending", "reset-gpu"),
    ),
    read("No page waits to be retired", "retirement-pending=0", who="*"),
]
