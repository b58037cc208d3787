"""PYTHONPATH=tests python tests/tools/link_ratio.py [ucx|libfabric]: `link` over the library's own
tool, on one cable.

It needs root, and Debian's ucx-utils or libfabric-bin.
"""

import os
import sys
import tempfile

from launching import REAL, rows_of
from private_network import Network


def by_link(network, impl):
    options = ("--device", "cpu", "--only", "link", "--impl", impl, "--force", "-o", "r.h5")
    network.mpirun(REAL, "run", *options).check_returncode()
    rows = rows_of().query("status == 'ok'")
    return (rows.bytes / rows["median"]).min()


def last_line(network, server, client):
    ran = network.shell(f"./on n1 '{server}' >/dev/null & sleep 2; ./on n2 '{client}'")
    ran.check_returncode()
    return ran.stdout.splitlines()[-1]


def four_seconds_of(network, size):
    return max(int(4 * network.rate * 1e6 / 8 / size), 2)


def by_perftest(network):
    tool = "UCX_TLS=tcp UCX_NET_DEVICES=rail0 ucx_perftest"
    rates = []
    for size in (1 << 18, 1 << 22):
        client = f"{tool} n1 -t tag_bw -s {size} -n {four_seconds_of(network, size)} -w 4 -f -v"
        # The overall bandwidth, in MiB/s.
        rates.append(float(last_line(network, tool, client).split(",")[5]) * 2**20)
    return max(rates)


def by_pingpong(network):
    # Each way of the cable saves up a burst while the other is in use. A short message would
    # seem to go faster than the cable.
    size = 1 << 25
    tool = f"FI_TCP_IFACE=rail0 fi_pingpong -p tcp -e rdm -m tagged -S {size}"
    tool += f" -I {four_seconds_of(network, 2 * size)}"
    return float(last_line(network, tool, f"{tool} n1").split()[5]) * 1e6


TOOLS = {"ucx": by_perftest, "libfabric": by_pingpong}

with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for impl in sys.argv[1:] or TOOLS:
        for rate in (100, 400, 2000):
            cable = Network(leaves=1, per_leaf=2, rate=rate)
            ours, peer = by_link(cable, impl) / 1e6, TOOLS[impl](cable) / 1e6
            print(f"{impl}, {rate} Mbit/s: {ours:.2f} MB/s over {peer:.2f}, {ours / peer:.3f}")
