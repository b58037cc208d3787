"""A verdict for other programs: JSON, JUnit's XML, and Prometheus's text."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import asdict
from datetime import datetime
from xml.etree import ElementTree

from gpumuster import text
from gpumuster.checks.outcomes import GRAVITY
from gpumuster.checks.outliers import VERDICTS
from gpumuster.file.results import Run
from gpumuster.verdict.findings import Finding
from gpumuster.verdict.result import Verdict
from gpumuster.verdict.waivers import WAIVED
from gpumuster.views.export import to_json
from gpumuster.views.printing import codes_text, waived_line


def as_json(result: Verdict, strict: bool) -> str:
    return to_json(
        {
            "complete": result.complete,
            "exclude": result.flagged_nodes(strict),
            "findings": [asdict(found) for found in result.findings],
            "waived": [asdict(found) for found in result.waived],
            "clauses": [asdict(clause) for clause in result.clauses],
            "notes": result.notes,
            "noted": [asdict(found) for found in result.noted],
            "checks": [vars(tally) | {"parts": len(tally.parts)} for tally in result.checks],
            "checked": result.checked,
            "not_checked": result.not_checked,
            "coverage": asdict(result.coverage),
            "gpus": text.records(result.gpus),
        }
    )


def as_junit(result: Verdict, strict: bool) -> str:
    """A test for each GPU and node, for each other part with a finding, and for the run itself. The
    tests that fail are those that make the exit status 1."""
    tests: dict[tuple[str, str], list[Finding]] = defaultdict(list)
    skipped = {}
    names = {}
    for gpu in text.records(result.gpus):
        tests[gpu["node"], "node"] = []
        if gpu["gpu_uuid"]:
            names[gpu["gpu_uuid"]] = key = gpu["node"], text.gpu_name(gpu)
            tests[key] = []
            if gpu["verdict"] == "inconclusive":
                skipped[key] = gpu["message"]
    for node in result.coverage.untested_nodes:
        tests[node, "node"] = []
        skipped[node, "node"] = "nothing was tested on it"
    for found in (*result.findings, *result.waived):
        own = (found.node, found.place or "node") if found.node else (found.kind, found.component)
        for key in [names[uuid] for uuid in found.gpus if uuid in names] or [own]:
            tests[key].append(found)
    tests["run", "complete"] = []

    suite = ElementTree.Element("testsuite", name="gpumuster")
    failing = set(map(id, result.flagged(strict)))
    for (group, name), findings in tests.items():
        test = _element(suite, "testcase", classname=group, name=name)
        said = [
            waived_line(found)
            if found.waiver
            else f"{found.verdict}: {found.message}. {found.advice} {codes_text(found)}"
            for found in findings
        ]
        if first := next((found for found in findings if id(found) in failing), None):
            _element(test, "failure", said, message=first.message, type=first.cause)
        elif (group, name) in skipped:
            _element(test, "skipped", message=skipped[group, name])
        elif (group, name) == ("run", "complete") and not result.is_whole:
            _element(test, "error", message="the run was cut short, or left something untested")
        elif said:
            _element(test, "system-out", said)
    _element(
        suite,
        "system-out",
        [
            *result.notes,
            *(f"not checked: {what}" for what in result.not_checked),
            *(f"contract: {clause}" for clause in result.clauses),
        ],
    )
    for attribute, tag in (
        ("tests", "."),
        ("failures", "failure"),
        ("errors", "error"),
        ("skipped", "skipped"),
    ):
        suite.set(attribute, str(len(suite.findall(f"testcase/{tag}"))))
    suites = ElementTree.Element("testsuites")
    suites.append(suite)
    ElementTree.indent(suites)
    return str(ElementTree.tostring(suites, "us-ascii", xml_declaration=True), "ascii")


def _element(
    parent: ElementTree.Element, tag: str, lines: list[str] | None = None, **attributes: str
) -> ElementTree.Element:
    """XML can hold no control character, however it is escaped."""
    element = ElementTree.SubElement(
        parent, tag, {key: text.printable(value) for key, value in attributes.items()}
    )
    element.text = "\n".join(map(text.printable, lines or []))
    return element


def as_prometheus(run: Run, result: Verdict) -> str:
    # Only this form needs it.
    from prometheus_client import CollectorRegistry, Gauge, generate_latest

    registry = CollectorRegistry()

    def gauge(
        name: str, about: str, labels: list[str], values: dict[tuple[str, ...], float]
    ) -> None:
        metric = Gauge(f"gpumuster_{name}", about, labels, registry=registry)
        for key, value in values.items():
            (metric.labels(*map(text.printable, key)) if labels else metric).set(value)

    levels = ", ".join(f"{number} {name}" for number, name in enumerate(VERDICTS))
    # No alert may fire for what is waived, not even one on its speed.
    gpus = [
        gpu | {"verdict": "pass", "excess": math.nan} if gpu["verdict"] == WAIVED else gpu
        for gpu in text.records(result.gpus)
        if gpu["gpu_uuid"]
    ]
    labels = ["node", "gpu", "pci_address", "uuid", "model"]
    keys = {
        gpu["gpu_uuid"]: (
            gpu["node"],
            f"{gpu['gpu_index']:.0f}" if gpu["gpu_index"] >= 0 else "",
            gpu["pci_address"],
            gpu["gpu_uuid"],
            gpu["gpu_model"],
        )
        for gpu in gpus
    }
    gauge(
        "gpu_verdict",
        f"The GPU's verdict: {levels}.",
        labels,
        {keys[gpu["gpu_uuid"]]: VERDICTS.index(gpu["verdict"]) for gpu in gpus},
    )
    gauge(
        "gpu_speed_ratio",
        "Its speed in its slowest case, over that of GPUs of the same model.",
        labels,
        {keys[gpu["gpu_uuid"]]: 1 / (1 + gpu["excess"]) for gpu in gpus if gpu["excess"] > -1},
    )

    nodes = dict.fromkeys(result.gpus["node"], "pass") | dict.fromkeys(
        result.coverage.untested_nodes, "inconclusive"
    )
    worse = [(gpu["node"], gpu["verdict"]) for gpu in gpus]
    worse += [(node, "inconclusive") for node in result.coverage.partly_tested_nodes]
    worse += [
        (node, found.verdict)
        for found in result.findings
        for node in {found.node, *found.nodes} - {""}
    ]
    for node, level in worse:
        nodes[node] = max(nodes.get(node, "pass"), level, key=GRAVITY.__getitem__)
    gauge(
        "node_verdict",
        f"The worst verdict on the node or a part of it: {levels}.",
        ["node"],
        {(node,): VERDICTS.index(level) for node, level in nodes.items()},
    )
    facts = ["verdict", "node", "kind", "component", "cause", "action"]
    for name, about, findings in (
        ("finding", "A finding, with its cause and action.", result.findings),
        ("waived_finding", "A finding that the site file waives.", result.waived),
    ):
        counts = Counter(tuple(getattr(found, fact) for fact in facts) for found in findings)
        gauge(name, about, facts, dict(counts))
    gauge("run_complete", "1 if the run reached its end.", [], {(): result.complete})
    if latest := max(run.start_times):
        started = datetime.fromisoformat(latest.replace("Z", "+00:00")).timestamp()
        gauge("run_start_timestamp_seconds", "When the latest run began.", [], {(): started})
    return generate_latest(registry).decode().removesuffix("\n")
