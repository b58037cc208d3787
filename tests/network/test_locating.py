"""Small simulated trees through the real planner: what is named, and what is spared."""

import math

import pytest

from gpumuster import load, verdict
from gpumuster.checks.network.flows import bits
from gpumuster.file.merge import merge
from gpumuster.verdict.compare import compare
from gpumuster.views.report.network_figures import rail_map
from simulated_network import LINE_RATE, Tree


def named(tree, *arguments, baseline=None, **options):
    findings = verdict(tree.run(*arguments, **options), baseline=baseline).findings
    print(*(found.message for found in findings), sep="\n")
    return {(found.verdict, found.node, found.component, found.cause) for found in findings}


@pytest.mark.parametrize("sizes", [[3], [4], [5], [2, 2], [1, 1, 1, 1, 1], [3, 3, 3], [7, 2, 1]])
@pytest.mark.parametrize("topology", [True, False])
def test_a_slow_port_is_found_by_the_quick_suite(sizes, topology):
    for node in (0, sum(sizes) - 1):
        tree = Tree(sizes, rails=2, oversubscribed=2 if max(sizes) > 1 else 1, seed=node)
        tree.topology = topology
        tree.slow_down(node, 1, 2 / 3)
        assert named(tree, "quick") == {("fail", f"n{node}", "mlx5_1", "slow-port")}


def test_a_port_that_only_sends_slowly_is_told_from_those_that_it_sends_to():
    tree = Tree([4, 4])
    tree.sends[5] *= 0.85
    (found,) = verdict(tree.run("quick")).findings
    assert (found.verdict, found.node) == ("warn", "n5")
    assert found.message.startswith("n5 mlx5_0 sends 3")


def test_two_slow_ports_that_meet_each_other_are_both_found():
    tree = Tree([4, 4, 4])
    tree.slow_down([0, 1], 0, 0.5)
    assert named(tree, "quick") == {("fail", node, "mlx5_0", "slow-port") for node in ("n0", "n1")}


def test_a_port_that_carries_nothing_does_not_take_its_partners_along():
    tree = Tree([4, 4, 4])
    tree.slow_down(6, 0, 0)
    assert named(tree, "quick") == {("fail", "n6", "mlx5_0", "port-down")}


def test_a_leaf_whose_ports_are_all_slow_is_named_and_none_of_its_nodes():
    tree = Tree([8] * 4)
    tree.slow_down(slice(8, 16), 0, 0.5)
    assert named(tree) == {("fail", "", "leaf1", "slow-switch")}


def test_a_slow_port_under_a_slow_uplink_gives_two_findings():
    tree = Tree([4, 4, 4], rails=2)
    tree.uplinks["leaf"][1, 0] *= 0.4
    tree.slow_down(5, 0, 0.5)
    assert named(tree, "quick") == {
        ("fail", "", "leaf1", "slow-uplink"),
        ("fail", "n5", "mlx5_0", "slow-port"),
    }


@pytest.mark.parametrize(
    ("port", "uplink", "causes"),
    [(0.25, 0.6, ["slow-port", "slow-uplink"]), (0.6, 0.25, ["slow-uplink", "slow-port"])],
)
def test_the_slower_of_a_port_and_an_uplink_comes_first(port, uplink, causes):
    tree = Tree([4, 4, 4])
    tree.slow_down(1, 0, port)
    tree.uplinks["leaf"][1, 0] *= uplink
    assert [found.cause for found in verdict(tree.run("quick")).findings] == causes


@pytest.mark.parametrize(("level", "name"), [("leaf", "leaf1"), ("pod", "pod1")])
def test_the_switch_is_named_at_its_own_level(level, name):
    tree = Tree([4] * 9, leaves_in_pod=3)
    tree.uplinks[level][1] *= 0.3
    assert named(tree) == {("fail", "", name, "slow-uplink")}


@pytest.mark.parametrize("seed", range(4))
def test_a_slow_uplink_is_told_from_the_full_leaves_of_an_oversubscribed_tree(seed):
    tree = Tree([28, 32, 12, 21, 32, 17, 26, 30, 14, 29], oversubscribed=2, seed=seed)
    tree.uplinks["leaf"][5] *= 0.5
    assert named(tree) == {("fail", "", "leaf5", "slow-uplink")}


def test_of_two_leaves_neither_is_named():
    tree = Tree([4, 4], rails=2)
    tree.uplinks["leaf"][0, 1] *= 0.4
    assert named(tree) == {("warn", "", "core", "slow-uplink")}


@pytest.mark.parametrize(("sizes", "leaf"), [([4] * 3, 0), ([4] * 3, 1), ([16] * 8, 5)])
def test_without_topology_the_group_is_named(sizes, leaf):
    tree = Tree(sizes)
    tree.topology = False
    tree.uplinks["leaf"][leaf] *= 0.4
    (found,) = verdict(tree.run("quick")).findings
    assert (found.kind, found.node, found.cause) == ("group", "", "slow-uplink")
    assert found.nodes == tuple(f"n{leaf * sizes[0] + place}" for place in range(sizes[0]))


def test_one_disturbed_round_seldom_hides_the_group_and_blames_no_other():
    named_in = 0
    for leaf in range(3):
        for round_ in (2, 3, 4):
            tree = Tree([4] * 3, seed=round_ - 2)
            tree.topology = False
            tree.uplinks["leaf"][leaf] *= 0.3
            tree.disturbed = {round_: {tuple({0, 1, 2} - {leaf}): 0.65}}
            for found in verdict(tree.run("quick")).findings:
                assert found.nodes == tuple(f"n{4 * leaf + place}" for place in range(4))
                named_in += 1
    assert named_in >= 6


@pytest.mark.parametrize(
    ("sizes", "topology"),
    [([4] * 3, True), ([16, 16, 9, 5, 2, 1], True), ([4] * 3, False), ([16] * 8, False)],
)
def test_an_oversubscribed_tree_is_healthy(sizes, topology):
    tree = Tree(sizes, rails=2, oversubscribed=2)
    tree.topology = topology
    assert named(tree) == set()


def test_hosts_that_cannot_fill_all_their_ports_at_once_are_healthy():
    tree = Tree([8, 8, 3], rails=8)
    tree.host = 4 * LINE_RATE
    tree.slow_down(2, slice(None), 0.3)
    assert named(tree) == {("fail", "n2", "n2", "slow-network")}


def on_busy_hosts(sizes, seed):
    tree = Tree(sizes, seed=seed)
    tree.busy_down_to[:] = 0.3
    return tree


@pytest.mark.parametrize("sizes", [[4], [3, 3, 3], [8] * 4])
def test_busy_hosts_are_left_unjudged_and_seldom_blamed(sizes):
    verdicts = [verdict(on_busy_hosts(sizes, seed).run("quick")) for seed in range(10)]
    # Chance can make a port look steady.
    assert sum(any(found.node for found in each.findings) for each in verdicts) <= 2
    assert sum("wandered" in "".join(each.not_checked) for each in verdicts) >= 5


@pytest.mark.parametrize("sizes", [[4], [3, 3, 3]])
def test_a_port_that_repeats_its_low_rate_is_named_among_busy_hosts(sizes):
    tree = on_busy_hosts(sizes, seed=0)
    tree.slow_down(1, 0, 0.3)
    assert ("fail", "n1", "mlx5_0", "slow-port") in named(tree, "quick")


@pytest.mark.parametrize("sizes", [[3], [4], [3, 3, 3]])
def test_an_erratic_port_is_named_among_steady_ones(sizes):
    tree = Tree(sizes)
    tree.slow_down(1, 0, 0.7)
    tree.busy_down_to[1] = 0.1
    assert named(tree, "quick") == {("fail", "n1", "mlx5_0", "slow-port")}


def test_a_whole_fabric_under_its_trained_rate_is_one_finding():
    tree = Tree([4, 4], rails=2)
    tree.slow_down(slice(None), slice(None), 0.56)
    assert named(tree) == {("fail", "", "fleet", "slow-fabric")}


def test_of_two_nodes_both_are_named_and_neither_fails():
    tree = Tree([2], rails=2)
    tree.slow_down(0, 1, 2 / 3)
    assert named(tree, "quick") == {("warn", "", "n0,n1", "slow-network")}


def test_through_mpi_the_node_and_the_switch_are_named():
    tree = Tree([4, 4, 4])
    tree.slow_down(1, 0, 0.5)
    tree.uplinks["leaf"][2] *= 0.4
    assert named(tree, "quick", by_mpi=True) == {
        ("warn", "n1", "n1", "slow-network"),
        ("warn", "", "leaf2", "slow-uplink"),
    }


def test_the_rounds_do_not_grow_with_the_nodes():
    for nodes in (16, 512):
        tree = Tree([4] * (nodes // 4))
        tree.run("quick")
        assert tree.rounds <= 7 + math.log2(nodes) / 2


def test_a_baseline_shows_what_all_ports_or_all_uplinks_have_lost():
    baseline = Tree([4] * 3).run(path="before.h5")
    ports, switches = Tree([4] * 3, seed=1), Tree([4] * 3, oversubscribed=2, seed=1)
    assert named(ports, baseline=baseline) == set()
    ports.slow_down(slice(None), 0, 0.85)
    assert named(ports) == set()
    assert named(ports, baseline=baseline) == {("warn", "", "fleet", "slow-fabric")}
    assert named(switches, baseline=baseline) == {("warn", "", "core", "slow-uplink")}


def test_compare_names_the_port_and_the_uplink_that_got_slower():
    before, tree = Tree([4] * 3, 2).run(path="before.h5"), Tree([4] * 3, 2, seed=1)
    assert not compare(before, tree.run(), 0.05).regressed
    tree.slow_down(3, 1, 0.6)
    tree.uplinks["leaf"][2, 0] *= 0.4
    port, uplink = compare(before, tree.run(), 0.05).differences
    assert port.regression
    assert port.message.startswith("n3 mlx5_1 carries 2")
    assert uplink.regression
    assert uplink.message.startswith("the uplinks of leaf2 carry")


def test_a_merged_file_keeps_the_findings():
    tree = Tree([4] * 3)
    tree.uplinks["leaf"][1] *= 0.4
    both = merge([tree.run(), load("r.h5")], ["a", "b"])
    assert [found.component for found in verdict(both).findings] == ["leaf1"]


def test_the_map_has_a_cell_for_each_port_and_each_uplink():
    tree = Tree([4] * 3, rails=2)
    tree.slow_down(10, 1, 0.5)
    tree.uplinks["leaf"][0, 0] *= 0.4
    run = tree.run()
    ports, uplinks = (axes.images[0].get_array() for axes in rail_map(run, verdict(run)).axes[:2])
    assert (ports.shape, uplinks.shape) == ((2, 12), (2, 3))
    assert [list(place) for place in (ports < 80).nonzero()] == [[1], [10]]
    assert [list(place) for place in (uplinks < 80).nonzero()] == [[0], [0]]


def test_the_map_paints_no_uplink_of_an_oversubscribed_tree_as_slow():
    run = Tree([4] * 3, oversubscribed=2).run()
    assert not (rail_map(run, verdict(run)).axes[1].images[0].get_array() < 80).any()


@pytest.mark.parametrize(
    ("rate", "shown"),
    [(1.55e12, "1550 Gb/s"), (48.44e9, "48.4 Gb/s"), (999.7e6, "1000 Mb/s"), (9.5e6, "9.5 Mb/s")],
)
def test_a_rate_is_shown_without_an_exponent(rate, shown):
    assert bits(rate / 8) == shown
