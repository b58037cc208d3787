"""Each check gives each part one outcome, and silence is no pass."""

import json
import re
import sys

import h5py
import pytest

from fleets import Fleet
from gpumuster import verdict
from gpumuster.checks import catalog, node
from launching import TOP, analyze, refusal


def outcomes(result, name):
    return {
        tally.outcome: sorted(part.name for part in tally.parts)
        for tally in result.checks
        if tally.name == name
    }


def test_every_check_accounts_for_every_gpu_once():
    fleet = Fleet()
    fleet.slowdown.loc[5, "compute"] = 1.3
    fleet.write()
    checks = json.loads(analyze("verdict", "r.h5", "--json").stdout)["checks"]
    for name in [name for name, kind in catalog.CHECKS.items() if kind == "gpu"]:
        assert sum(each["parts"] for each in checks if each["name"] == name) == 16
    assert [each for each in checks if each["name"] == "fleet.speed"] == [
        {"name": "fleet.speed", "outcome": word, "against": "GPUs of the same model", "parts": n}
        for word, n in (("fail", 1), ("pass", 15))
    ]


def test_a_lone_gpu_passes_against_its_hardware_and_not_against_peers():
    result = verdict(Fleet(nodes=1, each=1).write())
    assert outcomes(result, "node.rates") == {"pass": ["GPU-n1-0"]}
    assert outcomes(result, "fleet.speed") == {"not-checked": ["GPU-n1-0"]}
    assert outcomes(result, "gpu_links.results") == {"not-checked": ["GPU-n1-0"]}


def test_a_gpu_that_was_not_read_or_had_no_rank_is_not_checked():
    fleet = Fleet(nodes=1, each=2)
    fleet.evidence = fleet.evidence[fleet.evidence["rank"] == 0]
    fleet.nodes = fleet.nodes.assign(node=["n1"], untested=["GPU-n1-2"])
    result = verdict(fleet.write())
    assert [
        (tally.outcome, *(part.name for part in tally.parts))
        for tally in result.checks
        if tally.name == "node.readings"
    ] == [("not-checked", "GPU-n1-1"), ("pass", "GPU-n1-0"), ("not-checked", "GPU-n1-2")]


def dated(fleet, day):
    fleet.attrs["start_time"] = f"2030-01-0{day}T08:00:00Z"
    fleet.write(f"{day}.h5")
    return f"{day}.h5"


@pytest.mark.parametrize("is_read_again", [True, False])
def test_a_finding_stands_until_its_check_has_looked_again(is_read_again):
    sick, later = Fleet(), Fleet()
    sick.sense(5, new_uncorrected_ecc=2)
    if not is_read_again:
        later.evidence = later.evidence[later.evidence["rank"] != 5]
    result = analyze("history", dated(sick, 1), dated(later, 2))
    assert result.returncode == (0 if is_read_again else 1)
    assert f"{int(is_read_again)} repaired" in result.stdout


@pytest.mark.parametrize(("samples", "status"), [(11, 0), (1000, 1)])
def test_a_load_is_as_long_as_its_samples_and_not_as_its_waiting(samples, status):
    sick = Fleet()
    sick.slowdown.loc[5, "compute"] = 1.3
    sick.series_length = samples
    for file, seconds in ((dated(sick, 1), 15), (dated(Fleet(), 2), 0.2)):
        with h5py.File(file, "a") as tables:
            tables["results/started"][:] = 0 * tables["results/median"][:]
            tables["results/ended"][:] = seconds + tables["results/started"][:]
    assert analyze("verdict", "1.h5", "2.h5").returncode == status


def test_history_does_not_drop_a_baseline_without_a_word():
    other = Fleet()
    other.ranks["gpu_model"] = "B"
    files = [dated(Fleet(), 1), dated(other, 2), dated(Fleet(), 3)]
    assert "the baseline has no GPU" in refusal(analyze("history", "2.h5", "--baseline", "1.h5"))
    result = analyze("history", *files[1:], "--baseline", "1.h5")
    (line,) = result.stderr.splitlines()
    assert (result.returncode, line.endswith("2030-01-02 08:00 in 2.h5")) == (0, True)


def test_the_manuals_example_adds_a_check(monkeypatch, tmp_path):
    section = (TOP / "docs/architecture.md").read_text().split("## Adding a check")[1]
    source, line, *_ = re.findall(r"(?s)```python\n(.*?)```", section)
    ((name, kind),) = json.loads(f"{{{line.strip().removesuffix(',')}}}").items()
    (tmp_path / "cores.py").write_text(source)
    monkeypatch.setattr(node, "__path__", [*node.__path__, str(tmp_path)])
    monkeypatch.setitem(catalog.CHECKS, name, kind)
    fleet = Fleet(nodes=3)
    fleet.ranks["host_cores"] = fleet.ranks.node.map({"n1": 64, "n2": 8})
    result = verdict(fleet.write())
    del sys.modules[f"gpumuster.checks.{name}"]
    assert outcomes(result, name) == {"warn": ["n2"], "pass": ["n1"], "not-checked": ["n3"]}
    assert [found.message for found in result.findings] == ["n2: has 2 cores for each GPU"]
    assert result.checked[-1].endswith("the hosts' cores")
