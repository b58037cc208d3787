"""A fat tree of made-up rates, which the program's own planner tests round by round."""

import subprocess

import numpy as np
import pytest

from gpumuster import load
from launching import BUILD, ENVIRONMENT, listing

LINE_RATE = 48.5e9


class Tree:
    """Change `sends`, `receives` (by node and rail) and `uplinks`, and then call `run`.

    Ports differ by 1%, and measurements by 1%. One measurement in 200 is disturbed, and loses up to
    70%. Routing costs an uplink up to 8% in each round. Flows share an uplink in proportion.
    """

    def __init__(self, sizes, rails=1, oversubscribed=1, leaves_in_pod=0, seed=0):
        self.random = np.random.default_rng(seed)
        self.rails = rails
        leaf = np.repeat(np.arange(len(sizes)), sizes)
        self.switch_of = {"leaf": leaf}
        capacity = max(sizes) * LINE_RATE / oversubscribed
        self.uplinks = {"leaf": np.full((len(sizes), rails), capacity)}
        if leaves_in_pod:
            self.switch_of["pod"] = leaf // leaves_in_pod
            pods = self.switch_of["pod"].max() + 1
            self.uplinks["pod"] = np.full((pods, rails), capacity * leaves_in_pod)
        self.sends = LINE_RATE * self.random.normal(1, 0.01, (len(leaf), rails))
        self.receives = self.sends.copy()
        # What a node can move through all its ports at once.
        self.host = np.inf
        # By node, the least share of the line rate that its host leaves to a measurement.
        self.busy_down_to = np.ones(len(leaf))
        # By round, the share that a passing disturbance leaves to the flows between two leaves.
        self.disturbed = {}
        self.topology = True
        self.rounds = 0

    def slow_down(self, node, rail, share):
        self.sends[node, rail] *= share
        self.receives[node, rail] *= share

    def run(self, suite="standard", path="r.h5", by_mpi=False):
        if not by_mpi and "ucx_version" not in listing():
            pytest.skip("needs a build with UCX")
        command = [BUILD / "gpumuster-rounds", suite, str(0 if by_mpi else self.rails), path]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, env=ENVIRONMENT, **pipes) as planner:
            print(*map(self._address, range(len(self.sends))), "", sep="\n", file=planner.stdin)
            planner.stdin.flush()
            for line in planner.stdout:
                rail, first, second = np.array(line.split(), dtype=int).reshape(-1, 3).T
                rail = rail.clip(0)
                rates = [self._rates(rail, first, second), self._rates(rail, second, first)]
                print(*np.array(rates, dtype=np.int64).T.ravel().tolist(), file=planner.stdin)
                planner.stdin.flush()
                self.rounds += 1
        assert planner.returncode == 0
        run = load(path)
        self.rounds += run.cases["variant"].str.startswith("latency").sum()
        return run

    def _address(self, node):
        if not self.topology:
            return f"n{node} n{node} node"
        above = [f"{kind}{switch[node]}" for kind, switch in reversed(self.switch_of.items())]
        return f"n{node} core.{'.'.join(above)}.n{node} {'switch.' * (len(above) + 1)}node"

    def _rates(self, rail, source, sink):
        ends = np.concatenate([source, sink]) * self.rails + np.tile(rail, 2)
        assert len(set(ends)) == len(ends), "a port is in two pairs of a round"
        rates = np.minimum(self.sends[source, rail], self.receives[sink, rail])
        least = np.minimum(self.busy_down_to[source], self.busy_down_to[sink])
        if (is_busy := least < 1).any():
            rates[is_busy] = rates[is_busy].clip(
                max=LINE_RATE * self.random.uniform(least[is_busy])
            )
        for node in (source, sink):
            rates *= (self.host / np.bincount(node, rates).clip(1)).clip(max=1)[node]
        for kind, switch in self.switch_of.items():
            leaves = switch[source] != switch[sink]
            capacity = self.uplinks[kind].ravel()
            capacity = capacity * self.random.uniform(0.92, 1, len(capacity))
            for node in (source, sink):
                uplink = switch[node] * self.rails + rail
                load = np.bincount(uplink, rates * leaves, len(capacity))
                rates *= np.where(leaves, (capacity / load.clip(1)).clip(max=1)[uplink], 1)
        for leaves, share in self.disturbed.get(self.rounds, {}).items():
            rates[np.isin(self.switch_of["leaf"][[source, sink]], leaves).all(axis=0)] *= share
        is_disturbed = self.random.random(len(rates)) < 0.005
        rates *= np.where(is_disturbed, self.random.uniform(0.3, 1, len(rates)), 1)
        return rates * (1 - np.abs(self.random.normal(0, 0.01, len(rates))))
