"""Each clause of a contract, unmet on one node and met on all, and a waiver."""

from scenario import GPU, Scenario, between_gpus

PORTS = (("mlx5_0",), ("mlx5_1",))
WAIVER = '[[waive]]\nnodes = "n2"\ncause = "narrow-link"\nreason = "a riser is due"\nuntil = '


def of_fleet(name, clause, cause, **more):
    expected = ("fail", "fleet", cause, "meet-contract")
    return Scenario(name, "", expected, only="sum", site=f"[[expect]]\n{clause}", **more)


CONTRACTS = [
    of_fleet("Fewer GPUs than the contract", "gpus = 4", "unmet-gpus"),
    of_fleet("Another model than the contract", 'gpu_model = "*H200*"', "unmet-gpu-model"),
    of_fleet("Another VBIOS than the contract", 'vbios = "1.*"', "unmet-vbios"),
    of_fleet("Another driver than the contract", 'driver = "1.*"', "unmet-driver"),
    of_fleet("Another power limit than the contract", "power_limit_w = 1", "unmet-power-limit"),
    of_fleet("Fewer ports than the contract", "ports = 4", "unmet-ports", ports=PORTS),
    of_fleet("Slower ports than the contract", "port_gbit_s = 800", "unmet-port-rate", ports=PORTS),
    of_fleet(
        "Other adapter firmware than the contract",
        'adapter_firmware = "1.*"',
        "unmet-adapter-firmware",
        ports=PORTS,
    ),
    between_gpus(
        "A healthy allreduce under the contract's",
        "",
        ("fail", "fleet", "unmet-allreduce", "meet-contract"),
        only="nccl",
        site="[[expect]]\nallreduce_gb_s = 900",
    ),
    between_gpus(
        "A contract that is met",
        "",
        only="nccl",
        ports=PORTS,
        site='[[expect]]\ngpus = 2\ngpu_model = "*H100*"\nvbios = "*"\ndriver = "*"\nports = 2\n'
        'port_gbit_s = 400\nadapter_firmware = "28.*"\npower_limit_w = 700\nallreduce_gb_s = 200',
    ),
    Scenario("A narrow link that is waived", f"{GPU}/nvml/width=8", site=f"{WAIVER}2999-01-01"),
    Scenario(
        "A narrow link whose waiver has ended",
        f"{GPU}/nvml/width=8",
        ("fail", GPU, "narrow-link", "reseat-gpu"),
        site=f"{WAIVER}2020-01-01",
    ),
]
