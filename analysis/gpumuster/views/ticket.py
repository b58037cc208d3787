"""What a vendor asks for about one GPU or node, as plain text."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from gpumuster import text
from gpumuster.checks.outcomes import Part, Symptom
from gpumuster.checks.work import test_names
from gpumuster.file.results import InputError, Run
from gpumuster.verdict.findings import Finding, Findings, crosses_nodes
from gpumuster.verdict.round import Round
from gpumuster.verdict.timeline import Timeline
from gpumuster.views.printing import codes_text
from gpumuster.views.ticket_evidence import measured_lines, observed_lines, reading_lines

UNKNOWN = "not recorded"
# Takes a node and then its possible partners, how many nodes the job needs, and the options of the
# run. Gives the words that submit it.
JobCommand = Callable[[Sequence[str], int, Sequence[str]], list[str]]


def ticket_lines(
    timeline: Timeline,
    files: Sequence[Path],
    gpu: str | None,
    node: str | None,
    job_command: JobCommand,
) -> list[str]:
    """`gpu` is a UUID, the start of one, or a serial number, which two GPUs of a module share."""
    run = timeline.run
    column, names = ("gpu_uuid", _uuids_of(run, gpu)) if gpu is not None else ("node", {node or ""})
    rounds = [
        own
        for own in (step.round for step in timeline.steps)
        # A dead host has no part in the file.
        if _parts(own.run, column, names).any() or node in own.result.flagged_nodes()
    ]
    if not rounds:
        nodes = text.host_list(run.ranks["node"])
        raise InputError(f"--node: '{node}' is not in these files, which have {nodes}")
    found = [
        {
            one: behind
            for one, behind in own.result.symptoms.items()
            if _is_about(one, behind, names)
        }
        for own in rounds
    ]
    standing = [each for each in timeline.ledger.standing if _names(each.symptom) & names]
    # The round that the ticket rests on: the latest with a finding that stands, or with any.
    stands = [any(each.origin is own for each in standing) for own in rounds]
    shown = max(
        range(len(rounds)), key=lambda number: (stands[number], bool(found[number]), number)
    )
    own, is_own = rounds[shown], _parts(rounds[shown].run, column, names)
    ranks = own.run.ranks[own.run.ranks[column].isin(names)]
    place = Part.of_node(node or own.run.components["node"][is_own].iloc[0])
    job = own.job_of(place)
    attrs = text.records(run["runs"].iloc[[job]])[0] if "runs" in run else run.attrs
    causes = ", ".join(dict.fromkeys(each.cause for each in found[shown])) or "no finding"
    is_over = bool(found[shown]) and not standing
    gpus = text.records(ranks.drop_duplicates("gpu_uuid")) if gpu is not None else []
    title = " and ".join(map(text.subject, gpus)) or " and ".join(sorted(names))
    sections = {
        "Hardware": _hardware(own.run, ranks, is_own, gpu is not None),
        "Findings, by date in UTC": [
            f"{text.date(each.start_of(place))}  {line}"
            for each, findings in zip(rounds, found, strict=True)
            for line in [
                f"{one.verdict}: {one.message}. {one.advice} {codes_text(one)}" for one in findings
            ]
            or ["no finding"]
        ],
        f"Measured on {text.date(own.start_of(place))}": list(
            measured_lines(own.run, own.result, ranks)
        ),
        "Lowest and highest readings under load": reading_lines(own.run, ranks),
        "Xids and other reports of the hardware": list(
            dict.fromkeys(observed_lines(run, _parts(run, column, names)))
        )
        or ["none"],
        "Not checked": own.result.not_checked,
        "The run": _provenance(files[job], attrs),
        "To see it again": _commands(own, place.node, found[shown], files[job], attrs, job_command),
    }
    lines = [
        f"Subject: {title}: {causes}" + (" (the latest run has no finding)" if is_over else "")
    ]
    for heading, body in sections.items():
        lines += ["", heading, *(f"  {line}" for line in body)] * bool(body)
    return lines


def _uuids_of(run: Run, given: str) -> set[str]:
    gpus = run.components[run.components["kind"] == "gpu"].drop_duplicates("name")
    given, names = given.strip().lower(), gpus["name"].str.lower()
    exact = gpus[(names == given) | (gpus["serial"].str.lower() == given)]
    matches = exact if len(exact) else gpus[names.str.startswith((given, f"gpu-{given}"))]
    if given and (len(matches) == 1 or exact["node"].nunique() == 1):
        return set(matches["name"])
    problem = (
        "matches several"
        if given and len(matches)
        else "is no UUID or serial number in these files, which have"
    )
    known = text.in_natural_order((matches if len(matches) else gpus)["name"])
    raise InputError(
        f"--gpu: '{given}' {problem}: {', '.join(known[:8]) or 'none'}{', ...' * (len(known) > 8)}"
    )


def _parts(run: Run, column: str, names: set[str]) -> pd.Series[bool]:
    return run.components["node" if column == "node" else "name"].isin(names - {""})


def _names(symptom: Symptom) -> set[str]:
    """The host's path to a GPU is the node's finding, and that GPU's too."""
    gpus = symptom.via if symptom.part.kind == "node" else ()
    return {
        symptom.part.name,
        symptom.part.node,
        *symptom.part.members,
        *(gpu.name for gpu in gpus),
    }


def _is_about(found: Finding, symptoms: Iterable[Symptom], names: set[str]) -> bool:
    return any(names & _names(symptom) for symptom in symptoms) or not names.isdisjoint(found.nodes)


def _known(value: Any, form: str = "{}") -> str:
    return UNKNOWN if value == "" or pd.isna(value) else form.format(value)


def _hardware(run: Run, ranks: pd.DataFrame, is_own: pd.Series[bool], is_gpu: bool) -> list[str]:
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
    for part in text.records(run.components[is_own]):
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


def _provenance(file: Path, attrs: dict[str, Any]) -> list[str]:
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
    facts = [[name.replace("_", " "), attrs[name]] for name in names if attrs.get(name)]
    return text.table([], [["file", file], *facts], "ll").splitlines()


def _benchmarks_behind(run: Run, symptom: Symptom) -> list[str]:
    """Those that a run needs to clear it. Empty where any would do, as for an Xid."""
    cases = run.cases.assign(test=test_names(run.cases)).iloc[run.outcomes["case"].unique()]
    is_behind = cases[["test", "benchmark", "rate_name"]].isin(symptom.tests).any(axis=1)
    is_behind |= cases["resource"].isin(symptom.loads) & (cases["role"] != "latency")
    if symptom.check.startswith("network."):
        is_behind |= (cases["role"] == "link") & (cases["resource"] == "network")
    return list(cases["benchmark"][is_behind])


def _needs_a_soak(run: Run, symptom: Symptom) -> bool:
    """What only a long load has shown, a short one does not clear."""
    cases = run.cases.assign(test=test_names(run.cases))
    # An earlier release's soak was one sustained load.
    is_long = (
        cases["role"] == "soak" if (cases["role"] == "soak").any() else cases["sustained"] == 1
    )
    is_behind = cases["test"].isin(symptom.tests) | cases["resource"].isin(symptom.loads)
    return bool((is_long & is_behind).any())


def _commands(
    own: Round, node: str, findings: Findings, file: Path, attrs: dict[str, Any], submit: JobCommand
) -> list[str]:
    if not text.is_host_name(node):
        return []
    symptoms = {(each.check, each.tests): each for behind in findings.values() for each in behind}
    names = [_benchmarks_behind(own.run, symptom) for symptom in symptoms.values()]
    only = ",".join(dict.fromkeys(name for some in names for name in some))
    options = ["--only", only] if names and all(names) else []
    # The cases must be the same, or the earlier run is no baseline for them.
    words = shlex.split(str(attrs.get("command_line", "")).replace("=", " "))
    soaks = not options or any(_needs_a_soak(own.run, each) for each in symptoms.values())
    for flag in ("--suite", "--expect-gpus", *["--soak"] * soaks):
        options += words[words.index(flag) :][:2] if flag in words else []
    nodes = 3 if any(map(crosses_nodes, findings)) else 1
    assessed = own.result.assessed
    has_peers = (assessed["compared"] & assessed["steady"]).any()
    baseline = ["--baseline", str(file)] if has_peers and nodes == 1 else []
    partners = text.in_natural_order({*own.run.ranks["node"]} - {node, *own.result.flagged_nodes()})
    return [
        shlex.join(submit([node, *partners], nodes, [*options, "-o", "again.h5"])),
        shlex.join(["gpumuster-analyze", "verdict", "again.h5", *baseline]),
    ]
