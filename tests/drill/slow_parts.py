"""The other findings of speed and settings, each with the healthy case that resembles it."""

import networks
from scenario import (
    GPU,
    SLOW_PORT,
    SLOW_UPLINK,
    SOAK,
    Scenario,
    between_gpus,
    on_network,
)

from private_network import Network

SLOW_PARTS = [
    Scenario(
        "Whole fleet at half speed",
        "*/compute/slow",
        ("fail", "fleet", "slow-compute", "check-fleet"),
    ),
    Scenario(
        "Whole fleet under a lower power limit",
        "*/compute/slow=1.3,*/nvml/power-limit=450",
        ("warn", "fleet", "power-limit", "check-settings"),
    ),
    Scenario(
        "A model that is built for a lower power limit",
        "*/compute/slow=1.3,*/nvml/power-limit=450,*/nvml/default-power-limit=450",
    ),
    Scenario(
        "Slow memory",
        f"{GPU}/sum/slow=1.1,{GPU}/memory/slow=1.1",
        ("fail", GPU, "slow-memory", "retest-gpu"),
    ),
    Scenario("Slow once, and well when measured again", f"{GPU}/sum/slow-once"),
    Scenario(
        "Slower at the end of a soak",
        f"{GPU}/compute/fade=1.4",
        ("fail", GPU, "slow-compute", "retest-gpu"),
        SOAK,
    ),
    Scenario("All GPUs settle a little in a soak", "*/compute/fade=1.05", arguments=SOAK),
    Scenario(
        "Slow in one cycle of a soak",
        f"{GPU}/compute/slow=1.12@2",
        ("fail", GPU, "slow-compute", "retest-gpu"),
        SOAK,
    ),
    Scenario("A little slow in one cycle of a soak", f"{GPU}/compute/slow=1.05@2", arguments=SOAK),
    Scenario(
        "Heat reported at 75 C, and no slower",
        f"{GPU}/nvml/reasons=32,{GPU}/nvml/temperature=75",
        ("note", GPU, "thermal", "none"),
    ),
    Scenario(
        "Hardware slowdown",
        f"{GPU}/nvml/reasons=8",
        ("fail", GPU, "hardware-slowdown", "check-power"),
    ),
    Scenario(
        "Clocks set low",
        f"{GPU}/nvml/reasons=2,{GPU}/compute/slow=1.3",
        ("fail", GPU, "clock-limit", "check-settings"),
    ),
    Scenario(
        "One GPU under a lower power limit, and slow",
        f"{GPU}/nvml/power-limit=400,{GPU}/compute/slow=1.3",
        ("fail", GPU, "power-limit", "check-settings"),
    ),
    Scenario(
        "PCIe link of an older generation",
        f"{GPU}/nvml/generation=3",
        ("fail", GPU, "link-generation", "reseat-gpu"),
    ),
    Scenario(
        "Host copies at half speed",
        "GPU-n2-*/transfer/slow",
        ("fail", "n2", "slow-host-path", "check-host"),
    ),
    Scenario("Host copies a quarter slower", "GPU-n2-*/transfer/slow=1.33"),
    Scenario(
        "Uncorrected ECC errors", f"{GPU}/nvml/ecc", ("fail", GPU, "uncorrected-ecc", "reset-gpu")
    ),
    Scenario(
        "A flood of corrected ECC errors",
        f"{GPU}/nvml/corrected=100000",
        ("fail", GPU, "corrected-ecc", "reset-gpu"),
    ),
    Scenario(
        "A few corrected ECC errors",
        f"{GPU}/nvml/corrected=1",
        ("note", GPU, "corrected-ecc", "none"),
    ),
    Scenario(
        "Rank bound far from its GPU",
        f"{GPU}/transfer/slow",
        ("note", GPU, "far-binding", "fix-job"),
        on_n2="FAKE_PCI_DEVICES=far",
    ),
    Scenario(
        "GPU missing, and nothing in the log",
        "",
        ("fail", "n2", "missing-gpu", "reboot-node"),
        on_n2="FAKE_GPUS=1",
    ),
    Scenario(
        "A host that ssh does not reach",
        expected=("fail", "n4", "lost", "check-node"),
        env={"GPUMUSTER_ALLOCATION": "n[1-4]=0", "GPUMUSTER_LOST": "n4 it is unreachable"},
        only="sum",
        drains=("n4",),
    ),
    Scenario(
        "Hosts that ssh all reaches",
        env={"GPUMUSTER_ALLOCATION": "n[1-3]=0", "GPUMUSTER_LOST": ""},
        only="sum",
    ),
    on_network("Healthy network", Network(rails=2), is_long=True),
    on_network(
        "Every port under its trained rate",
        networks.UNDER_TRAINED_RATE,
        ("fail", "fleet", "slow-fabric", "check-fabric"),
        is_long=True,
    ),
    on_network("ACS on, and no rail slow", networks.with_acs(networks.infiniband(2)), is_long=True),
    on_network(
        "Packets discarded under load",
        networks.growing("port_xmit_discards", "tx_bytes"),
        ("warn", "mlx5_0", "lost-packets", "check-path"),
        is_long=True,
    ),
    on_network("Errors on a storage port", networks.STORAGE_ERRORS, is_long=True),
    on_network("Port at half speed", Network(slow={"n2/0": 0.5}), SLOW_PORT, is_long=True),
    on_network(
        "One rail of a node at two thirds",
        Network(per_leaf=2, rails=2, slow={"n2/1": 2 / 3}),
        ("fail", "rail1", "slow-port", "check-port"),
    ),
    on_network(
        "Slow port and slow uplink at once",
        Network(slow={"n2/0": 0.5, "leaf2/0": 0.4}),
        SLOW_UPLINK,
        also=SLOW_PORT,
    ),
    on_network(
        "Cable that carries nothing",
        Network(slow={"n2/0": 0}),
        ("fail", "rail0", "port-down", "check-port"),
        is_long=True,
    ),
    on_network(
        "Adapter missing",
        networks.PORT_MISSING,
        ("fail", "mlx5_1", "port-missing", "reseat-adapter"),
        is_long=True,
    ),
    on_network(
        "All ports of a leaf slow",
        Network(slow={"n[4-6]/0": 0.5}),
        ("fail", "leaf2", "slow-switch", "check-switch"),
        is_long=True,
    ),
    on_network(
        "Slow uplink without topology",
        Network(per_leaf=4, slow={"leaf2/0": 0.4}, topology=False),
        ("warn", "n5,n6,n7,n8", "slow-uplink", "check-switch"),
        is_long=True,
    ),
    on_network(
        "Oversubscribed tree without topology",
        Network(per_leaf=4, oversubscribed=2, topology=False),
        is_long=True,
    ),
    on_network(
        "Slow port, through MPI",
        Network(slow={"n2/0": 0.4}, rate=400, mpi_over="rail0"),
        ("fail", "n2", "slow-network", "check-network"),
        arguments=("--impl", "mpi"),
        is_long=True,
    ),
    between_gpus(
        "One NVLink slow, and up",
        f"{GPU}/links/slow={18 / 17}",
        ("warn", GPU, "slow-gpu-link", "reset-gpu"),
        only="pairs",
        gpus=3,
    ),
    between_gpus(
        "Two GPUs have lost their NVLink bridge",
        "GPU-n2-*/nvml/pcie",
        ("fail", "n2", "slow-gpu-fabric", "check-gpu-fabric"),
    ),
    between_gpus("Cards without NVLink or peer access", "*/links/no-p2p,*/nvml/pcie", only="pairs"),
    between_gpus(
        "One GPU's copies arrive wrong",
        f"{GPU}/links/wrong",
        ("fail", GPU, "gpu-link-error", "reset-gpu"),
        only="pairs",
        gpus=3,
    ),
    between_gpus(
        "Copies between two GPUs arrive wrong",
        f"{GPU}/links/wrong",
        ("fail", "n2", "gpu-fabric-error", "check-gpu-fabric"),
    ),
    between_gpus(
        "One node slows the collectives",
        f"{GPU}/rail/sockets",
        ("fail", "n2", "slow-network", "check-network"),
        only="nccl",
    ),
    between_gpus(
        "One rail slower on every node",
        ",".join(f"GPU-n{n}-1/rail/slow=2" for n in "123"),
        only="nccl",
    ),
    between_gpus(
        "One node corrupts the collectives",
        f"{GPU}/rail/wrong",
        ("fail", "n2", "network-error", "check-network"),
        only="nccl",
    ),
    between_gpus(
        "Two nodes slow only together",
        "GPU-n2-0/rail/slow-to-GPU-n3-0=2",
        ("warn", "n2 and n3", "slow-path", "check-path"),
        only="nccl",
        gpus=1,
    ),
    between_gpus(
        "Two nodes wrong only together",
        "GPU-n2-0/rail/wrong-to-GPU-n3-0",
        ("fail", "n2 and n3", "path-error", "check-path"),
        only="nccl",
        gpus=1,
    ),
]
