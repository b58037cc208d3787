"""A finding stands until the same test has passed, and every command says the same of it."""

import json
import shutil
from pathlib import Path

import h5py
import pytest

from hosts import write_port
from launching import analyze
from stand_ins import job, verdict_on

ALL, SUM, QUICK = "n1 n2 n3", ("--only", "sum"), ("--suite", "quick")
SLOW = "GPU-n2-*/compute/slow=1.3"
SXID = "nvidia-nvswitch0: SXid (PCI:0000:c1:00.0): 20034, Fatal, Link 30\n"
XID = "NVRM: Xid (PCI:0000:01:00): 119, text\n"


def stands(*files):
    """Whether n2 fails, in the words of every command."""
    drained = analyze("verdict", *files, "--exclude")
    history = analyze("history", *files, "--json")
    subject = analyze("ticket", *files, "--node", "n2").stdout.splitlines()[0]
    events = {event["event"] for event in json.loads(history.stdout)["events"]}
    said = {drained.stdout == "n2\n", history.returncode == 1, "no finding" not in subject}
    (answer,) = said | {"repaired" not in events}
    return answer


def test_a_retest_with_nothing_to_compare_with_clears_no_slowness():
    faults = "GPU-n2-*/links/slow=2"
    job("a.h5", ALL, "--only", "pairs", faults=faults)
    # Copies that small have no expected rate either.
    job("b.h5", "n2", "--only", "pairs", "--elements", "2^22", faults=faults)
    assert stands("a.h5", "b.h5")
    assert verdict_on("b.h5", "--baseline", "a.h5") == (3, [])
    job("c.h5", "n2", "--only", "pairs")
    assert not stands("a.h5", "b.h5", "c.h5")
    assert verdict_on("c.h5", "--baseline", "a.h5") == (0, [])
    job("d.h5", ALL, "--only", "pairs", *QUICK)
    assert not stands("a.h5", "d.h5")


def faulty(fault, *options):
    return {"faults": f"GPU-n2-1/nvml/{fault}", "options": options or SUM}


@pytest.mark.parametrize(
    ("first", "blind"),
    [
        ({"gpus": 1, "options": (*SUM, "--expect-gpus", 2)}, {"gpus": 1}),
        (faulty("remap-failed"), faulty("remap-unsupported")),
        (faulty("sram=1"), faulty("old-driver")),
        ({"FAKE_KERNEL_LOG": "sxid"}, {"FAKE_KERNEL_LOG": "absent"}),
        ({"FAKE_KERNEL_LOG": "xid"}, {"FAKE_KERNEL_LOG": "absent"}),
        (faulty("brake", "--only", "sum,memory"), {"options": ("--only", "transfer")}),
        (
            faulty("replays=40", "--only", "sum,dot,memory"),
            {"faults": "GPU-n1-1/memory/segfault", "options": ("--only", "sum,dot,memory")},
        ),
        ({"faults": "GPU-n2-1/dot/wrong", "options": ("--only", "sum,dot")}, {}),
    ],
)
def test_a_finding_stands_until_its_source_is_read_again(first, blind):
    Path("sxid").write_text(SXID)
    Path("xid").write_text(XID)
    options = first.get("options", SUM)
    for path, settings in (("a.h5", first), ("b.h5", blind), ("c.h5", {"options": options})):
        nodes = "n1 n2" if "segfault" in str(blind) else "n2"
        own = {name: value for name, value in settings.items() if name != "options"}
        job(path, nodes, *settings.get("options", SUM), **own)
    assert "n2" in analyze("verdict", "a.h5", "b.h5", "--exclude").stdout
    if "segfault" not in str(blind):
        assert stands("a.h5", "b.h5")
    assert not stands("a.h5", "b.h5", "c.h5")


def test_a_baseline_does_not_return_a_node_whose_fault_went_unread():
    job("a.h5", "n2", *SUM, faults="GPU-n2-1/nvml/remap-failed")
    job("b.h5", "n2", *SUM, faults="GPU-n2-1/nvml/remap-unsupported")
    job("c.h5", "n3", *SUM)
    analyze("merge", "a.h5", "c.h5", "-o", "fleet.h5")
    result = analyze("verdict", "b.h5", "--baseline", "fleet.h5")
    assert (result.returncode, "remap-failed on n2" in result.stdout) == (3, True)


def test_the_jobs_of_a_sweep_are_one_fleet_to_every_command():
    for node in ALL.split():
        job(f"{node}.h5", node, "--only", "sum,compute", faults=SLOW)
    files = sorted(Path().glob("n?.h5"))
    analyze("merge", *files, "-o", "fleet.h5")
    assert stands("fleet.h5")
    assert stands(*files)


@pytest.mark.parametrize(("fleet", "retest"), [("n1 n2", "n2"), ("n1 n2 n3 n4 n5", "n2 n3 n4")])
def test_a_retest_is_held_against_the_run_that_failed_it(fleet, retest):
    faults = ",".join(f"GPU-{node}-*/compute/slow=1.3" for node in retest.split())
    job("a.h5", fleet, "--only", "compute", faults=faults)
    job("b.h5", retest, "--only", "compute", faults=faults)
    job("c.h5", retest, "--only", "compute", "--soak", 0.5, faults=faults)
    job("d.h5", retest, "--only", "compute")
    events = json.loads(analyze("history", "a.h5", "b.h5", "--json").stdout)["events"]
    assert {each["event"] for each in events} == {"failed", "still failing"}
    assert verdict_on("a.h5", "c.h5") == verdict_on("a.h5")
    assert verdict_on("a.h5", "b.h5", "c.h5", "d.h5") == (0, [])


def test_a_hang_in_one_of_several_jobs_is_that_nodes():
    for node in ALL.split():
        options = ("--only", "nccl", "--deadline", 4, *QUICK)
        job(f"{node}.h5", node, *options, faults="GPU-n2-*/links/hang")
    assert verdict_on("n2.h5")[0] == 2
    assert verdict_on("n1.h5", "n2.h5", "n3.h5") == (1, [("fail", "n2", "gpu-fabric-error")])


@pytest.mark.parametrize(
    ("before", "after", "is_named"), [(0, 40, True), (40, 40, False), (3, 4, False)]
)
def test_history_names_a_port_that_goes_down_between_runs(before, after, is_named):
    for path, count in (("a.h5", before), ("b.h5", after)):
        for node in ALL.split():
            write_port(node, "mlx5_0")
        Path("n2/sys/class/infiniband/mlx5_0/ports/1/counters/link_downed").write_text(f"{count}\n")
        job(path, ALL, *SUM, gpus=1)
    result = analyze("history", "a.h5", "b.h5")
    assert (result.returncode, "n2 mlx5_0 goes down" in result.stdout) == (0, is_named)


def test_a_lone_retest_takes_no_sick_link_for_the_usual():
    for node in ALL.split():
        write_port(node, "mlx5_0", gbit=200 if node == "n2" else 400)
    job("a.h5", ALL, *SUM, gpus=1)
    job("b.h5", "n2", *SUM, gpus=1)
    assert stands("a.h5", "b.h5")
    write_port("n2", "mlx5_0")
    job("c.h5", "n1 n2", *SUM, gpus=1, faults="GPU-n2-0/nvml/width=4")
    job("d.h5", "n1 n2", *SUM, gpus=1, faults="*/nvml/width=4")
    assert verdict_on("a.h5", "c.h5", "d.h5") == (1, [("fail", "GPU-n2-0", "narrow-link")])


def test_what_the_log_said_of_an_adapter_is_cleared_by_a_clean_log():
    Path("n2/0000:52:00.0").mkdir(parents=True)
    (write_port("n2", "mlx5_0") / "device").symlink_to(Path("n2/0000:52:00.0").resolve())
    Path("log").write_text("mlx5_core 0000:52:00.0 ib0: Link down\n" * 8)
    job("a.h5", "n2", *SUM, FAKE_KERNEL_LOG="log")
    job("b.h5", "n2", *SUM)
    assert verdict_on("a.h5")[1] == [("warn", "mlx5_0", "port-flapping")]
    assert verdict_on("a.h5", "b.h5")[1] == []


def test_a_renamed_node_counts_once_by_its_new_name():
    job("a.h5", "n2", *SUM, faults="GPU-n2-1/sum/wrong")
    shutil.copy("a.h5", "b.h5")
    with h5py.File("b.h5", "a") as file:
        file.attrs["start_time"] = "2031-01-01T00:00:00Z"
        for column in ("ranks/node", "nodes/node", "components/node", "components/name"):
            file[column][...] = [b"gpu02" if name == b"n2" else name for name in file[column]]
    assert analyze("verdict", "a.h5", "b.h5", "--exclude").stdout == "gpu02\n"
    assert "tested 2 of 2 GPUs on 1 of 1 node" in analyze("verdict", "a.h5", "b.h5").stdout


def test_one_network_fault_hides_no_other():
    faults = "GPU-n1-0/rail/slow=3,GPU-n3-0/rail/wrong"
    options = ("--only", "nccl", "--elements", "2^26", *QUICK)
    job("r.h5", "n1 n2 n3 n4 n5 n6", *options, faults=faults, gpus=1)
    assert verdict_on("r.h5")[1] == [
        ("fail", "n1", "slow-network"),
        ("fail", "n3", "network-error"),
    ]
