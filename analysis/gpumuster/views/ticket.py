"""What a vendor asks for about one GPU or node, as plain text."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import Any

import pandas as pd

from gpumuster import text
from gpumuster.file.results import InputError
from gpumuster.verdict.findings import Finding
from gpumuster.verdict.timeline import Dated, crosses_nodes
from gpumuster.views.printing import codes_text
from gpumuster.views.ticket_evidence import measured_lines, observed_lines, reading_lines

UNKNOWN = "not recorded"


def ticket_lines(timeline: Sequence[Dated], gpu: str | None, node: str | None) -> list[str]:
    """`gpu` is a UUID, the start of one, or a serial number."""
    column, name = (
        ("gpu_uuid", _uuid_of(timeline, gpu)) if gpu is not None else ("node", node or "")
    )
    tried = [(dated, dated.run.ranks[dated.run.ranks[column] == name]) for dated in timeline]
    tried = [
        (dated, ranks) for dated, ranks in tried if len(ranks) or _parts(dated, column, name).any()
    ]
    if not tried:
        nodes = {known for dated in timeline for known in dated.run.ranks["node"]}
        raise InputError(
            f"--node: '{name}' is not in these files, which have {text.host_list(nodes)}"
        )
    found = [
        [each for each in dated.result.findings if _is_about(each, ranks, name)]
        for dated, ranks in tried
    ]
    # The run that the ticket rests on: the latest with a finding, or else the latest.
    shown = max(range(len(tried)), key=lambda number: (bool(found[number]), number))
    dated, ranks = tried[shown]
    causes = ", ".join(dict.fromkeys(each.cause for each in found[shown])) or "no finding"
    is_over = bool(found[shown]) and not found[-1]
    title = text.subject(text.records(ranks)[0]) if gpu is not None and len(ranks) else name
    sections = {
        "Hardware": _hardware(dated, ranks, _parts(dated, column, name), gpu is not None),
        "Findings, by date in UTC": [
            line
            for (each, _), findings in zip(tried, found, strict=True)
            for line in [
                f"{each.date}  {one.verdict}: {one.message}. {one.advice} {codes_text(one)}"
                for one in findings
            ]
            or [f"{each.date}  no finding"]
        ],
        f"Measured on {dated.date}": list(measured_lines(dated.run, dated.result, ranks)),
        "Lowest and highest readings under load": reading_lines(dated.run, ranks),
        "Xids and other reports of the hardware": [
            line
            for each, _ in tried
            for line in observed_lines(each.run, _parts(each, column, name))
        ]
        or ["none"],
        "Not checked": dated.result.not_checked,
        "The run": _provenance(dated),
        "To see it again": _commands(dated, ranks, found[shown]),
    }
    lines = [
        f"Subject: {title}: {causes}" + (" (the latest run has no finding)" if is_over else "")
    ]
    for heading, body in sections.items():
        lines += ["", heading, *(f"  {line}" for line in body)] * bool(body)
    return lines


def _uuid_of(timeline: Sequence[Dated], given: str) -> str:
    parts = pd.concat([dated.run.components for dated in timeline])
    gpus = parts[parts["kind"] == "gpu"].drop_duplicates("name")
    given, names = given.strip().lower(), gpus["name"].str.lower()
    exact = gpus[(names == given) | (gpus["serial"].str.lower() == given)]
    matches = exact if len(exact) else gpus[names.str.startswith((given, f"gpu-{given}"))]
    if given and len(matches) == 1:
        return str(matches["name"].iloc[0])
    problem = (
        "matches several"
        if given and len(matches)
        else "is no UUID or serial number in these files, which have"
    )
    known = text.in_natural_order((matches if len(matches) else gpus)["name"])
    raise InputError(
        f"--gpu: '{given}' {problem}: {', '.join(known[:8]) or 'none'}{', ...' * (len(known) > 8)}"
    )


def _parts(dated: Dated, column: str, name: str) -> pd.Series[bool]:
    """Of the components that this run knows. A merged file lists those of all its runs."""
    run, parts = dated.run, dated.run.components
    is_known = parts["name"].isin(run.ranks["gpu_uuid"]) | parts.index.isin(
        run.observations["component"]
    )
    is_known |= (parts["kind"] != "gpu") & parts["node"].isin(run.ranks["node"])
    return is_known & (parts["node" if column == "node" else "name"] == name)


def _is_about(found: Finding, ranks: pd.DataFrame, name: str) -> bool:
    if name in (found.node, *found.nodes, *found.gpus):
        return True
    # The host's path to a GPU is the node's finding, and names that GPU.
    return found.node in set(ranks["node"]) and f"({name})" in found.message


def _known(value: Any, form: str = "{}") -> str:
    return UNKNOWN if value == "" or pd.isna(value) else form.format(value)


def _hardware(
    dated: Dated, ranks: pd.DataFrame, is_own: pd.Series[bool], is_gpu: bool
) -> list[str]:
    facts = []
    gpus = text.records(
        ranks[ranks["gpu_uuid"] != ""].drop_duplicates("gpu_uuid").sort_values("pci_address")
    )
    for host in text.records(ranks.head(1)):
        facts += [
            [
                "node",
                host["node"]
                + f" ({host['hostname']})" * (host["hostname"] not in ("", host["node"])),
            ],
            ["processor", _known(host["cpu_model"])],
            ["host memory", _known(host["host_memory_bytes"] / 2**30, "{:.0f} GiB")],
            ["kernel", _known(host["kernel"])],
            ["driver", _known(ranks["driver"].max())],
        ]
    for gpu in gpus if is_gpu else []:
        facts += [
            ["model", gpu["gpu_model"]],
            ["serial number", _known(gpu["serial"])],
            ["UUID", gpu["gpu_uuid"]],
            ["VBIOS", _known(gpu["vbios"])],
            ["slot", _known(gpu["slot"])],
            ["PCI address", _known(gpu["pci_address"])],
            ["nvidia-smi index", _known(gpu["gpu_index"], "{:.0f}")],
            ["power limit", _known(gpu["power_limit_w"], "{:.0f} W")],
            ["ECC", _known(gpu["ecc_mode"])],
        ]
    for gpu in [] if is_gpu else gpus:
        facts.append(
            [
                text.gpu_name(gpu),
                f"{gpu['gpu_model']}, serial {_known(gpu['serial'])}, VBIOS "
                f"{_known(gpu['vbios'])}, slot {_known(gpu['slot'])}",
            ]
        )
    for part in text.records(dated.run.components[is_own]):
        if part["kind"] == "port":
            facts.append(
                [
                    part["name"],
                    f"{part['link_layer']} {part['model']}, GUID {_known(part['serial'])}, "
                    f"firmware {_known(part['firmware'])}",
                ]
            )
        elif part["kind"] == "gpu" and part["name"] not in set(ranks["gpu_uuid"]):
            facts.append(
                [
                    f"{part['node']} GPU at {part['pci_address']}",
                    f"{part['name']}, known only from the kernel's log",
                ]
            )
    return text.table([], facts, "ll").splitlines()


def _provenance(dated: Dated) -> list[str]:
    names = [
        "cluster",
        "job",
        "start_time",
        "command_line",
        "version",
        "commit",
        "cuda_version",
        "cublas_version",
        "nccl_version",
    ]
    facts = [
        [name.replace("_", " "), dated.run.attrs[name]]
        for name in names
        if dated.run.attrs.get(name)
    ]
    return text.table([], [["file", dated.file], *facts], "ll").splitlines()


def _commands(dated: Dated, ranks: pd.DataFrame, findings: list[Finding]) -> list[str]:
    node = next(iter([*ranks["node"], *(found.node for found in findings)]), "")
    if not text.is_host_name(node):
        return []
    names = [dated.benchmarks_behind(found) for found in findings]
    options = (
        ["--only", ",".join(dict.fromkeys(name for own in names for name in own))]
        if names and all(names)
        else []
    )
    # The cases must be the same, or the earlier run is no baseline for them.
    words = shlex.split(str(dated.run.attrs.get("command_line", "")).replace("=", " "))
    for flag in (
        "--suite",
        "--expect-gpus",
        *(["--soak"] if not options or "compute" in options[1] else []),
    ):
        options += words[words.index(flag) :][:2] if flag in words else []
    nodes = ["--nodes=3"] if any(map(crosses_nodes, findings)) else []
    baseline = (
        ["--baseline", str(dated.file)]
        if (dated.result.assessed["compared"] & dated.result.assessed["steady"]).any() and not nodes
        else []
    )
    return [
        shlex.join(
            [
                "sbatch",
                "--wait",
                f"--nodelist={node}",
                *nodes,
                "jobs/gpumuster.sbatch",
                *options,
                "-o",
                "again.h5",
            ]
        ),
        shlex.join(["gpumuster-analyze", "verdict", "again.h5", *baseline]),
    ]
