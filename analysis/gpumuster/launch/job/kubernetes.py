"""What the launcher of an MPIJob asks of Kubernetes: the switches above its workers' nodes."""

from __future__ import annotations

import http.client
import json
import ssl
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import pairwise
from pathlib import Path

from gpumuster import text
from gpumuster.launch.job import log
from gpumuster.launch.job.status import SetUpError

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
OWN_LABELS = "GPUMUSTER_TOPOLOGY_LABELS"
# Each from the top down: NVIDIA's Topograph, now and earlier, and then AWS, Google and Oracle.
KNOWN_LABELS = [
    [f"fabric.topograph.run/tier-{tier}" for tier in (4, 3, 2, 1, 0)],
    [
        f"network.topology.nvidia.com/{level}"
        for level in ("datacenter", "core", "spine", "block", "leaf")
    ],
    [f"topology.k8s.aws/network-node-layer-{layer}" for layer in (1, 2, 3, 4)],
    [f"cloud.google.com/gce-topology-{level}" for level in ("block", "subblock")],
    [
        f"oci.oraclecloud.com/rdma.{level}_id"
        for level in ("hpc_island", "network_block", "local_block")
    ],
]

Labels = Mapping[str, Mapping[str, str]]


def is_launcher(environment: Mapping[str, str]) -> bool:
    return environment.get("K_MPI_JOB_ROLE") == "launcher"


def topology_of(nodes: Sequence[str], environment: Mapping[str, str]) -> bytes | None:
    """As a topology.conf. Without one the job tests all else, and its log says why."""
    try:
        labels = _labels_of(nodes, environment)
    except (OSError, ValueError, KeyError, http.client.HTTPException) as error:
        log.say(
            f"note: the nodes' labels cannot be read ({text.printable(str(error))}), so no switch "
            "can be named; let the launcher's service account get nodes"
        )
        return None
    if keys := keys_in(labels, environment.get(OWN_LABELS, "").replace(",", " ").split()):
        log.say(f"The switches are those in the labels {', '.join(keys)}.")
        return topology_conf(labels, keys).encode()
    log.say(f"note: the nodes share no known label for their switches; name yours in {OWN_LABELS}")
    return None


def keys_in(labels: Labels, asked: list[str]) -> list[str]:
    """Those that all nodes have, from the top down."""
    for key in asked:
        if lacking := [node for node, own in labels.items() if not own.get(key)]:
            raise SetUpError(
                f"{OWN_LABELS} names {key}, which is no label of {text.host_list(lacking)}; "
                "correct the one or the other"
            )
    shared = (
        [key for key in keys if all(own.get(key) for own in labels.values())]
        for keys in [asked, *KNOWN_LABELS]
    )
    return next(filter(None, shared), [])


def topology_conf(labels: Labels, keys: list[str]) -> str:
    paths = {node: [own[key] for key in keys] for node, own in labels.items()}
    places = defaultdict(set)
    for path in paths.values():
        for level, value in enumerate(path):
            places[value].add(tuple(path[:level]))
    below: dict[tuple[str, str], set[str]] = defaultdict(set)
    for node, path in paths.items():
        # A value such as "1" may stand for a switch in each rack, and on each level.
        names = [
            value if len(places[value]) == 1 else "/".join(path[: level + 1])
            for level, value in enumerate(path)
        ]
        for name, lower in pairwise(names):
            below[name, "Switches"].add(lower)
        below[names[-1], "Nodes"].add(node)
    return "".join(
        f"SwitchName={name} {kind}={','.join(sorted(lower))}\n"
        for (name, kind), lower in below.items()
    )


def _labels_of(nodes: Sequence[str], environment: Mapping[str, str]) -> Labels:
    headers = {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text().strip()}"}
    server = http.client.HTTPSConnection(
        environment["KUBERNETES_SERVICE_HOST"],
        int(environment["KUBERNETES_SERVICE_PORT"]),
        timeout=30,
        context=ssl.create_default_context(cafile=ACCOUNT / "ca.crt"),
    )
    labels = {}
    with closing(server):
        for node in nodes:
            server.request("GET", f"/api/v1/nodes/{node}", headers=headers)
            response = server.getresponse()
            if response.status != http.HTTPStatus.OK:
                raise ValueError(f"{node}: {response.reason}")
            labels[node] = json.load(response)["metadata"].get("labels", {})
    return labels
