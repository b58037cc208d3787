"""--topology, with what the real ibnetdiscover prints of a simulated InfiniBand fabric."""

import re
import shutil
from collections import defaultdict
from pathlib import Path

import pytest

import gpumuster
from hosts import write_port
from launching import refusal, run
from machines import Hosts, findings_in, is_long, needs_ssh, write
from manual import block_with
from private_network import PRIVATELY, Network
from stand_ins import job

pytestmark = [
    *needs_ssh,
    pytest.mark.skipif(
        not all(map(shutil.which, ["ibsim", "ibnetdiscover"])),
        reason="needs ibsim-utils and infiniband-diags",
    ),
]


def discovered(cables):
    """`cables` has what is cabled to each switch. All that is no switch is an adapter."""
    ports = {}
    for switch, others in cables.items():
        for other in others:
            ends = ports.setdefault(switch, []), ports.setdefault(other, [])
            numbers = len(ends[0]) + 1, len(ends[1]) + 1
            ends[0].append(f'[{numbers[0]}] "{other}"[{numbers[1]}]\n')
            ends[1].append(f'[{numbers[1]}] "{switch}"[{numbers[0]}]\n')
    Path("net").write_text(
        "".join(
            f'{"Switch 16" if name in cables else "Hca 1"} "{name}"\n{"".join(lines)}\n'
            for name, lines in ports.items()
        )
    )
    script = (
        "stdbuf -oL ibsim -s -n net >ibsim.log 2>&1 &\n"
        "timeout 30 sh -c 'until grep -qs ready ibsim.log; do sleep 0.05; done'\n"
        "timeout 30 ibsim-run ibnetdiscover"
    )
    result = run(*PRIVATELY, "sh", "-ec", script)
    assert result.returncode == 0
    return result.stdout


def plugged_into(nodes, text):
    Path("fabric.txt").write_text(text)
    result = job("r.h5", nodes, "--only", "sum", "--topology", "fabric.txt", "--force", gpus=1)
    assert result.returncode == 0
    parts = gpumuster.load("r.h5").components.query("kind in ('node', 'switch')")
    return dict(zip(parts["name"], parts["plugged_into"], strict=True)), result.stderr


def test_rails_spines_and_other_jobs_leaves():
    managed = "MF0;a0:MQM9700/U1"
    leaves = {
        managed: ["n1 mlx5_0", "n2 mlx5_0"],
        "a1": ["n1 mlx5_1", "n2 mlx5_1"],
        "b0": ["n3.rack HCA-1"],
        "c0": ["n9 mlx5_0"],
    }
    text = discovered(leaves | {"s1": [*leaves, "ufm mlx5_0"], "s2": [*leaves, "storage mlx5_0"]})
    assert plugged_into("n1 n2 n3", text)[0] == {
        "n1": "a0+a1",
        "n2": "a0+a1",
        "n3": "b0",
        "a0+a1": "s1+s2",
        "b0": "s1+s2",
        "s1+s2": "",
    }
    parts, log = plugged_into("n1 n4", text)
    assert (parts, "--topology lacks n4" in log) == ({"n1": "", "n4": ""}, True)
    Path("fabric.txt").write_text(text[: len(text) // 2])
    result = job("r.h5", "n1 n2", "--topology", "fabric.txt", "--force", gpus=1)
    assert "give all that ibnetdiscover prints" in refusal(result)


def test_adapters_without_their_hosts_names_are_known_by_their_guids():
    text = discovered({"a": ["x1"], "b": ["x2"], "s": ["a", "b"]})
    for node, adapter in (("n1", "x2"), ("n2", "x1")):
        guid = re.search(rf'Ca.*"H-(\w+)".*"{adapter}"', text)[1]
        write(write_port(node, "mlx5_0") / "node_guid", ":".join(re.findall("....", guid)))
    text = re.sub(r'"x\d"', '"MT4129 ConnectX7   Mellanox Technologies"', text)
    assert plugged_into("n1 n2", text)[0] == {"n1": "b", "n2": "a", "a": "s", "b": "s", "s": ""}


@pytest.mark.parametrize(
    ("leaves", "cable", "found"),
    [
        (2, "n2/0", ("fail", "n2", "rail0", "slow-port")),
        pytest.param(3, "leaf2/0", ("fail", "", "leaf2", "slow-uplink"), marks=is_long),
    ],
    ids=["port", "uplink"],
)
def test_drill_with_real_packets_over_ssh(leaves, cable, found):
    network = Network(leaves=leaves, per_leaf=2, slow={cable: 0.4})
    hosts = Hosts(network, FAKE_WITH_LINK="1")
    cables = defaultdict(list)
    for node in network.nodes:
        cables[network.leaf_of(node)].append(f"{node} HCA-1")
    write(hosts.home / "discovered", discovered({**cables, "spine": list(cables)}))
    block = block_with("--topology fabric.txt").strip().replace("n[1-4]", f"n[1-{2 * leaves}]")
    block = block.replace("sudo ibnetdiscover", "cat discovered")
    assert hosts.run(f"{block} --suite quick --only link").returncode == 1
    assert findings_in(hosts.home / "switches.h5") == [found]
    assert "leaf2" in set(gpumuster.load(hosts.home / "switches.h5").components["name"])
