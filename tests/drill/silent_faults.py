"""The other findings that speed does not show, each with the healthy case that resembles it."""

from scenario import (
    GPU,
    Scenario,
    sxid,
    xid,
)

RESET = ("fail", GPU, "reset-required", "reset-gpu")
HISTORY = ("note", GPU, "old-xid", "none")
WRONG = ("fail", GPU, "wrong-result", "replace-gpu")
HEADER = "NVRM: GPU at PCI:0000:01:00: GPU-5096"


def logged(name, lines, expected, faults=""):
    return Scenario(name, faults, expected, only="sum", log=tuple(lines))


def read(name, fault, expected=None, who=GPU):
    return Scenario(name, f"{who}/nvml/{fault}", expected, only="sum")


def stressed(name, benchmark, fault, expected=None, who=GPU):
    return Scenario(name, f"{who}/{benchmark}/{fault}", expected, only=f"sum,{benchmark}")


SILENT_FAULTS = [
    read("An Xid during the run that calls for a reset", "xid=109", RESET),
    logged("An Xid in the log that calls for a reset", [xid(62)], RESET),
    logged("The same, and the driver has started the GPU anew", [xid(62), HEADER], HISTORY),
    logged("The same, and the driver asks for nothing", [xid(62)], HISTORY, "*/nvml/recovery=0"),
    logged(
        "A memory error that no remapping followed",
        [xid(48)],
        ("fail", GPU, "unrepaired-memory", "diagnose-gpu"),
    ),
    logged("A GPU's power cable is off", [xid(54)], ("fail", GPU, "xid-power", "check-power")),
    logged(
        "An Xid that NVIDIA lists no action for",
        [xid(999)],
        ("warn", GPU, "unknown-xid", "ask-vendor"),
    ),
    logged("An Xid to ignore", [xid(92)], ("note", GPU, "harmless-xid", "none")),
    logged(
        "The Xid of a killed job", [xid(45)], ("note", GPU, "xid-cleanup", "restart-fabric-manager")
    ),
    logged("A fatal SXid", [sxid("Fatal")], ("fail", "n2", "nvswitch-error", "reset-gpu-fabric")),
    logged(
        "An SXid that is not fatal", [sxid("Non-fatal")], ("note", "n2", "harmless-xid", "none")
    ),
    read("The driver asks for a reset", "recovery=1", RESET),
    read(
        "The driver asks for a reboot",
        "recovery=2",
        ("fail", "n2", "reboot-required", "reboot-node"),
        "GPU-n2-*",
    ),
    read("A driver that tells none of this", "old-driver", who="*"),
    Scenario(
        "Memory too hot",
        f"{GPU}/nvml/memory-temperature=96",
        ("fail", GPU, "thermal", "check-cooling"),
    ),
    Scenario("Memory warm", f"{GPU}/nvml/memory-temperature=90"),
    read(
        "Power brakes between readings",
        "brake-ns=200000000",
        ("fail", GPU, "power-brake", "check-power"),
    ),
    read("A few PCIe replays", "replays=5"),
    read("A few NVLink CRC errors", "nvlink-crc=20"),
    read(
        "The same NVLinks down on every GPU of a board",
        "nvlinks-up=12",
        ("fail", "fleet", "nvlink-down", "reset-gpu"),
        "*",
    ),
    read(
        "GPUs still wait for the fabric manager",
        "fabric=2",
        ("warn", "n2", "fabric-manager", "restart-fabric-manager"),
        "GPU-n2-*",
    ),
    read(
        "An NVLink fabric of limited capacity",
        "fabric-health=3",
        ("warn", "n2", "fabric-limited", "check-gpu-fabric"),
        "GPU-n2-*",
    ),
    Scenario(
        "A node with twice the memory",
        "",
        ("note", "n2", "odd-setting", "check-settings"),
        only="sum",
        memory=(2015, 2016),
    ),
    Scenario("A kernel that keeps a little more memory", only="sum", memory=(1004, 1008)),
    stressed("One wrong answer of one SM", "sm", "wrong=17", WRONG),
    stressed("Every SM gives the same wrong answer", "sm", "all-wrong", WRONG),
    stressed("An SM misreads its own number", "sm", "misread=17", WRONG),
    stressed("SMs are numbered with gaps", "sm", "gaps"),
    stressed("One slow SM", "sm", "slow=17", ("fail", GPU, "slow-sm", "retest-gpu")),
    stressed("Each SM held up once", "sm", "none"),
    stressed(
        "An SM that the test cannot reach",
        "sm",
        "unreached=17",
        ("note", GPU, "unreached-sm", "fix-job"),
    ),
    stressed("One GPU's products have other bits", "compute", "odd-bits", WRONG),
    stressed(
        "Slow only beside copies", "overlap", "slow=2", ("fail", GPU, "slow-overlap", "retest-gpu")
    ),
    stressed("All GPUs slower beside copies", "overlap", "slow=1.5", who="*"),
    stressed(
        "Slow host memory",
        "host-memory",
        "slow=1.5",
        ("fail", "n2", "slow-host-memory", "check-dimms"),
        "n2",
    ),
    stressed("Host memory a twentieth slower", "host-memory", "slow=1.05", who="n2"),
]
