"""summary --by, compare --nodes and --gpus, and the tidy table."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import gpumuster
from fleets import Fleet
from gpumuster.file import tidy
from launching import TOP, analyze, refusal

H100, H200 = (TOP / f"tests/data/format-1-{model}.h5" for model in ("h100", "h200"))


def summary(*files, by):
    return json.loads(analyze("summary", *files, "--by", by, "--json").stdout)


def line_of(node, *arguments):
    lines = analyze(*arguments).stdout.splitlines()
    return " ".join(next(line for line in lines if line.startswith(f"{node} ")).split())


@pytest.mark.parametrize("path", [H100, H200])
def test_the_five_times_of_a_real_gpu_are_those_of_the_cases_that_are_named(path):
    answer = summary(path, by="gpu")
    wanted = {
        "init": "benchmark == 'startup' and variant == 'alone' and metric == 'context'",
        "reset": "benchmark == 'startup' and variant == 'alone' and metric == 'reset'",
        "kernel": "benchmark == 'launch' and variant == 'stream single' and metric == 'total'",
        **{
            name: f"benchmark == '{name}' and impl == 'cuda' and dtype == 'f32' "
            "and metric == 'device' and elements == 2 ** 28"
            for name in ("sum", "dot")
        },
    }
    assert [column["name"] for column in answer["columns"]] == list(wanted)
    assert answer["columns"][3]["case"] == "sum cuda f32 2^28"
    run, (gpu,) = gpumuster.load(path), answer["rows"]
    rows = run.results.join(run.cases, on="case")
    assert {name: [gpu[name]] for name in wanted} == {
        name: list(rows.query(query)["median"]) for name, query in wanted.items()
    }


def test_a_slow_gpu_shows_in_its_node_and_in_the_spread():
    fleet = Fleet(12)
    fleet.slowdown.loc[38, "sum"] = 1.5
    # Another model has a spread of its own.
    fleet.ranks.loc[44:, "gpu_model"], fleet.slowdown.loc[44:, "sum"] = "B", 3
    fleet.write()
    answer = summary("r.h5", by="node")
    assert [row["node"] for row in answer["rows"]] == [f"n{number}" for number in range(1, 13)]
    node = answer["rows"][9]
    assert (node["sum"], node["slowest"]["sum"]) == pytest.approx((1.05e-3, 1.575e-3), rel=0.01)
    spread, _ = [each for each in answer["spread"] if each["column"] == "sum"]
    assert (spread["slowest_gpu_uuid"], round(spread["spread"], 1)) == ("GPU-n10-2", 0.5)
    brackets = line_of("n10", "summary", "r.h5", "--by", "node").split("(+")[-1]
    assert float(brackets.partition("%")[0]) == pytest.approx(50, abs=1)
    brief = analyze("summary", "r.h5", "--by", "gpu", "--brief").stdout
    assert ("n10 GPU at 0000:02:00.0" in brief, "GPU-n1-0" in brief) == (True, False)
    assert "--by" in refusal(analyze("summary", "r.h5", "--json"))


def test_what_has_no_fair_time_says_why():
    fleet = Fleet(3, 2)
    fleet.kill_driver("n3")
    fleet.slowdown = fleet.slowdown.drop(1)
    fleet.extra_rows.append((1, 0, 0.01, {"status": "wrong"}))
    fleet.ranks.loc[2, "shared"] = 1
    fleet.nodes = pd.DataFrame({"node": ["n1", "n4"], "untested": ["GPU-idle", ""]})
    fleet.write()
    rows = summary("r.h5", by="gpu")["rows"]
    assert [(row["node"], row["missing"].get("sum")) for row in rows] == [
        *[("n1", None), ("n1", "wrong"), ("n1", "not run"), ("n2", "shared"), ("n2", None)],
        *[("n3", "not run"), ("n3", "not run"), ("n4", "not run")],
    ]
    assert all((row["sum"] is None) == ("sum" in row["missing"]) for row in rows)
    by_node = ("summary", "r.h5", "--by", "node")
    assert line_of("n1", *by_node).endswith("ms (1 wrong, 1 not run) -")
    assert line_of("n4", *by_node) == "n4 - 0 - - - - -"


@pytest.mark.parametrize("other", [{"elements": 2048}, {"revision": 2}, {"dtype": "f64"}])
def test_other_work_gets_another_column(other):
    Fleet(2).write("a.h5")
    unlike = Fleet(1, first_node=3)
    unlike.cases = [{"revision": 1} | case for case in unlike.cases]
    unlike.cases[0] |= other
    unlike.write("b.h5")
    answer = summary("a.h5", "b.h5", by="node")
    cases = {column["name"]: column["case"] for column in answer["columns"]}
    assert cases["sum"] != cases["sum-2"]
    assert [(row["sum"] is None, row["sum-2"] is None) for row in answer["rows"]] == [
        *[(False, True)] * 2,
        (True, False),
    ]


def test_the_longest_vector_counts_though_a_gpu_died_before_it():
    fleet = Fleet(1, 3)
    fleet.cases.append(fleet.cases[0] | {"elements": 1 << 20})
    fleet.extra_rows += [(rank, 5, 1, {}) for rank in (0, 1)]
    fleet.ranks.loc[2, "status"] = "lost"
    fleet.write()
    answer = summary("r.h5", by="gpu")
    assert [each["case"] for each in answer["columns"][3:]] == ["sum cuda f32 2^20", None]
    assert [row["missing"].get("sum") for row in answer["rows"]] == [None, None, "not run"]


def test_of_two_runs_the_later_counts_and_a_swapped_card_is_gone():
    for day, factor in ((2, 1), (1, 3)):
        fleet = Fleet(1, 2)
        fleet.attrs["start_time"] = f"2030-01-0{day}T08:00:00Z"
        fleet.ranks.loc[1, "gpu_uuid"] = f"GPU-of-day-{day}"
        fleet.slowdown["sum"] = factor
        fleet.write(f"{day}.h5")
    rows = summary("2.h5", "1.h5", by="gpu")["rows"]
    assert [row["gpu_uuid"] for row in rows] == ["GPU-n1-0", "GPU-of-day-2"]
    assert [row["sum"] for row in rows] == pytest.approx([1.05e-3] * 2, rel=0.01)


def test_a_time_of_the_cpu_is_never_a_gpus():
    fleet = Fleet(2, 1)
    fleet.cases = [case | {"backend": ""} for case in fleet.cases]
    fleet.cases[0] |= {"impl": "kokkos", "backend": "Serial", "where": "host"}
    rows = fleet.write().tidy("sum")
    assert (list(rows.node), set(rows.gpu_uuid), set(rows.gpu_model)) == (["n1", "n2"], {""}, {""})
    assert [row["sum"] for row in summary("r.h5", by="gpu")["rows"]] == [None, None]
    assert "sum" not in analyze("compare", "r.h5", "--gpus", "n1-0,n2-0").stdout
    assert "on the CPU" in line_of("sum", "compare", "r.h5", "--nodes", "n1,n2")

    fleet.ranks[["gpu_uuid", "gpu_model", "pci_address"]] = ""
    fleet.write()
    answer = summary("r.h5", by="node")
    assert answer["columns"][3]["case"].endswith("on the CPU")
    assert [(row["gpus"], round(row["sum"], 3)) for row in answer["rows"]] == [(0, 0.001)] * 2


def test_any_number_of_nodes_or_gpus_are_compared():
    fleet = Fleet(12, 2)
    fleet.slowdown.loc[4:5, "compute"] = 2
    fleet.slowdown = fleet.slowdown.drop([2, 3])
    fleet.extra_rows.append((2, 1, 0.1, {"status": "wrong"}))
    fleet.write()

    def compute(*flags):
        rows = json.loads(analyze("compare", "r.h5", *flags, "--json").stdout)
        return next(row for row in rows if row["case"].startswith("compute"))

    for listed in ("n9,n[1-4]", " n9 n[1,2-4], ", "n9,n1,n2,n3,n4,n1"):
        row = compute("--nodes", listed)
        assert list(row["times"]) == ["n9", "n1", "n2", "n3", "n4"]
        assert (row["times"]["n2"], row["failed"]) == (None, {"n2": "wrong"})
    assert compute("--gpus", "n1-0,GPU-n3-1,N12-0")["times"] == pytest.approx(
        {"n1-0": 0.01, "GPU-n3-1": 0.02, "N12-0": 0.01}, rel=0.01
    )
    assert list(compute("--nodes", "n3")["times"]) == ["n3"]
    few = line_of("compute", "compare", "r.h5", "--nodes", "n[1-3]")
    assert ("ms wrong " in few, few.split()[-1]) == (True, "n3")
    assert line_of("compute", "compare", "r.h5", "--nodes", "n[1-12]").endswith("n3 11 n2")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--nodes", "n[3-6]"], "'n5, n6' is not in this run"),
        (["--nodes", "n[1-"], "such as n[1-4,7]"),
        (["--nodes", "n[1-99999][1-99999]"], "check its ranges"),
        (["--nodes", ""], "names nothing"),
        (["--gpus", " , "], "names nothing"),
        (["--nodes", "n1", "--gpus", "n1-0"], "not both"),
    ],
)
def test_a_bad_list_is_refused(flags, words):
    Fleet().write()
    assert words in refusal(analyze("compare", "r.h5", *flags))


def test_the_tidy_table_has_each_result_and_sample_with_its_node(monkeypatch):
    monkeypatch.setattr(tidy, "ROWS_IN_A_PIECE", 7)
    fleet = Fleet(4, 2)
    fleet.slowdown.loc[5, "sum"] = 2
    fleet.add_links("n1")
    run = fleet.write()
    rows = run.tidy(["sum", "dot"])
    assert list(rows.benchmark) == ["sum"] * 8 + ["dot"] * 8
    slowest = rows.loc[rows["median"].idxmax()]
    assert (slowest.node, slowest.gpu_uuid) == ("n3", "GPU-n3-1")
    assert slowest.gb_per_s == pytest.approx((3 << 30) / 2.1e6, rel=0.01)
    samples = run.tidy("Sum", samples=True)
    assert list(samples["sample"]) == list(range(11)) * 8
    assert list(samples.groupby("gpu_uuid").value.median()) == list(rows["median"][:8])
    assert set(run.tidy("link").query("node == 'n1'").peer_node) == {"n2", "n3", "n4"}
    with pytest.raises(gpumuster.InputError, match="no benchmark 'summ'; it has sum, compute"):
        run.tidy("summ")


def test_export_gives_the_same_table():
    def exported(*flags):
        printed = analyze("export", H100, *flags).stdout
        return pd.read_csv(io.StringIO(printed))

    run = gpumuster.load(H100)
    rows, own = exported("--benchmark", "sum, dot"), run.tidy("sum,dot")
    assert list(rows) == list(own)
    assert list(rows["median"]) == pytest.approx(list(own["median"]))
    assert np.allclose(exported("--tidy").gb_per_s, exported().gb_per_s, equal_nan=True)
    # A result's `first_sample` still numbers these rows.
    samples = exported("--table", "samples")
    assert np.allclose(samples.value, run.samples.value, atol=0)
    assert set(samples.node) == set(run.ranks.node)
    for table in ("samples", "evidence"):
        assert set(exported("--table", table, "--benchmark", "compute").benchmark) == {"compute"}
    as_json = json.loads(analyze("export", H100, "--benchmark", "sum", "--format", "json").stdout)
    assert as_json[0]["gpu_uuid"] == run.ranks.gpu_uuid[0]
    assert "leave it out" in refusal(analyze("export", H100, "--table", "ranks", "--tidy"))
