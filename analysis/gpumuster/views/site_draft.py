"""A site file that describes a good run, for its owner to edit."""

from __future__ import annotations

import glob
import json
import math
from collections import defaultdict
from collections.abc import Iterator

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.site.readings import READERS, Reading
from gpumuster.machine.rules import RULES

# Nodes that differ in one of these get a table each.
KIND = ("gpus", "gpu_model", "power_limit_w", "ports", "port_gbit_s")
# Healthy runs of one machine differ by a few percent.
SHARE_OF_SLOWEST = 0.95


def _quoted(value: str) -> str:
    """Without control characters, a string of JSON's is one of TOML's."""
    return json.dumps(text.printable(value), ensure_ascii=False)


def _wanted(key: str, readings: list[Reading]) -> str:
    """Empty where the run does not give all those nodes one value."""
    rule, values = RULES["clauses"][key], {value for each in readings for value in each.values}
    if any(each.lacking or not each.values for each in readings):
        return ""
    if rule["type"] == "pattern":
        patterns = [_quoted(glob.escape(str(value))) for value in sorted(values)]
        return patterns[0] if len(patterns) == 1 else f"[{', '.join(patterns)}]"
    least = min(map(float, values))
    if key == "allreduce_gb_s":
        least = math.floor(SHARE_OF_SLOWEST * least)
    elif key == "soak_hours":
        least = math.floor(100 * least) / 100
    return f"{least:g}" * (least > 0 and (rule["is"] != "exactly" or len(values) == 1))


def draft_lines(facts: Facts, nodes: list[str]) -> Iterator[str]:
    """For those nodes of the run."""
    readings = {key: defaultdict(Reading, READERS[key](facts)) for key in RULES["clauses"]}
    kinds = defaultdict(list)
    for node in nodes:
        kinds[tuple(readings[key][node].values for key in KIND)].append(node)
    yield f"# What {text.plural(len(nodes), 'node')} showed. Correct it to what was ordered."
    for alike in kinds.values():
        yield from ("", "[[expect]]")
        if len(kinds) > 1:
            yield f"nodes = {_quoted(text.host_list(alike))}"
        for key, own in readings.items():
            if wanted := _wanted(key, [own[node] for node in alike]):
                yield f"{key} = {wanted}"
