"""What the driver, the kernel's log and the counters report of a node and its parts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from gpumuster import text
from gpumuster.checks.facts import Facts
from gpumuster.checks.outcomes import NotChecked, Outcome, Passed
from gpumuster.file.results import Run


def check(facts: Facts) -> Iterator[Outcome]:
    gpus = facts.conditions.gpus[facts.conditions.gpus["gpu_uuid"] != ""]
    yield from (symptom for symptom in facts.conditions.observed if symptom.flags)
    done = {"PCIe links, clocks and ECC": gpus["was_read"].any(), "Xids": _has_read_xids(facts.run)}
    yield Passed(
        facts.parts_of(gpus["rank"][gpus["was_read"]]),
        "the limits of the health rules",
        "; ".join(what for what, is_done in done.items() if is_done),
    )
    # In merged files a GPU has a row for each of its runs.
    unread = gpus[~gpus.groupby("gpu_uuid")["was_read"].transform("any").astype(bool)]
    if count := unread["gpu_uuid"].nunique():
        words = f"PCIe links, clocks and ECC of {text.plural(count, 'GPU')}"
        yield NotChecked(words, facts.parts_of(unread["rank"]))
    yield from map(NotChecked, _unread_sources(facts.run))


def _has_read_xids(run: Run) -> bool:
    gpus = run.ranks[run.ranks["gpu_uuid"] != ""]
    return bool((~gpus["unread"].str.contains("Xid")).any())


def _unread_sources(run: Run) -> list[str]:
    """One entry for all the sources that equally many GPUs, or nodes, could not read."""
    lines = []
    for column, key, noun in (("unread", "gpu_uuid", "GPU"), ("unread_of_node", "node", "node")):
        rows = run.ranks[(run.ranks[key] != "") & (run.ranks[column] != "")]
        counts: Counter[str] = Counter()
        for entries, count in rows.drop_duplicates(key)[column].value_counts().items():
            counts.update(dict.fromkeys(str(entries).split("; "), count))
        for count in sorted(set(counts.values())):
            sources = ", ".join(source for source, own in counts.items() if own == count)
            lines.append(f"{sources} (on {text.plural(count, noun)})")
    return lines
