"""Names the node that shows fewer GPUs than nodes of its kind, where no number was asked for."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import Outcome, Part, Passed, Symptom
from gpumuster.checks.wiring import LIKE, gpu_counts
from gpumuster.checks.work import GPU_COUNT, nodes_showing

AGAINST = "the GPUs of nodes of the same kind"


def check(facts: Facts) -> Iterator[Outcome]:
    run = facts.run
    stated = run.nodes.groupby("node")[["gpus_expected", "gpus_allocated"]].max().max(axis=1)
    nodes = run.ranks.loc[run.ranks["gpu_uuid"] != "", ["node", *LIKE]].drop_duplicates("node")
    nodes = nodes.assign(count=nodes["node"].map(gpu_counts(run)), stated=nodes["node"].map(stated))
    yield Passed([], AGAINST, parts_in=partial(nodes_showing, run))
    for _, like in nodes.groupby(LIKE):
        usual = like["count"].quantile(0.5, interpolation="higher")
        # Servers are also sold half full.
        is_short = (like["count"] < usual) & ((2 * like["count"] > usual) | (usual == 2))
        for node in text.records(like[is_short & ~(like["stated"] > 0)]):
            yield Symptom(
                Part.of_node(node["node"]),
                "warn",
                "fewer-gpus",
                f"shows {text.plural(int(node['count']), 'GPU')}, where other nodes of its kind "
                f"have {usual:.0f}",
                stands_out=True,
                tests=frozenset({f"{GPU_COUNT}{usual:.0f}"}),
            )
        if len(like) > 1:
            yield Passed(list(map(Part.of_node, like["node"])), AGAINST, parts_in=lambda _: [])
