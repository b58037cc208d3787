"""Made-up outputs of other tools, in their forms."""

import json
from pathlib import Path

from click.testing import CliRunner

from gpumuster.commands.judging import verdict_command

H100 = "NVIDIA H100 80GB HBM3"
MIB, GIB = 1 << 20, 1 << 30
# Each one's program, whether its count is a rank's part, its redop and root.
PROGRAMS = {
    "allreduce": ("all_reduce_perf", False, "sum", -1),
    "allgather": ("all_gather_perf", True, "none", -1),
    "reduce-scatter": ("reduce_scatter_perf", True, "sum", -1),
    "all-to-all": ("alltoall_perf", True, "none", -1),
    "broadcast": ("broadcast_perf", False, "none", 0),
    "sendrecv": ("sendrecv_perf", False, "sum", -1),
}


def nccl_tests(
    bus, model=H100, nodes=1, gpus=8, collective="allreduce", size=8 * GIB, first_node=1, **more
):
    """`more` may have `is_named`, the count of `wrong` values, and NCCL's `messages`."""
    program, in_parts, redop, root = PROGRAMS[collective]
    ranks = nodes * gpus
    factor = (ranks - 1) / ranks if in_parts else 1
    factor = 2 * (ranks - 1) / ranks if collective == "allreduce" else factor
    lines = [f"# Collective test starting: {program}"] * more.get("is_named", False)
    lines += [f"# nThread 1 nGpus 1 minBytes 8 maxBytes {size} step: 4(factor) validation: 1"]
    lines += ["#", "# Using devices"]
    lines += [
        f"#  Rank {rank:2} Group  0 Pid {900 + rank:6} on {f'n{first_node + rank // gpus}':>10} "
        f"device {rank % gpus:2} [0000:1{rank % gpus:x}:00] {model}"
        for rank in range(ranks)
    ]
    lines += [f"n{first_node}:900:901 [0] NCCL INFO {each}" for each in more.get("messages", ())]
    lines += [
        "#       size         count      type   redop    root"
        + "     time   algbw   busbw #wrong" * 2
    ]
    for each, rate in ((size // 16, bus / 3), (size // 4, bus / 2), (size, bus)):
        count = each // 4 // (ranks if in_parts else 1)
        each = 4 * count * (ranks if in_parts else 1)
        way = f"  {each * factor / rate / 1e3:7.1f}  {rate / factor:6.2f}  {rate:6.2f} "
        wrong = more.get("wrong", 0)
        in_place = "N/A" if collective in ("all-to-all", "sendrecv") else wrong
        lines += [
            f"{each:12}  {count:12}     float  {redop:>6}  {root:6}{way}{wrong:6}{way}{in_place:>6}"
        ]
    lines += [f"# Out of bounds values : {'3 FAILED' if more.get('wrong') else '0 OK'}"]
    return "\n".join([*lines, f"# Avg bus bandwidth    : {bus / 2:g} ", "#", ""])


def nvbandwidth(rate, model=H100, gpus=8, kind="one way"):
    """`rate` may be a function of the row and the column."""
    test, title = {
        "one way": ("device_to_device_memcpy_write_ce", "GPU(row) <- GPU(column)"),
        "both ways": (
            "device_to_device_bidirectional_memcpy_read_ce",
            "GPU(row) <-> GPU(column) Total",
        ),
        "host": ("host_to_device_memcpy_ce", "CPU(row) -> GPU(column)"),
    }[kind]
    lines = ["nvbandwidth Version: v0.8", "Driver Version: 580.1", "", "n1"]
    lines += [f"Device {gpu}: {model} (00000000:1{gpu}:00)" for gpu in range(gpus)]
    lines += ["", f"Running {test}.", f"memcpy CE {title} bandwidth (GB/s)"]
    lines += ["  " + "".join(f"{gpu:10}" for gpu in range(gpus))]
    for row in range(1 if kind == "host" else gpus):
        cells = [
            "N/A"
            if row == column and kind != "host"
            else f"{rate(row, column) if callable(rate) else rate:.2f}"
            for column in range(gpus)
        ]
        lines += [f"{row:2}" + "".join(f"{cell:>10}" for cell in cells)]
    return "\n".join([*lines, "", f"SUM {test} 1234.56", ""])


# Each field's path in text and in XML, and its value on a healthy GPU.
SMI = {
    "model": ("Product Name", "product_name", H100),
    "recovery": ("GPU Recovery Action", "gpu_recovery_action", "None"),
    "max-generation": ("PCI/PCIe Generation/Max", "pci/pcie_gen/max_link_gen", "5"),
    "generation": ("PCI/PCIe Generation/Current", "pci/pcie_gen/current_link_gen", "5"),
    "max-width": ("PCI/Link Width/Max", "pci/link_widths/max_link_width", "16x"),
    "width": ("PCI/Link Width/Current", "pci/link_widths/current_link_width", "16x"),
    "state": ("Performance State", "performance_state", "P0"),
    "brake": (
        "Clocks Event Reasons/HW Power Brake Slowdown",
        "clocks_event_reasons/clocks_event_reason_hw_power_brake_slowdown",
        "Not Active",
    ),
    "ecc": (
        "ECC Errors/Volatile/DRAM Uncorrectable",
        "ecc_errors/volatile/dram_uncorrectable",
        "0",
    ),
    "old-ecc": (
        "ECC Errors/Aggregate/DRAM Uncorrectable",
        "ecc_errors/aggregate/dram_uncorrectable",
        "0",
    ),
    "pending": ("Remapped Rows/Pending", "remapped_rows/remapped_row_pending", "No"),
    "failed": (
        "Remapped Rows/Remapping Failure Occurred",
        "remapped_rows/remapped_row_failure",
        "No",
    ),
    "memory": ("Temperature/Memory Current Temp", "temperature/memory_temp", "40 C"),
    "limit": (
        "GPU Power Readings/Current Power Limit",
        "gpu_power_readings/current_power_limit",
        "700.00 W",
    ),
    "default": (
        "GPU Power Readings/Default Power Limit",
        "gpu_power_readings/default_power_limit",
        "700.00 W",
    ),
    "fabric": ("Fabric/State", "fabric/state", "Completed"),
    "status": ("Fabric/Status", "fabric/status", "Success"),
    "processes": ("Processes", "processes", "a & b"),
}


def _nested(fields, form, indent=1):
    tree = {}
    for path, value in fields:
        head, _, rest = path.partition("/")
        tree.setdefault(head, []).append((rest, value))
    for name, inside in tree.items():
        space = "    " * indent
        if not inside[0][0]:
            value = inside[0][1]
            yield f"{space}<{name}>{value}</{name}>" if form else f"{space}{name:38} : {value}"
        else:
            yield f"{space}<{name}>" if form else space + name
            yield from _nested(inside, form, indent + 1)
            yield from [f"{space}</{name}>"] * form


def nvidia_smi(as_xml=False, gpus=4, host="n1", **of_gpu_1):
    lines = ["=========NVSMI LOG=========", "Driver Version : 580.1", f"Attached GPUs  : {gpus}"]
    if as_xml:
        lines = ['<?xml version="1.0" ?>', "<nvidia_smi_log>"]
        lines += [f"<attached_gpus>{gpus}</attached_gpus>"]
    for gpu in range(gpus):
        own = of_gpu_1 if gpu == 1 else {}
        fields = [("uuid" if as_xml else "GPU UUID", f"GPU-{host}-{gpu}")]
        fields += [(row[as_xml], own.get(name, row[2])) for name, row in SMI.items()]
        lines += [f'<gpu id="00000000:1{gpu}:00.0">' if as_xml else f"GPU 00000000:1{gpu}:00.0"]
        lines += [*_nested(fields, as_xml), "</gpu>" * as_xml]
    return "\n".join([*lines, "</nvidia_smi_log>" * as_xml, ""])


def ibstat(*ports):
    """Each is a state and a rate, and may have a link layer and a card."""
    lines = []
    for number, (state, rate, *rest) in enumerate(ports):
        layer, card = [*rest, *["InfiniBand", number][len(rest) :]]
        lines += [f"CA 'mlx5_{number}'", f"\tCA type: MT412{9 if layer == 'InfiniBand' else 5}"]
        lines += ["\tNumber of ports: 1", f"\tNode GUID: 0xa{number:x}1"]
        lines += [f"\tSystem image GUID: 0xb{card:x}1", "\tPort 1:", f"\t\tState: {state}"]
        lines += [f"\t\tRate: {rate}", f"\t\tLink layer: {layer}"]
    return "\n".join([*lines, ""])


def verdict_of(*arguments):
    """The JSON of `verdict`, with its `status`. An argument with several lines is a file's text.
    It runs in this process, and a refusal is an `InputError`."""
    words = []
    for number, argument in enumerate(arguments):
        if isinstance(argument, bytes) or "\n" in str(argument):
            data = argument if isinstance(argument, bytes) else argument.encode()
            Path(argument := f"output-{number}.txt").write_bytes(data)
        words.append(str(argument))
    result = CliRunner().invoke(
        verdict_command, [*words, "--json"], standalone_mode=False, catch_exceptions=False
    )
    return json.loads(result.stdout) | {"status": result.return_value}


def said(*arguments):
    answer = verdict_of(*arguments)
    found = [(each["verdict"], each["component"], each["cause"]) for each in answer["findings"]]
    return answer["status"], sorted(found)
