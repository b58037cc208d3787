"""Links that are evenly slow, so that only the machine's own figures show it, with the healthy
machines that are as slow."""

from scenario import between_gpus

TWO_PORTS = (("mlx5_0",), ("mlx5_1",))
SLOW_PORTS = (("mlx5_0", "ACTIVE", "A", 100), ("mlx5_1", "ACTIVE", "A", 100))
ONE_RACK = "*/nvml/cluster=1"
SLOW_NVLINK = ("fail", "fleet", "slow-gpu-fabric", "check-gpu-fabric")

BUILT_RATES = [
    between_gpus("Every NVLink of a fleet at half its speed", "*/links/slow=2", SLOW_NVLINK),
    between_gpus("Boards without an NVSwitch, whose pairs have 6 NVLinks", "*/nvml/direct=6"),
    between_gpus(
        "NCCL at a quarter of the ports' rate on every node",
        "*/rail/slow=4",
        ("fail", "fleet", "slow-fabric", "check-fabric"),
        only="nccl",
        ports=TWO_PORTS,
        drains=(),
    ),
    between_gpus(
        "The same rate on ports of 100 Gb/s", "*/rail/slow=4", only="nccl", ports=SLOW_PORTS
    ),
    between_gpus(
        "The same rate, with NCCL_MAX_NCHANNELS set",
        "*/rail/slow=4",
        only="nccl",
        ports=TWO_PORTS,
        env={"NCCL_MAX_NCHANNELS": "1"},
    ),
    between_gpus(
        "An NVLink rack at half its speed between nodes",
        f"{ONE_RACK},*/rail/slow=2.5",
        SLOW_NVLINK,
        only="nccl",
        drains=(),
    ),
    between_gpus("A healthy NVLink rack", ONE_RACK, only="nccl", ports=TWO_PORTS),
    between_gpus(
        "A job across two NVLink racks",
        f"GPU-n3-*/nvml/cluster=2,{ONE_RACK}",
        only="nccl",
        ports=TWO_PORTS,
    ),
]
