"""Which library drives which port, and what a node without libfabric loses."""

from pathlib import Path

import pytest

import gpumuster
from launching import REAL, needs_host_kokkos, refusal, rows_of, run
from private_network import Network, needs_libfabric, needs_network

pytestmark = [needs_network, needs_libfabric, needs_host_kokkos]
LINK = (REAL, "run", "--device", "cpu", "--suite", "quick", "--only", "link", "-o", "r.h5")


def pair(**more):
    return Network(leaves=1, per_leaf=2, rate=200, **more)


def streams():
    return rows_of().query("bytes > 8")


@pytest.mark.parametrize(
    ("provider", "layer", "names"),
    [("efa", "EFA", {"rdmap0s0", "rdmap1s0"}), ("cxi", "Slingshot", {"cxi0", "cxi1"})],
)
def test_each_adapter_is_driven_by_itself_without_being_asked(provider, layer, names):
    assert pair(rails=2, provider=provider).mpirun(*LINK).returncode == 0
    rows = streams()
    assert set(zip(rows.impl, rows.status, strict=True)) == {("libfabric", "ok")}
    assert rows.message.str.contains("the port counted").all()
    ports = gpumuster.load("r.h5").components.loc[rows.component]
    assert set(ports.name) == names
    assert set(zip(ports.link_layer, ports.path, strict=True)) == {(layer, "rdma, host memory")}


def test_without_the_library_mpi_takes_over_and_the_cure_is_given():
    # Every copy on the nodes is an empty file.
    Path("empty").touch()
    hide = "for file in $(ldconfig -p | awk '/libfabric.so.1/ { print $NF }'); do"
    network = pair(provider="efa", then=f"{hide} mount --bind empty $file; done")
    assert network.mpirun(*LINK).returncode == 0
    rows = streams()
    skipped = rows[rows.impl == "libfabric"]
    assert set(skipped.status) == {"skipped"}
    assert skipped.message.str.contains("libfabric cannot be loaded .* install it").all()
    assert set(rows[rows.impl == "mpi"].status) == {"ok"}
    assert gpumuster.verdict(gpumuster.load("r.h5")).findings == []


def test_two_libraries_for_the_same_ports_are_refused():
    assert "a run of its own" in refusal(run(*LINK, "--impl", "ucx,libfabric"))
