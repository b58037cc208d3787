"""A copy of the kernel's log counts only for its own node, and only if it can be read."""

import bz2
import io
import zipfile
from pathlib import Path

import pytest

from launching import FAULTY, TOP, analyze, refusal, run
from stand_ins import job, verdict_on

XID = "NVRM: Xid (PCI:0000:01:00): 119, pid=7, Timeout waiting for RPC from GSP!"
BOOT, LINE = "[    1.000000] Linux version 6.8\n", f"[    9.000000] {XID}\n"
SUM = ("--only", "sum")
ON_N2 = (1, [("fail", "GPU-n2-1", "hang")])


def zipped(text):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("log", text)
    return data.getvalue()


def check(log):
    Path("log").write_bytes(log.encode() if isinstance(log, str) else log)
    return run(FAULTY, "check", "--kernel-log", "log")


@pytest.mark.parametrize(
    ("log", "status"),
    [
        (BOOT, 0),
        (BOOT + LINE, 1),
        (LINE.replace("9.0", "0.5") + BOOT.replace("1.0", "0.0"), 3),
        (BOOT + f"\x1b[32m[    9.000000] \x1b[0m\x1b[33mNVRM\x1b[0m{XID[4:]}\n", 1),
        ((BOOT + LINE).replace("\n", "\r\n"), 1),
        (LINE + BOOT, 3),
        (BOOT + LINE.replace("(PCI:", "\n(PCI:"), 3),
        ("", 3),
        ("dmesg: read kernel buffer failed: Operation not permitted\n", 3),
    ],
)
def test_a_log_is_read_as_saved_or_is_not_checked(log, status):
    result = check(log)
    assert (result.returncode, "the kernel log (" in result.stdout) == (status, status == 3)


@pytest.mark.parametrize(
    "log",
    [
        bz2.compress((BOOT + LINE).encode()),
        zipped(BOOT + LINE),
        (BOOT + LINE).encode("utf-16-le"),
        (TOP / "tests/data/format-1-xid.h5").read_bytes(),
    ],
    ids=["bzip2", "zip", "UTF-16", "HDF5"],
)
def test_what_is_no_text_is_refused(log):
    assert "--kernel-log" in refusal(check(log))


def test_a_line_counts_for_its_host_alone():
    lines = [f"Dec 29 10:00:00 n2 kernel: {XID}", "Dec 29 10:05:00 n1 kernel: Linux version 6.8"]
    Path("log").write_text("\n".join([*lines, "Dec 29 10:06:00 n3 kernel: usb 1-1: new\n"]))
    job("r.h5", "n1 n2 n3", *SUM, "--kernel-log", "log")
    assert verdict_on("r.h5") == ON_N2


def test_each_node_can_have_its_own_copy():
    for node in ("n1", "n2", "n3"):
        Path(f"{node}.log").write_text(BOOT + LINE * (node == "n2"))
    job("r.h5", "n1 n2 n3", *SUM, "--kernel-log", "%n.log")
    assert verdict_on("r.h5") == ON_N2


def test_one_copy_for_several_nodes_drains_none():
    Path("log").write_text(BOOT + LINE)
    assert job("r.h5", "n1 n2", *SUM, "--kernel-log", "log").returncode == 3
    for node in ("n1", "n2"):
        job(f"{node}.h5", node, *SUM, "--kernel-log", "log")
    assert verdict_on("r.h5") == verdict_on("n1.h5", "n2.h5") == (3, [])
    assert "%n.log" in analyze("verdict", "r.h5").stdout
    assert verdict_on("n2.h5") == ON_N2
