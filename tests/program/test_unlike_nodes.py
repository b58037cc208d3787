"""Nodes that differ from the others: by a fault, or by how they are built."""

from pathlib import Path

import pytest

import gpumuster
from hosts import write_host, write_port
from launching import FAULTY, analyze, mpirun_each
from mishaps import preloading_mishaps
from stand_ins import checked, job, rulings, verdict_on

SUM = ("--only", "sum")


def uneven(settings, *options):
    """Each node's settings begin with its number of GPUs."""
    ranks = [
        f"SLURMD_NODENAME=n{node} FAKE_GPUS={own}"
        for node, own in enumerate(settings, 1)
        for _ in range(int(own[0]))
    ]
    mpirun_each(ranks, FAULTY, "run", "-o", "r.h5", *SUM, *options)
    return verdict_on("r.h5")


@pytest.mark.parametrize(
    ("gpus", "options", "expected"),
    [
        ("3332", (), [("warn", "n4", "missing-gpu")]),
        ("3332", ("--expect-gpus", 2), []),
        ("442", (), []),
        ("223", (), []),
    ],
)
def test_a_node_with_fewer_gpus_warns(gpus, options, expected):
    assert uneven(gpus, *options) == (0, expected)


def test_a_rare_model_is_noted():
    assert uneven(["4", "4", "1 FAKE_MODEL=Other"]) == (0, [])
    (note,) = gpumuster.verdict(gpumuster.load("r.h5")).noted
    assert (note.node, "the model Other" in note.message) == ("n3", True)


@pytest.mark.parametrize("guid", ["0000:0000:0000:0000", "0c42:a103:0016:054{}"])
def test_an_adapter_is_judged_with_or_without_a_guid(guid):
    for node in "123":
        port = write_port(f"n{node}", "mlx5_0", "DOWN" if node == "2" else "ACTIVE")
        (port / "node_guid").write_text(guid.format(node))
    job("r.h5", "n1 n2 n3", *SUM, gpus=1)
    assert analyze("verdict", "r.h5", "--exclude").stdout == "n2\n"


def test_ports_that_were_left_out_or_have_no_counters_are_listed():
    for node in ("n1", "n2"):
        (write_port(node, "rxe0") / "ports/1/counters/link_downed").unlink()
        write_port(node, "mlx5_7", "DOWN", "B")
    job("r.h5", "n1 n2", *SUM, gpus=1)
    said = "; ".join(gpumuster.verdict(gpumuster.load("r.h5")).not_checked)
    assert "rxe0: the ports' error counters" in said
    assert "mlx5_7: RDMA ports that were left out" in said


@pytest.mark.parametrize(("domains", "is_slow"), [("1112", False), ("1111", True)])
def test_teams_are_alike_only_within_as_many_nvlink_domains(domains, is_slow):
    faults = [f"GPU-n{node}-*/nvml/cluster={own}" for node, own in enumerate(domains, 1)]
    faults = ",".join([*faults, "GPU-n4-*/rail/slow=1.5"])
    options = ("--only", "nccl", "--suite", "quick", "--elements", "2^26")
    job("a.h5", "n1 n2", *options, faults=faults, gpus=1)
    job("b.h5", "n3 n4", *options, faults=faults, gpus=1)
    assert verdict_on("a.h5", "b.h5")[1] == [("warn", "n3 and n4", "slow-path")] * is_slow


def test_mpi_between_nodes_of_one_host_blames_none():
    job("r.h5", "n1 n2 n3", "--suite", "quick", "--only", "link", gpus=1, FAKE_WITH_LINK="1")
    run = gpumuster.load("r.h5")
    is_of_n2 = (run.results["rank"] == 1) | (run.results.partner == 1)
    run.results.loc[is_of_n2, ["median", "median_low"]] *= 50
    assert gpumuster.verdict(run).findings == []


def test_a_crash_in_the_network_test_blames_no_hardware():
    options = ("--suite", "quick", "--only", "link")
    env = preloading_mishaps() | {"FAKE_WITH_LINK": "1", "FAKE_STEPS": "."}
    job("a.h5", "n1 n2 n3", *options, gpus=1, **env)
    middle = len(Path("steps-1").read_text().splitlines()) // 2
    ran = job("r.h5", "n1 n2 n3", *options, gpus=1, FAKE_MISHAP=f"1 {middle} 6 0", **env)
    assert (ran.returncode, verdict_on("r.h5")) == (3, (3, []))
    assert "on n2 crashed in link" in ran.stdout


def bridge(path, lanes=16):
    Path(path).mkdir(parents=True, exist_ok=True)
    for kind, width in (("max", 16), ("current", lanes)):
        Path(path, f"{kind}_link_speed").write_text("32.0 GT/s PCIe\n")
        Path(path, f"{kind}_link_width").write_text(f"{width}\n")


@pytest.mark.parametrize(
    ("lanes", "flags", "expected"),
    [(16, "vmx", []), (4, "hypervisor", []), (4, "vmx", [("warn", "GPU-n1-0", "narrow-bridge")])],
)
def test_a_bridge_that_has_trained_low_is_named_on_bare_metal(lanes, flags, expected):
    write_host(
        "n1", more={"proc/cpuinfo": f"processor\t: 0\nmodel name\t: Xeon\nflags\t: fpu {flags}"}
    )
    for path, width in (
        ("root", lanes),
        ("root/up", lanes),
        ("root/up/down", 16),
        ("root/up/down/gpu", 16),
    ):
        bridge(f"pci/{path}", width)
    Path("pci/0000:00:00.0").symlink_to("root/up/down/gpu")
    assert rulings(checked(FAKE_GPUS="1", FAKE_PCI_DEVICES="pci")["findings"]) == expected


@pytest.mark.parametrize(
    ("driver", "is_lost"), [("", True), ("nvidia", False), ("vfio-pci", False)]
)
def test_a_gpu_on_the_bus_without_a_driver_is_named(driver, is_lost):
    for address, own in (("0000:00:00.0", "nvidia"), ("0000:07:00.0", driver)):
        Path("pci", address).mkdir(parents=True)
        for name, text in {"vendor": "0x10de", "device": "0x2330", "class": "0x030200"}.items():
            Path("pci", address, name).write_text(f"{text}\n")
        if own:
            Path("drivers", own).mkdir(parents=True, exist_ok=True)
            Path("pci", address, "driver").symlink_to(Path("drivers", own).resolve())
    answer = checked(FAKE_GPUS="1", FAKE_PCI_DEVICES="pci")
    assert rulings(answer["findings"]) == [("fail", "0000:07:00.0", "missing-gpu")] * is_lost
