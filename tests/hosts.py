"""The files of a made-up host, for FAKE_ROOT."""

from pathlib import Path


def write_host(root, numa_gib=(1007, 1008), more=None):
    files = {
        "proc/cpuinfo": "processor\t: 0\nmodel name\t: Xeon 8480\nflags\t: fpu vmx",
        "proc/meminfo": f"MemTotal: {sum(numa_gib) << 20} kB",
        "proc/sys/kernel/osrelease": "6.8.0",
        **(more or {}),
    }
    for number, size in enumerate(numa_gib):
        folder = f"sys/devices/system/node/node{number}"
        files[f"{folder}/meminfo"] = f"Node {number} MemTotal: {size << 20} kB"
        files[f"{folder}/cpulist"] = number
    for name, text in files.items():
        (Path(root) / name).parent.mkdir(parents=True, exist_ok=True)
        (Path(root) / name).write_text(f"{text}\n")


def write_port(root, name, state="ACTIVE", board="A", gbit=400, layer="InfiniBand"):
    folder = Path(root, "sys/class/infiniband", name)
    (folder / "ports/1/counters").mkdir(parents=True, exist_ok=True)
    files = {"link_layer": layer, "state": state, "rate": gbit, "counters/link_downed": 0}
    for file, text in files.items():
        (folder / "ports/1" / file).write_text(f"{text}\n")
    (folder / "board_id").write_text(f"{board}\n")
    (folder / "fw_ver").write_text("28.39.1002\n")
    return folder
