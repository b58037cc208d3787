"""Kernel logs and sysfs trees, made-up and real, through `check` and through a run's verdict."""

import gzip
import json
import os
import tarfile
from pathlib import Path

import pytest

import gpumuster
import recordings
from hosts import write_host
from launching import FAULTY, REAL, mpirun, needs_host_kokkos, refusal, rows_of, run
from private_network import adapter
from recordings import needs_machines

MACHINES = recordings.MACHINES / "gpud"
GPU = "GPU-n1-1"


def xid(number, text="pid=1, name=a, text", address="0000:01:00"):
    return f"NVRM: Xid (PCI:{address}): {number}, {text}"


def both(*arguments, gpus=2, **env):
    """The findings, which `check` and the verdict must agree on, and the verdict itself."""
    env = {"FAKE_GPUS": str(gpus), "FAKE_ROOT": "host", **env}
    checked = run(FAULTY, "check", "--json", *arguments, env=env)
    mpirun(gpus, FAULTY, "run", "--only", "sum", "-o", "r.h5", "--force", *arguments, env=env)
    result = gpumuster.verdict(gpumuster.load("r.h5"))
    keys = ("verdict", "component", "cause", "action")
    of_check, of_run = (
        sorted(tuple(found[key] for key in keys) for found in findings)
        for findings in (json.loads(checked.stdout)["findings"], map(vars, result.findings))
    )
    assert of_check == of_run
    assert checked.returncode == result.status()
    return of_run, result


def with_log(lines, *arguments, **options):
    Path("log").write_text("\n".join(lines or ["usb 1-1: new"]))
    return both("--kernel-log", "log", *arguments, **options)


@needs_machines
@pytest.mark.parametrize(
    ("name", "address", "expected", "counts"),
    [
        ("dmesg-with-xid-119.log", "9b", [("fail", GPU, "hang", "reset-gpu")], {119: 5}),
        (
            "dmesg-time-format-iso.log",
            "19",
            [("fail", GPU, "remap-pending", "reset-gpu")],
            {48: 1, 63: 1, 94: 9},
        ),
        ("dmesg.decode.iso.log.0", "38", [], {13: 629, 43: 7}),
    ],
)
def test_real_logs(name, address, expected, counts):
    text = (MACHINES / name).read_text().replace(f"0000:{address}:00", "0000:01:00")
    pending = f"{GPU}/nvml/remap-pending" * (63 in counts)
    found, result = with_log([text], FAKE_FAULTS=pending)
    assert found == expected
    seen = gpumuster.load("r.h5").observations.query("log_line != ''")
    assert dict(zip(seen.value, seen.readings, strict=True)) == counts
    assert [note.cause for note in result.noted] == ([] if expected else ["application-xid"])


@needs_machines
def test_a_real_log_names_a_gpu_that_the_job_does_not_have():
    found, result = both("--kernel-log", MACHINES / "dmesg-with-xid-119.log")
    assert found == [("warn", "GPU-509665ad-b600-ac93-3616-d754b23d636d", "hang", "reset-gpu")]
    assert result.findings[0].pci_address == "0000:9b:00.0"


@needs_machines
def test_a_real_node_with_old_counts_has_no_fault():
    with tarfile.open(MACHINES / "sys-class-infiniband-h100.0.tar.gz") as archive:
        archive.extractall("host/sys/class", filter="data")
    Path("host/sys/class/sys-class-infiniband-h100.0").rename("host/sys/class/infiniband")
    found, result = both(gpus=8)
    assert (found, result.noted) == ([], [])
    assert (gpumuster.load("r.h5").components.used_for == "jobs").sum() == 8
    assert any("stopped at its top" in line for line in result.not_checked)


@pytest.mark.parametrize(
    ("lines", "faults", "expected"),
    [
        ([xid(48), xid(63), xid(94)], "*/nvml/remap-unsupported", ("fail", "remap-pending")),
        ([xid(48), xid(64)], "", ("fail", "remap-failed")),
        ([xid(48), xid(63)], "*/nvml/recovery=0", None),
        ([xid(48), xid(63)], f"{GPU}/nvml/recovery=1", ("fail", "reset-required")),
        ([xid(119)], f"*/nvml/recovery=0,{GPU}/nvml/xid=119", ("fail", "hang")),
        ([xid(119), "NVRM: loading NVIDIA UNIX Open Kernel Module"], "", None),
        (
            [xid(149, "NETIR_LINK_EVT Fatal XC0 i0 Link 08 (0x0)"), xid(45)],
            "",
            ("fail", "nvlink-error"),
        ),
        ([xid(145, "pid=1, name=a, RLW_RXPIPE Nonfatal XC0 i0 Link 13 (0x0)")], "", None),
        (
            [xid(154, "GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)")],
            "",
            ("fail", "reboot-required"),
        ),
        ([], f"{GPU}/nvml/replays=31", None),
        ([], f"{GPU}/nvml/replays=32", ("fail", "pcie-replays")),
        ([], f"{GPU}/nvml/nvlinks-up=17", ("fail", "nvlink-down")),
        ([], f"{GPU}/nvml/nvlinks-up=0", ("fail", "nvlink-down")),
        ([], f"{GPU}/nvml/nvlink-crc=100000", ("fail", "nvlink-error")),
        ([], f"{GPU}/nvml/sram=1", ("fail", "sram-threshold")),
    ],
)
def test_check_and_verdict_agree_on_a_gpu(lines, faults, expected):
    found, _ = with_log(lines, FAKE_FAULTS=faults)
    assert [(verdict, name, cause) for verdict, name, cause, _ in found] == (
        [(expected[0], GPU, expected[1])] if expected else []
    )


def test_a_gpu_off_the_bus_is_one_finding_that_names_it():
    lines = [
        "NVRM: GPU at PCI:0000:07:00: GPU-ab-12",
        "NVRM: GPU 0000:07:00.0: GPU has fallen off the bus.",
    ]
    found, _ = with_log(lines, "--expect-gpus", 3)
    assert found == [("fail", "GPU-ab-12", "missing-gpu", "reboot-node")]


def test_check_believes_the_log_of_a_gpu_that_is_busy_or_hangs():
    Path("log").write_text(xid(119))
    for fault in ("nvml/busy", "open/hang"):
        result = run(
            FAULTY,
            "check",
            "--kernel-log",
            "log",
            "--deadline",
            3,
            env={"FAKE_FAULTS": f"{GPU}/{fault}"},
        )
        assert (result.returncode, result.stdout.count("Xid 119")) == (1, 1)


def ports(count=4, **changes):
    files = {}
    for number in range(count):
        files |= adapter(f"mlx5_{number}", 400)
    files |= {f"mlx5_1/{name.replace('__', '/')}": text for name, text in changes.items()}
    return {f"sys/class/infiniband/{name}": text for name, text in files.items()}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (ports(ports__1__state="1: DOWN"), "port-down"),
        (ports(ports__1__rate="200 Gb/sec (2X NDR)"), "port-trained-low"),
        (ports(device__current_link_width=8), "narrow-adapter-link"),
        (ports(5, ports__1__state="1: DOWN"), None),
        (ports(ports__1__state="1: DOWN", board_id="another"), None),
    ],
)
def test_a_lone_node_holds_its_ports_against_each_other(files, cause):
    write_host("host", more=files)
    found, _ = both(gpus=4)
    assert [each[1:3] for each in found] == ([("mlx5_1", cause)] if cause else [])


def test_a_lone_node_holds_its_numa_nodes_against_each_other():
    write_host("host", (1007, 945))
    assert both()[0] == [("warn", "n1", "missing-memory", "check-dimms")]


def test_what_cannot_be_read_is_not_checked_and_no_error():
    env = {"FAKE_KERNEL_LOG": "absent", "FAKE_FAULTS": "*/nvml/old-driver"}
    found, result = both(**env)
    of_check = json.loads(run(FAULTY, "check", "--json", env=env).stdout)["not_checked"]
    assert found == []
    assert not any("Xids" in line for line in result.checked)
    for said in ("; ".join(result.not_checked), "; ".join(of_check)):
        for source in (
            "the kernel log (No such file",
            "Xid events",
            "NVLinks",
            "PCIe replays",
            "SRAM",
        ):
            assert source in said


def test_a_log_that_is_none_is_refused():
    Path("log.gz").write_bytes(gzip.compress(xid(119).encode()))
    os.mkfifo("pipe")
    assert "unpack it" in refusal(run(FAULTY, "check", "--kernel-log", "log.gz"))
    for name in ("absent", ".", "pipe"):
        assert "dmesg" in refusal(mpirun(2, FAULTY, "run", "--kernel-log", name))


def test_a_wrong_or_slow_multiprocessor_is_named_with_its_unit():
    for fault in ("wrong=17", "slow=17"):
        result = run(FAULTY, "check", env={"FAKE_FAULTS": f"{GPU}/sm/{fault}"})
        assert result.returncode == 1
        assert "the f64 units of SM 17" in result.stdout
    mpirun(1, FAULTY, "run", "--only", "sm", "-o", "r.h5", env={"FAKE_ROOT": "host"})
    healthy = gpumuster.load("r.h5")
    assert (list(healthy.results.answer), len(healthy.observations)) == ([132], 0)
    assert list(gpumuster.verdict(healthy).gpus.verdict) == ["pass"]


@pytest.mark.parametrize(
    ("gpus", "expected"), [(3, [("fail", GPU)]), (2, [("inconclusive", "n1")])]
)
def test_other_bits_fail_a_gpu_only_against_a_majority(gpus, expected):
    env = {"FAKE_FAULTS": f"{GPU}/compute/odd-bits", "FAKE_GPUS": str(gpus)}
    checked = json.loads(run(FAULTY, "check", "--json", env=env).stdout)
    mpirun(gpus, FAULTY, "run", "--only", "compute", "-o", "r.h5", env=env)
    result = gpumuster.verdict(gpumuster.load("r.h5"))
    assert [(each["verdict"], each["component"]) for each in checked["findings"]] == expected
    assert [(each.verdict, each.component) for each in result.findings] == expected


@needs_host_kokkos
def test_each_numa_node_of_this_host_is_read_once():
    assert (
        mpirun(2, REAL, "run", "--device", "cpu", "--only", "host-memory", "-o", "r.h5").returncode
        == 0
    )
    rows = rows_of()
    assert set(zip(rows["rank"], rows.status, strict=True)) == {(0, "ok")}
    assert rows.part.is_unique
    assert 0 < rows.answer.sum() <= os.cpu_count()
    checked = gpumuster.verdict(gpumuster.load("r.h5")).checked
    assert any(line.startswith("host memory: ") for line in checked)
