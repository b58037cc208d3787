"""Which NVLinks are up in the output of `nvidia-smi nvlink -s`."""

from __future__ import annotations

import re

from gpumuster.file.tools.nvidia_smi import TOOL
from gpumuster.file.tools.record import Output, Record

GPU = re.compile(r"GPU (\d{1,3}): (.+) \(UUID: (\S+)\)$")
LINK = re.compile(r"Link (\d{1,2}): (?:(\d{1,4}(?:\.\d+)?) GB/s|<inactive>)$")
ALL_DOWN = re.compile(r"NVML: .*all links are inactive", re.IGNORECASE)


def is_in(line: str) -> bool:
    return bool(LINK.match(line) or ALL_DOWN.match(line))


def read(output: Output, record: Record) -> None:
    gpus: list[tuple[re.Match[str], dict[int, float]]] = []
    for line in output.lines:
        if found := GPU.match(line):
            gpus.append((found, {}))
        elif gpus and is_in(line):
            found = LINK.match(line)
            gpus[-1][1][int(found[1]) if found else -1] = float((found and found[2]) or 0)
    gpus = [(gpu, links) for gpu, links in gpus if links]
    if not gpus:
        raise output.cut_off("before its first GPU")
    (first, of_first), (last, of_last) = gpus[0], gpus[-1]
    is_short = first[2] == last[2] and len(of_last) < len(of_first) and -1 not in of_last
    if is_short or (output.lines[-1].startswith(("Link", "GPU")) and not is_in(output.lines[-1])):
        raise output.cut_off(f"in the links of GPU {last[1]}")
    record.node(output.node, output.is_host_named)
    for gpu, links in gpus:
        uuid = gpu[3] if record.is_new(gpu[3]) else ""
        rank = record.gpu(output.node, TOOL, int(gpu[1]), gpu_uuid=uuid, gpu_model=gpu[2])
        up = [1e9 * rate for rate in links.values() if rate]
        rank.setdefault("gpus_in_node", int(last[1]) + 1)
        rank |= {"nvlinks_up": len(up), "nvlink_rate": min(up, default=0)}
        record.source(rank["component"], "nvlinks", True)
        if len(up) == len(links) or rank.get("is_in_slices"):
            continue
        if -1 in links:
            record.observe(rank["component"], "nvlinks-inactive", TOOL, value=0)
        else:
            down = [str(number) for number, rate in links.items() if not rate]
            part = f"NVLink{'s' * (len(down) > 1)} {','.join(down)}"
            seen = {"part": part, "value": len(up), "reference": len(links)}
            record.observe(rank["component"], "nvlink-down", TOOL, **seen)
