"""A node is held against what it is built to do, with no other node to vote."""

from pathlib import Path

import pytest

from hosts import write_port
from launching import FAULTY, JOB, analyze, run
from stand_ins import checked, job, rulings, verdict_on

A100, CARD = {"FAKE_MODEL": "NVIDIA A100-SXM4-80GB"}, {"FAKE_MODEL": "NVIDIA H100 PCIe"}
BANNER = "NVRM: loading NVIDIA UNIX Open Kernel Module"
PROBE_FAILED = "NVRM: The NVIDIA probe routine failed for 1 device(s)."
OFF_THE_BUS = ["NVRM: The NVIDIA GPU 0000:07:00.0", "NVRM: fallen off the bus", PROBE_FAILED]
NOT_STARTED = "NVRM: GPU 0000:03:00.0: RmInitAdapter failed! (0x62:0x40:1860)"
GPU = "GPU-n1-1"


def xid(number, text="text"):
    return f"NVRM: Xid (PCI:0000:01:00): {number}, {text}"


def found(*options, **settings):
    answer = checked(*options, **settings)
    return answer["status"], rulings(answer["findings"])


@pytest.mark.parametrize(
    ("log", "gpus", "lost"),
    [
        ([*OFF_THE_BUS, BANNER], 7, "0000:07:00.0"),
        (
            ["nvidia: probe of 0000:07:00.0 failed with error -1", PROBE_FAILED, BANNER],
            7,
            "0000:07:00.0",
        ),
        ([*OFF_THE_BUS, BANNER], 8, None),
        ([BANNER], 7, None),
        ([NOT_STARTED], 3, "0000:03:00.0"),
        ([NOT_STARTED], 4, None),
    ],
)
def test_a_gpu_that_the_driver_lost_is_named_unless_it_works_now(log, gpus, lost):
    expected = (1, [("fail", lost, "missing-gpu")]) if lost else (0, [])
    assert found(log=log, FAKE_GPUS=str(gpus)) == expected


@pytest.mark.parametrize(
    ("faults", "env", "expected"),
    [
        ("*/nvml/nvlinks-up=0", A100, "n1"),
        ("*/nvml/nvlinks-up=0,*/nvml/fabric=2", {"FAKE_MODEL": "NVIDIA H200"}, "n1"),
        ("GPU-n1-0/nvml/nvlinks-up=18,*/nvml/nvlinks-up=12", {}, "n1"),
        ("*/nvml/nvlinks-up=17", {"FAKE_GPUS": "1"}, "GPU-n1-0"),
        ("*/nvml/nvlinks-up=0", A100 | {"FAKE_GPUS": "1"}, None),
        ("*/nvml/nvlinks-up=0", {"FAKE_MODEL": "NVIDIA A100-SXM4-40GB MIG 1g.5gb"}, None),
        ("*/nvml/nvlinks-up=0,*/nvml/fabric=0", CARD, None),
        ("*/nvml/nvlinks-up=12,*/nvml/fabric=0", CARD, None),
        ("*/nvml/nvlinks-up=8", {"FAKE_MODEL": "NVIDIA H800"}, None),
    ],
)
def test_nvlinks_are_held_against_the_board(faults, env, expected):
    # The stand-ins' products are those of another model.
    down = [each[:2] for each in found(faults=faults, **env)[1] if each[2] == "nvlink-down"]
    assert down == [("fail", expected)] * bool(expected)


@pytest.mark.parametrize(
    ("down", "storage", "expected"),
    [
        ("0123", None, [("warn", f"mlx5_{k}", "port-down") for k in "0123"]),
        ("0123", "ACTIVE", [("warn", f"mlx5_{k}", "port-down") for k in "0123"]),
        ("123", None, [("fail", f"mlx5_{k}", "port-down") for k in "123"]),
        ("1", "ACTIVE", [("fail", "mlx5_1", "port-down")]),
        ("", "DOWN", []),
    ],
)
def test_ports_that_are_down_are_named(down, storage, expected):
    for number in "0123":
        write_port("n1", f"mlx5_{number}", "DOWN" if number in down else "ACTIVE")
    if storage:
        write_port("n1", "mlx5_8", storage, "B")
    assert found()[1] == expected


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (
            ["poll_health:819:(pid 0): device's health compromised - reached miss count"],
            "adapter-firmware",
        ),
        (["ib0: Link down"] * 8, "port-flapping"),
        (["ib0: Link down", "ib0: Link up"], None),
    ],
)
def test_the_log_speaks_of_adapters_too(lines, cause):
    Path("n1/0000:52:00.0").mkdir(parents=True)
    (write_port("n1", "mlx5_0") / "device").symlink_to(Path("n1/0000:52:00.0").resolve())
    log = [f"mlx5_core 0000:52:00.0{': ' if 'poll' in line else ' '}{line}" for line in lines]
    assert found(log=log) == (0, [("warn", "mlx5_0", cause)] * bool(cause))


def nvlink_error(bits):
    return xid(74, f"NVLink: fatal error detected on link 4({bits}, 0x0, 0x0, 0x0, 0x0, 0x0, 0x0)")


@pytest.mark.parametrize(
    ("log", "faults", "expected"),
    [
        (
            ["nvidia-nvswitch0: SXid (PCI:0000:c1:00.0): 20034, Fatal, Link 30"],
            "*/nvml/recovery=0",
            ("warn", "n1", "nvswitch-error"),
        ),
        ([xid(64)], "*/nvml/recovery=0,*/nvml/remap-unsupported", ("warn", GPU, "remap-failed")),
        ([xid(48), xid(63)], "", None),
        ([xid(48), xid(63)], f"{GPU}/nvml/remap-pending", ("fail", GPU, "remap-pending")),
        (
            [xid(145, "RLW_SRC_TRACK Nonfatal XC0 i0 Link 03")],
            f"{GPU}/nvml/xid=145,*/nvml/recovery=0",
            None,
        ),
        ([BANNER], f"{GPU}/nvml/xid=145", ("warn", GPU, "nvlink-error")),
        ([nvlink_error("0x1")], "", None),
        ([nvlink_error("0x40800001")], "", None),
        ([nvlink_error("0x11")], "", ("fail", GPU, "nvlink-error")),
        *(([xid(number)], "", ("fail", GPU, "reset-required")) for number in (167, 169, 173, 175)),
        ([xid(168)], "", ("warn", GPU, "unknown-xid")),
        ([xid(174), xid(176)], "", None),
    ],
)
def test_xids_count_as_their_catalogue_says(log, faults, expected):
    assert found(log=log, faults=faults)[1] == [expected] * bool(expected)


def test_where_no_reset_can_be_seen_the_advice_clears_the_finding():
    (finding,) = checked(log=[xid(62)])["findings"]
    assert "a reboot clears this" in finding["message"]


def test_a_job_that_is_not_permitted_blames_no_gpu():
    answer = checked(faults="*/open/800")
    assert (answer["status"], "IMEX" in answer["complaint"]) == (2, True)


def test_what_cannot_be_read_is_listed_by_both():
    answer = checked(faults="*/nvml/remap-unsupported")
    assert "row remapping" in answer["not_checked"]
    assert "row remapping (on 4 GPUs)" in answer["verdict's"].not_checked
    assert "row remapping" not in checked()["not_checked"]


@pytest.mark.parametrize(
    ("driver", "is_read"), [("580.82.07", True), ("580.65.06", False), ("575.57.08", False)]
)
def test_the_brakes_field_is_read_only_where_it_means_that(driver, is_read):
    answer = checked(faults=f"n1/nvml/driver={driver},{GPU}/nvml/brake-ns=200000000")
    assert (answer["status"], "power brakes" in str(answer["not_checked"])) == (
        is_read,
        not is_read,
    )


@pytest.mark.parametrize("fault", ["remap-failed", "ecc", "sram=1", "fabric-health=2"])
def test_a_fault_counts_on_a_busy_gpu_and_nothing_else_does(fault):
    assert found(faults=f"*/nvml/busy,{GPU}/nvml/{fault}")[0] == 1


def test_a_busy_gpu_is_not_checked():
    assert found(faults=f"{GPU}/nvml/busy") == (3, [])


def test_the_page_cache_does_not_make_a_grace_gpu_busy():
    assert checked(faults="*/open/occupied")["verdict"] == "skipped"
    assert checked(faults="*/open/occupied,*/nvml/c2c")["verdict"] == "pass"


def test_run_exits_as_its_verdict_does():
    def status(faults, **env):
        settings = {"FAKE_FAULTS": faults, "FAKE_GPUS": "1", "FAKE_MODEL": "NVIDIA H200", **env}
        options = ["--only", "sum,compute", "--force", "-o", "r.h5"]
        return run(FAULTY, "run", *options, env=settings).returncode

    analysis = {"GPUMUSTER_ANALYZE": str(JOB.with_name("gpumuster-analyze"))}
    assert status("*/nvml/remap-failed") == status("*/compute/slow", **analysis) == 1
    assert status("", **analysis) == 0


@pytest.mark.parametrize(
    ("nodes", "ranks", "faults"), [("n1", 1, ""), ("n1 n2", 1, ""), ("n1 n2", 2, "n*/nccl/absent")]
)
def test_what_the_job_had_and_did_not_test_is_no_pass(nodes, ranks, faults):
    ran = job("r.h5", nodes, "--suite", "quick", "--only", "sum,nccl", ranks=ranks, faults=faults)
    assert (ran.returncode, verdict_on("r.h5")) == (3, (3, []))


@pytest.mark.parametrize(("model", "slot"), [("NVIDIA L40S", False), ("NVIDIA GB200", True)])
def test_a_ticket_has_a_module_only_for_a_gpu_on_a_board_and_both_gpus_of_a_serial(model, slot):
    faults = "*/nvml/module=1,*/nvml/serial=165" + ",*/nvml/pcie" * (not slot)
    job("r.h5", "n1", "--only", "sum", faults=faults, FAKE_MODEL=model)
    ticket = analyze("ticket", "r.h5", "--gpu", "165").stdout
    assert ("module 1" in ticket, "GPU-n1-0" in ticket, GPU in ticket) == (slot, True, True)
