"""The report's figures and tables say what the verdict says."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex

import gpumuster
from fleets import Fleet
from gpumuster.views.key_time_tables import node_table
from gpumuster.views.key_times import key_times
from gpumuster.views.report import benchmark_figures
from gpumuster.views.report.checks_table import check_rows
from gpumuster.views.report.durations import duration_table, soak_sentence
from gpumuster.views.report.heat_map import FILLS, heat_map
from gpumuster.views.report.speed_figure import distributions
from gpumuster.views.report.style import COLOURS
from gpumuster.views.report.time_figure import key_time_figure
from gpumuster.views.roster import roster_of

LIMITS = gpumuster.Limits()


def drawn(axes, gid):
    return [each for each in axes.collections if each.get_gid() == gid]


def dots(axes, level):
    return [tuple(point) for each in drawn(axes, level) for point in each.get_offsets()]


def test_only_a_failing_dot_lies_beyond_the_limit_of_its_line():
    fleet = Fleet(6)
    # A copy from the host may be this much slower, and GEMM may not.
    fleet.slowdown.loc[3, "transfer"] = fleet.slowdown.loc[9, "compute"] = 1.12
    # Of two GPUs of a model, the faster may be a lucky chip.
    fleet.ranks.loc[22:, "gpu_model"] = "B"
    fleet.slowdown.loc[23, "sum"] = 1.13
    run = fleet.write()
    result = gpumuster.verdict(run)
    assert [found.gpu_uuid for found in result.flagged()] == ["GPU-n6-3", "GPU-n3-1"]
    (axes,) = distributions(run, result, LIMITS).axes
    limits = [line.get_segments()[0][0][0] for line in drawn(axes, "limit")]
    beyond = {
        level: {speed < limits[round(height)] for speed, height in dots(axes, level)}
        for level in ("pass", "fail")
    }
    assert beyond == {"pass": {False}, "fail": {True}}
    assert min(speed for speed, _ in dots(axes, "pass")) == pytest.approx(89.3, abs=0.5)
    assert {name.get_text().split()[0] for name in axes.texts} == {"n1", "n3", "n6"}
    assert not axes.xaxis_inverted()


def cells_of(run):
    figure = heat_map(gpumuster.verdict(run), LIMITS, roster_of(run))
    (axes,) = figure.axes
    names = {colour: level for level, colour in (COLOURS | FILLS).items()} | {"#ffffff": "none"}
    return {
        row.get_text(): [names.get(to_hex(cell), "pass") for cell in cells]
        for row, cells in zip(axes.get_yticklabels(), axes.images[0].get_array(), strict=True)
    }


def test_an_untested_cell_is_not_painted_as_healthy():
    fleet = Fleet(4, 2)
    fleet.slowdown = fleet.slowdown.drop(2)
    fleet.slowdown.loc[5, "compute"] = 1.3
    fleet.nodes = pd.DataFrame({"node": ["n1", "n5"], "untested": ["GPU-idle", ""]})
    assert cells_of(fleet.write()) == {
        "0": ["pass", "untested", "pass", "pass", "untested"],
        "1": ["pass", "pass", "fail", "pass", "untested"],
        "2": ["untested", "none", "none", "none", "untested"],
        "host": ["untested"] * 5,
        "network": ["untested"] * 5,
    }
    fleet = Fleet(4, 2)
    fleet.add_links("n2")
    assert cells_of(fleet.write())["network"] == ["pass", "fail", "pass", "pass"]


def test_the_cpu_stays_out_of_a_gpus_chart():
    fleet = Fleet(1, 1)
    fleet.cases = [case | {"backend": ""} for case in fleet.cases]
    fleet.cases.append(fleet.cases[0] | {"impl": "kokkos", "backend": "Serial", "where": "host"})
    fleet.extra_rows.append((0, len(fleet.cases) - 1, 500, {}))

    def bars():
        figure = benchmark_figures.bandwidth_by_size(fleet.write())
        return {label.get_text() for label in figure.axes[0].get_yticklabels()}

    assert bars() == {"cuda"}
    fleet.ranks[["gpu_uuid", "gpu_model", "pci_address"]] = ""
    assert "kokkos/Serial" in bars()


@pytest.mark.parametrize(("nodes", "name"), [(2, None), (8, "GPU at 0000:01:00.0"), (80, "n2 GPU")])
def test_the_slow_gpu_has_its_colour_and_its_name_among_the_times(nodes, name):
    fleet = Fleet(nodes)
    fleet.slowdown.loc[5, "sum"] = 1.3
    run = fleet.write()
    init, summing = key_time_figure(run, key_times(run), gpumuster.verdict(run)).axes
    assert (len(dots(init, "pass")), len(dots(summing, "pass"))) == (4 * nodes, 4 * nodes - 1)
    (point,) = dots(summing, "fail")
    assert pytest.approx(1.365, rel=0.01) in point
    if name:
        assert [each.get_text()[: len(name)] for each in summing.texts] == [name]
    else:
        assert init.get_yticklabels()[int(point[1])].get_text() == "n2 GPU at 0000:01:00.0"


def test_a_table_that_is_cut_short_keeps_the_failed_and_the_slowest():
    fleet = Fleet(20, 2)
    fleet.slowdown.loc[30, "sum"] = 1.3
    fleet.slowdown.loc[12, "startup"] = 2
    fleet.slowdown = fleet.slowdown.drop(39)
    fleet.extra_rows.append((39, 0, 1, {"status": "wrong"}))
    table = node_table(key_times(fleet.write()), most=3)
    assert ([row[0] for row in table.rows], table.left_out) == (["n7", "n16", "n20"], 17)


def test_what_is_waived_is_neither_a_failure_nor_a_pass():
    fleet = Fleet()
    fleet.slowdown.loc[[1, 5], "compute"] = fleet.slowdown.loc[5, "sum"] = 1.3
    run = fleet.write()
    Path("s.toml").write_text('[[waive]]\ncause="slow-compute"\nuntil=2999-01-01\nreason="known"')
    result = gpumuster.verdict(run, site=gpumuster.load_site("s.toml"))
    (axes,) = distributions(run, result, LIMITS).axes
    lines = {level: [round(y) for _, y in dots(axes, level)] for level in ("fail", "waived")}
    assert lines == {"fail": [0], "waived": [1, 1]}
    (speed,) = [row for row in check_rows(result) if row.name == "fleet.speed"]
    assert +speed.counts == {"pass": 14, "fail": 1, "waived": 1}


def test_each_interval_counts_once_in_what_ran_for_how_long():
    fleet = Fleet(2, 1)
    fleet.slowdown = fleet.slowdown[:0]
    fleet.cases = [case | {"variant": ""} for case in fleet.cases]
    fleet.cases.append(fleet.cases[0] | {"metric": "total", "role": "latency"})
    fleet.cases.append(fleet.cases[1] | {"variant": "soak", "role": "soak"})
    for rank in (0, 1):
        for case in (0, 5):
            fleet.extra_rows.append((rank, case, 1, {"started": 0.0, "ended": 2.0, "cycle": 0}))
        for cycle in np.arange(1, 5 - 2 * rank):
            when = {"started": 3600.0 * cycle, "ended": 3600.0 * (cycle + 1), "cycle": cycle}
            status = "wrong" if (rank, cycle) == (1, 2) else "ok"
            fleet.extra_rows.append((rank, 6, 1, when | {"status": status}))
    run = fleet.write()
    assert [", ".join(row) for row in duration_table(run, roster_of(run), [0]).rows[::4]] == [
        "suite, sum, vector sums, 2, 2, 2.00 s, 2.00 s, 2.00 s, no errors",
        "suite, dot, dot products, 0, 0, -, -, -, not run",
    ]
    assert ", ".join(duration_table(run, roster_of(run), [0]).rows[-1]) == (
        "soak, compute, GEMM, 2, 2, 1 h 0 min, 2 h 30 min, 4 h 0 min, went wrong on 1 node"
    )
    assert soak_sentence(run, roster_of(run)) == (
        "The soak lasted 1 h 0 min to 4 h 0 min, on 2 of 2 GPUs."
    )
