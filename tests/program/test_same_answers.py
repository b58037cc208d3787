"""What both programs must know, held against each other."""

import json
import os
import random
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

import gpumuster
from gpumuster.checks.outliers import outside_interval
from gpumuster.machine.rules import CAUSES, RULES
from launching import BUILD, FAULTY, analyze, mpirun, run

H100 = {"FAKE_MODEL": "NVIDIA H100 80GB HBM3"}
GPU = "GPU-n1-2"


def at(where, *faults, who=GPU):
    return ",".join(f"{who}/{where}/{fault}" for fault in faults)


def measured(faults, env=None, gpus=4):
    """The answer of `check`, and the record that it judged."""
    env = {"FAKE_FAULTS": faults, "FAKE_GPUS": str(gpus), **(env or {})}
    checked = run(FAULTY, "check", "--json", "--save", "r.h5", env=env)
    return checked, gpumuster.load("r.h5")


def rulings(findings):
    keys = ("verdict", "component", "cause", "action")
    return sorted(tuple(found[key] for key in keys) for found in findings)


def common_answer(faults, env=None, gpus=4):
    checked, results = measured(faults, env, gpus)
    answer, result = json.loads(checked.stdout), gpumuster.verdict(results)
    assert rulings(answer["findings"]) == rulings(map(vars, result.findings))
    of_gpus = [gpu["verdict"].replace("skipped", "inconclusive") for gpu in answer["gpus"]]
    assert of_gpus == list(result.gpus.verdict)
    assert checked.returncode == result.status()
    return [ruling[:3] for ruling in rulings(answer["findings"])]


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        (at("nvml", "reasons=32", "temperature=75", "corrected=1"), None),
        (at("nvml", "width=8", who="GPU-*"), None),
        (at("nvml", "narrow") + "," + at("transfer", "slow"), ("fail", GPU, "narrow-link")),
        (at("nvml", "generation=3"), ("fail", GPU, "link-generation")),
        (at("nvml", "brake"), ("fail", GPU, "power-brake")),
        (at("nvml", "brake", who="GPU-*"), ("fail", "n1", "power-brake")),
        (at("nvml", "reasons=8"), ("fail", GPU, "hardware-slowdown")),
        (at("nvml", "reasons=72"), ("fail", GPU, "thermal")),
        (at("nvml", "reasons=32", "temperature=84"), ("fail", GPU, "thermal")),
        (at("nvml", "temperature=75") + "," + at("compute", "slow"), ("fail", GPU, "thermal")),
        (at("nvml", "power-limit=400") + "," + at("compute", "slow"), ("fail", GPU, "power-limit")),
        (at("nvml", "reasons=2") + "," + at("compute", "slow"), ("fail", GPU, "clock-limit")),
        (at("nvml", "ecc", "remap-pending"), ("fail", GPU, "uncorrected-ecc")),
        (at("nvml", "remap-pending"), ("fail", GPU, "remap-pending")),
        (at("nvml", "remap-failed") + "," + at("sum", "wrong"), ("fail", GPU, "remap-failed")),
        (at("nvml", "corrected=250"), ("warn", GPU, "corrected-ecc")),
        (at("nvml", "corrected=50000"), ("fail", GPU, "corrected-ecc")),
        (at("compute", "slow=1.05"), ("warn", GPU, "slow-compute")),
        (at("compute", "slow=1.08"), ("fail", GPU, "slow-compute")),
        (at("sum", "slow=1.1") + "," + at("memory", "slow=1.1"), ("fail", GPU, "slow-memory")),
        (at("sum", "slow=1.1"), ("fail", GPU, "slow-memory")),
        (at("transfer", "slow=1.5"), ("warn", "n1", "slow-host-path")),
        (at("transfer", "slow"), ("fail", "n1", "slow-host-path")),
        (at("open", "214"), ("fail", GPU, "uncorrected-ecc")),
        (at("compute", "error"), ("fail", GPU, "gpu-error")),
        (at("open", "805"), ("fail", GPU, "driver")),
        (at("survey", "802", who="n1"), ("fail", "n1", "fabric-manager")),
        (at("compute", "odd-bits"), ("fail", GPU, "wrong-result")),
        (at("nvml", "busy"), None),
        (at("nvml", "busy", "generation=1"), None),
        (at("nvml", "busy", "remap-failed"), ("fail", GPU, "remap-failed")),
    ],
)
def test_check_and_verdict_give_one_answer(faults, expected):
    assert common_answer(faults) == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("faults", "env", "expected"),
    [
        (at("sum", "slow=1.3", who="*") + ",*/memory/slow=1.3", {}, None),
        (at("sum", "slow=1.4", who="*") + ",*/memory/slow=1.4", {}, ("fail", "slow-memory")),
        (at("sum", "slow=1.2", who="*") + ",*/memory/slow=1.2", H100, ("fail", "slow-memory")),
        ("*/compute/slow=3", {}, None),
        ("*/compute/slow=3.2", {}, ("fail", "slow-compute")),
        ("*/compute/slow=1.25", H100, ("warn", "slow-compute")),
        ("*/compute/slow=1.4", H100, ("fail", "slow-compute")),
        ("*/compute/slow=1.4,*/nvml/power-limit=500", H100, ("warn", "power-limit")),
        ("*/compute/slow=1.4,*/nvml/temperature=92", H100, ("fail", "thermal")),
        ("*/transfer/slow=2", {}, ("warn", "slow-host-path")),
        ("*/transfer/slow=2,*/nvml/width=8", {}, None),
        ("*/nvml/c2c", {"FAKE_MODEL": "NVIDIA GB200"}, ("fail", "slow-host-path")),
    ],
)
def test_a_lone_gpu_has_the_same_floors_in_both(faults, env, expected):
    found = [(verdict, cause) for verdict, _, cause in common_answer(faults, env, gpus=1)]
    assert found == ([expected] if expected else [])


SLOW_NODE = ("fail", "n1", "slow-gpu-fabric")
UNKNOWN = at("nvml", "unknown-peers", who="*")


@pytest.mark.parametrize(
    ("faults", "expected"),
    [
        (at("links", "slow=10", who="*"), SLOW_NODE),
        (at("links", "slow=1.25", who="*"), ("warn", *SLOW_NODE[1:])),
        (at("links", "slow=2"), ("fail", GPU, "slow-gpu-link")),
        (at("links", "slow-to-GPU-n1-0=2"), SLOW_NODE),
        (at("links", "wrong"), ("fail", GPU, "gpu-link-error")),
        (at("links", "wrong-to-GPU-n1-0"), ("fail", "n1", "gpu-fabric-error")),
        (at("links", "broken"), ("fail", "n1", "gpu-fabric-error")),
        (at("links", "no-p2p", who="*"), ("warn", "n1", "no-peer-access")),
        (
            f"*/links/slow=2,{at('nvml', 'fabric-health=3', who='*')}",
            ("fail", "n1", "fabric-limited"),
        ),
        (at("nvml", "direct=6", who="*"), None),
        ("*/nvml/direct=6,*/links/slow=2", SLOW_NODE),
        (f"{UNKNOWN},*/nvml/direct=6", None),
        (f"{UNKNOWN},*/links/slow=2", SLOW_NODE),
        ("*/nvml/nvlink-mb-per-s=53125,*/links/slow=2", SLOW_NODE),
        ("*/nvml/nvlink-mb-per-s=13281", SLOW_NODE),
        (at("nvml", "pcie", who="*"), None),
        ("*/nvml/pcie,*/links/slow=20", SLOW_NODE),
    ],
)
def test_both_hold_copies_between_gpus_against_their_links(faults, expected):
    assert common_answer(faults) == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("slot", "expected"), [(8, []), (16, [("fail", "GPU-n1-0", "narrow-link")])]
)
def test_a_lone_link_is_held_against_its_slot(slot, expected):
    Path("pci/slot/gpu").mkdir(parents=True)
    Path("pci/slot/max_link_width").write_text(f"{slot}\n")
    Path("pci/0000:00:00.0").symlink_to("slot/gpu")
    assert common_answer("*/nvml/narrow", {"FAKE_PCI_DEVICES": "pci"}, gpus=1) == expected


@pytest.mark.parametrize(("seed", "gpus"), list(enumerate([2, 3, 5, 8, 8])))
def test_both_take_the_same_gpus_for_the_healthy_ones(seed, gpus):
    chance = random.Random(seed)
    factors = [1, 1.3, *(chance.choice([1, 1.1, 1.3]) for _ in range(gpus - 2))]
    faults = [
        f"GPU-n1-{gpu}/compute/slow={factor * chance.gauss(1, 0.015)}"
        for gpu, factor in enumerate(factors)
    ]
    assert ("fail", "GPU-n1-1", "slow-compute") in common_answer(",".join(faults), gpus=gpus)


def test_two_gpus_with_other_bits_are_both_in_doubt():
    found = common_answer("GPU-n1-1/compute/odd-bits", gpus=2)
    assert {(verdict, cause) for verdict, _, cause in found} == {("inconclusive", "undecided-bits")}


READINGS = ["narrow", "generation=3", "brake", "reasons=72", "temperature=90", "ecc", "busy"]
READINGS += ["remap-pending", "remap-failed", "corrected=250", "power-limit=400", "xid=48"]
FAULTS = [f"nvml/{reading}" for reading in READINGS]
FAULTS += [
    "compute/slow",
    "transfer/slow",
    "links/slow=2",
    "links/wrong",
    "sum/wrong",
    "compute/error",
    "open/214",
]


@pytest.mark.parametrize("seed", range(int(os.environ.get("GPUMUSTER_SIMULATIONS", 20))))
def test_both_judge_any_mix_of_faults_alike(seed):
    chance = random.Random(seed)
    gpus = chance.choice([1, 2, 4, 8])
    faults = [
        f"GPU-n1-{chance.choice(['*', *range(gpus)])}/{fault}"
        for fault in chance.sample(FAULTS, chance.randint(1, 3))
    ]
    print(gpus, faults)
    common_answer(",".join(faults), gpus=gpus)


def without_additions(path):
    with h5py.File(path, "a") as file:
        del (
            file["components"],
            file["observations"],
            file["sources"],
            file["results/component"],
            file["results/peer"],
        )
        for column in DECLARED:
            del file["cases"][column]
    return gpumuster.load(path)


DECLARED = ["resource", "rated", "adds_in_f64", "sustained", "fresh_process", "collective"]
DECLARED += ["revision", "rate_name", "loads_uplinks"]


def test_the_reader_derives_the_observations_that_the_program_writes():
    faults = [
        at("nvml", "width=4", "generation=3", "reasons=170", "temperature=88"),
        at("nvml", "reasons=8", "corrected=7", "remap-pending", who="GPU-n1-0"),
        at("nvml", "reasons=72", "busy", "remap-failed", who="GPU-n1-3"),
    ]
    only = "sum,memory,compute,transfer"
    env = {"FAKE_FAULTS": ",".join(faults), "FAKE_ROOT": "host"}
    mpirun(4, FAULTY, "run", "--only", only, "-o", "r.h5", env=env)
    written = gpumuster.load("r.h5")

    def named(results):
        rows = results.observations.join(results.components, on="component")
        rows = rows.set_index(["name", "cause"]).sort_index()
        # The program reads the flags once more, at no stated time.
        return rows[["value", "reference", "source"]], rows.time.dropna(), rows.readings

    values, times, readings = named(written)
    derived = without_additions("r.h5")
    assert len(values) == 11
    pd.testing.assert_frame_equal(
        named(derived)[0], values, check_dtype=False, check_index_type=False
    )
    assert list(named(derived)[1][times.index]) == list(times)
    assert list(named(derived)[2][times.index]) == list(readings[times.index])
    assert list(derived.components.name[derived.results.component]) == list(
        written.components.name[written.results.component]
    )


def test_the_reader_derives_what_the_benchmarks_declare():
    assert run(BUILD / "gpumuster-scale", 2, "r.h5").returncode == 0
    # Work between GPUs has a scope, and no file has that without the declarations.
    written = gpumuster.load("r.h5").cases.query("scope == ''")
    # Nor has any of these benchmarks, which came after them.
    written = written[~written.benchmark.isin(["sm", "overlap", "pulse", "host-memory"])]
    assert len(written) > 20
    derived = without_additions("r.h5").cases.loc[written.index]
    for column in DECLARED:
        assert list(derived[column]) == list(written[column]), column


def test_both_print_one_table_and_find_one_interval():
    printed = mpirun(2, FAULTY, "run", "--soak", 0.5, "-o", "r.h5").stdout.split("\n\n")[0]
    assert "80.0%" in printed
    assert printed.split() == analyze("summary", "r.h5").stdout.split("\n\n")[1].split()

    assert run(BUILD / "gpumuster-scale", 1, "r.h5").returncode == 0
    results = gpumuster.load("r.h5")
    rows = results.results.drop_duplicates("sample_count")
    assert 25 in list(rows.sample_count)
    for index, row in rows.iterrows():
        samples = np.sort(results.samples_of(rows.loc[[index]]))
        outside = outside_interval(len(samples))
        assert (samples[outside], samples[-1 - outside]) == (row.median_low, row.median_high)


def test_the_rules_refer_only_to_what_they_define():
    assert {rule.action for rule in CAUSES.values()} | {"check-fleet"} == set(RULES["actions"])
    figures = [*RULES["architectures"].values(), RULES["pairs"], RULES["collectives"]]
    assert {name for entry in figures for name in entry.get("sources", ())} <= set(RULES["sources"])
    sourced = [*RULES["causes"].values(), *RULES["resources"].values(), RULES["c2c"]]
    assert {entry["source"] for entry in sourced} <= set(RULES["sources"])
    entries = [*RULES["cuda_errors"], *RULES["resources"].values(), *RULES["statuses"].values()]
    assert {entry["cause"] for entry in entries} <= set(CAUSES)
    assert {name for rule in CAUSES.values() for name in rule.slows} <= set(RULES["resources"])
