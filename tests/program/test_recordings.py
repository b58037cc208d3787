"""Real machines' recordings: as input of `verdict`, and replayed into `check`."""

import re

import pytest

import gpumuster
import recordings
from hosts import write_host
from recordings import MACHINES, needs_machines, text_of
from stand_ins import checked
from tool_outputs import verdict_of

pytestmark = needs_machines

BRAKE = [("fail", "power-brake")]
SMI = {
    "k8s-test-infra/qx-h100.xml.gz": [],
    "k8s-test-infra/qx-gb200.xml.gz": [],
    "k8s-test-infra/qx-a100.xml": [],
    "k8s-test-infra/qx-t4.xml": [],
    "telegraf/a100-sxm4-v12.xml": [],
    "telegraf/a10g.xml": [],
    "gpud/nvidia-smi-query.535.154.05.out.0.valid.4090": [],
    "gpud/nvidia-smi-query.560.35.03.out.0.valid": [],
    "gpud/nvidia-smi-query.535.161.08.out.0.valid": BRAKE,
    "gpud/nvidia-smi-query.535.183.01.out.0.valid": BRAKE,
    "nvidia_gpu_exporter/linux-x86_64__nvidia-h200__590.48.01.txt.gz": [],
    "nvidia_gpu_exporter/linux-x86_64__nvidia-h100-mig__590.48.01.txt.gz": [],
    "nvidia_gpu_exporter/linux-x86_64__nvidia-h200-mig__590.48.01.txt.gz": [],
}
IBSTAT = {
    "gpud/ibstat.47.0.a100.all.active.0": [],
    "gpud/ibstat.47.0.h100.all.active.0": [],
    "gpud/ibstat.47.0.h100.some.down.0": [],
    "gpud/ibstat.47.0.h100.some.down.1": [("fail", "port-down")] * 2,
}
OTHERS = {
    "gpud/nvidia-smi.nvlink.status.a100": [],
    "azurehpc-health-checks/good_nvlink_status.txt": [],
    "azurehpc-health-checks/bad_nvlink_status.txt": [("fail", "nvlink-down")],
    "azurehpc-health-checks/orig_nvsmi8_output.txt": [],
    "azurehpc-health-checks/bad_nvsmi8_output.txt": [("warn", "remap-pending")] * 4,
    "superbenchmark/nvbandwidth_results.log": [],
}
AWS = "awsome-distributed-training/allreduce-2x-"
COLLECTIVES = ["allgather", "allreduce", "alltoall", "broadcast", "reduce", "reducescatter"]
BENCHMARKS = {
    **{f"superbenchmark/nccl_{name}.log": "" for name in COLLECTIVES},
    "nvbandwidth/pairs-8-gpus.log": "--gpu-model A100",
    f"{AWS}p4de.log": "--gpu-model A100 --nodes 2 --network-gbit-s 400",
    f"{AWS}p5.log": "--gpu-model H100 --nodes 2",
}


def causes(answer):
    found = [(each["verdict"], each["cause"]) for each in answer["findings"]]
    assert answer["status"] == int(any(verdict == "fail" for verdict, _ in found))
    return found


@pytest.mark.parametrize("name", SMI)
def test_nvidia_smi_gives_one_answer_as_a_file_and_replayed(name):
    assert causes(verdict_of(MACHINES / name)) == SMI[name]
    write_host("n1")
    assert causes(checked(**recordings.smi_settings(name))) == SMI[name]


@pytest.mark.parametrize("name", IBSTAT)
def test_ibstat_gives_one_answer_as_a_file_and_replayed(name):
    answer = verdict_of(MACHINES / name)
    recordings.write_ibstat(name, "n1")
    replayed = checked(FAKE_GPUS="8")
    assert causes(answer) == causes(replayed) == IBSTAT[name]
    ports = [{each["component"] for each in own["findings"]} for own in (answer, replayed)]
    assert ports[0] == ports[1]


@pytest.mark.parametrize("name", OTHERS)
def test_other_readings(name):
    assert causes(verdict_of(MACHINES / name)) == OTHERS[name]


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_healthy_benchmark_passes_and_fails_at_half_its_rates(name):
    flags = BENCHMARKS[name].split()
    assert causes(verdict_of(text_of(name), *flags)) == []
    half = re.sub(r"\d+\.\d\d\b", lambda rate: f"{float(rate[0]) / 2:.2f}", text_of(name))
    flags += ["--network-gbit-s", "3200"] * ("p5" in name)
    assert verdict_of(half, *flags)["status"] == 1


@pytest.mark.parametrize("name", COLLECTIVES)
def test_the_sizes_of_a_real_log_all_pass(name):
    head, rows = text_of(f"superbenchmark/nccl_{name}.log").split("\n    33554432 ", 1)
    head, rows = head.partition("\n")[2], f"    33554432 {rows}".splitlines(True)
    for count in (1, 2, 3, 5):
        assert causes(verdict_of(f"{head}\n{''.join(rows[:count])}")) == []


@pytest.mark.parametrize(
    ("name", "gpus", "sharing"),
    [
        ("gpud/lspci-vvv.gz", 8, 1),
        ("gpud/lspci.gb200", 4, None),
        ("gpud/lspci.nn.a100", 8, None),
        ("hwloc/nvidiaDGX2.xml", 16, 4),
        ("hwloc/power8gpudistances.xml", 4, 1),
        ("azhpc-images/ndv4-topo.xml", 8, 2),
        ("azhpc-images/ndv5-topo.xml", 8, 1),
        ("aws-ofi-nccl/p4d-24xl-topo.xml", 8, 2),
    ],
)
def test_a_real_pcie_tree_has_no_fault_and_its_shared_uplinks_are_seen(name, gpus, sharing):
    read = recordings.topology_devices if name.endswith(".xml") else recordings.lspci_devices
    write_host("n1")
    assert causes(checked(**recordings.tree_settings(read(name)))) == []
    ranks = gpumuster.load("check.h5").ranks
    assert set(ranks.gpus_in_node) == {gpus}
    shares = (ranks.host_path_bandwidth / ranks.shared_path_bandwidth).dropna()
    assert set(shares.round()) == ({sharing} if sharing else set())
