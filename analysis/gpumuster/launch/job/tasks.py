"""How many tasks each node of the job gets."""

from __future__ import annotations

from gpumuster.launch.job.allocation import Allocation, Node


def tasks_by_node(allocation: Allocation, on_gpus: bool, expect_gpus: int) -> dict[Node, int]:
    """One for each GPU, unless the job names a number. A node that gets none is left out."""
    nodes = allocation.nodes
    if on_gpus and any(node.gpus for node in nodes):
        nodes = [node for node in nodes if node.gpus]
    gpus = {node: node.gpus or expect_gpus or 1 for node in nodes}
    if allocation.tasks_per_gpu:
        return {node: count * allocation.tasks_per_gpu for node, count in gpus.items()}
    if allocation.tasks:
        return _dealt(allocation.tasks, gpus, allocation.tasks_per_node)
    return dict.fromkeys(nodes, allocation.tasks_per_node) if allocation.tasks_per_node else gpus


def _dealt(tasks: int, gpus: dict[Node, int], most: int) -> dict[Node, int]:
    """Round by round, so that every node gets one, and no GPU two while another has none."""
    counts = dict.fromkeys(gpus, 0)
    while tasks > 0:
        with_room = [node for node in gpus if not most or counts[node] < most]
        with_a_free_gpu = [node for node in with_room if counts[node] < gpus[node]]
        takers = (with_a_free_gpu or with_room)[:tasks]
        if not takers:
            break
        for node in takers:
            counts[node] += 1
        tasks -= len(takers)
    return counts
