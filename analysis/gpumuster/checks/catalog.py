"""Every check, in the order in which a verdict speaks of them."""

from typing import Final

# Each is a module of this package with a function `check(facts)`, and the kind of part that it is
# about, if any. A part of that kind which the check says nothing of is not checked.
CHECKS: Final = {
    "node.rates": "gpu",
    "node.results": "gpu",
    "node.sustained": "gpu",
    "node.readings": "gpu",
    "node.memory_errors": "gpu",
    "node.xids": "gpu",
    "node.links": "gpu",
    "node.multiprocessors": "gpu",
    "node.numa": "node",
    "fleet.speed": "gpu",
    "fleet.baseline": "",
    "fleet.bits": "gpu",
    "fleet.overlap": "gpu",
    "fleet.host_memory": "node",
    "fleet.memory_size": "node",
    "fleet.gpu_count": "node",
    "gpu_links.results": "gpu",
    "gpu_links.speed": "gpu",
    "gpu_links.copy_rates": "gpu",
    "gpu_links.collective_rates": "gpu",
    "gpu_links.peer_access": "gpu",
    "gpu_links.nccl": "gpu",
    "network.port_state": "port",
    "network.port_errors": "port",
    "network.ports": "port",
    "network.rails": "port",
    "network.switches": "switch",
    "network.groups": "node",
    "network.partners": "node",
    "soak": "",
}
