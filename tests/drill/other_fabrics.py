"""Ports that libfabric drives: Ethernet by TCP, and stand-ins for EFA and Slingshot."""

from scenario import SLOW_PORT, SLOW_UPLINK, on_network

from private_network import Network, traffic

BY_LIBFABRIC = ("--impl", "libfabric")
EFA_COUNTERS = "n2/rdmap0s0/ports/1/hw_counters"
TELEMETRY = "n2/cxi0/device/telemetry"
GROWING = traffic(0, "tx_packets")
LOST_PACKETS = ("warn", "rdmap0s0", "lost-packets", "check-path")


def with_adapters(provider, nodes=2, **more):
    return Network(leaves=1, per_leaf=nodes, rate=200, provider=provider, **more)


OTHER_FABRICS = [
    on_network(
        "Slow port and slow uplink, through libfabric",
        Network(slow={"n2/0": 0.5, "leaf2/0": 0.4}),
        SLOW_UPLINK,
        also=SLOW_PORT,
        arguments=BY_LIBFABRIC,
    ),
    on_network("Healthy tree, through libfabric", Network(), arguments=BY_LIBFABRIC, is_long=True),
    on_network(
        "Cable that carries nothing, through libfabric",
        Network(leaves=1, slow={"n2/0": 0}),
        ("fail", "rail0", "port-down", "check-port"),
        arguments=BY_LIBFABRIC,
        is_long=True,
    ),
    on_network(
        "Slow EFA",
        with_adapters("efa", 3, slow={"n2/0": 0.5}),
        ("fail", "rdmap0s0", "slow-port", "check-port"),
        is_long=True,
    ),
    on_network(
        "Every EFA under its stated rate",
        with_adapters("efa", 3, sysfs={"*/rdmap0s0/ports/1/rate": "2 Gb/sec (4X EDR)"}),
        ("warn", "fleet", "slow-fabric", "check-fabric"),
        is_long=True,
    ),
    on_network(
        "EFA throttles its connections",
        with_adapters("efa", sysfs={f"{EFA_COUNTERS}/impaired_remote_conn_events": GROWING}),
        LOST_PACKETS,
    ),
    on_network(
        "EFA's transfers fail",
        with_adapters("efa", sysfs={f"{EFA_COUNTERS}/rdma_read_wr_err": GROWING}),
        LOST_PACKETS,
        is_long=True,
    ),
    on_network(
        "EFA resends packets, and has old errors",
        with_adapters(
            "efa",
            sysfs={
                f"{EFA_COUNTERS}/retrans_pkts": GROWING,
                f"{EFA_COUNTERS}/impaired_remote_conn_events": 40,
                f"{EFA_COUNTERS}/rdma_read_wr_err": 7,
            },
        ),
        is_long=True,
    ),
    on_network(
        "EFA without GPUDirect RDMA",
        with_adapters("efa"),
        ("warn", "fleet", "gpudirect-off", "enable-gpudirect"),
        env={"FAKE_NO_PEER_TO_PEER": 1},
        is_long=True,
    ),
    on_network(
        "One node's libfabric lacks the provider",
        with_adapters("efa", 3, with_provider="n[13]"),
        ("warn", "n2", "no-provider", "install-provider"),
        is_long=True,
    ),
    on_network(
        "Slingshot port down",
        with_adapters("cxi", 3, sysfs={"n2/cxi0/device/properties/link": 0}),
        ("fail", "cxi0", "port-down", "check-port"),
        is_long=True,
    ),
    on_network(
        "Slingshot link cannot correct its errors",
        with_adapters("cxi", sysfs={f"{TELEMETRY}/hni_pcs_uncorrected_cw": GROWING}),
        ("warn", "cxi0", "port-errors", "replace-cable"),
        is_long=True,
    ),
    on_network(
        "Slingshot link corrects its errors",
        with_adapters("cxi", sysfs={f"{TELEMETRY}/hni_pcs_corrected_cw": GROWING}),
        is_long=True,
    ),
]
