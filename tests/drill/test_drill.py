"""Each scenario through the program and the verdict, on three nodes of stand-in GPUs."""

import json
import os
from pathlib import Path

import h5py
import pytest
from built_rates import BUILT_RATES
from contracts import CONTRACTS
from known_faults import FAULTS, ODDITIES
from other_fabrics import OTHER_FABRICS
from silent_faults import SILENT_FAULTS
from slow_parts import SLOW_PARTS
from whole_fleets import WHOLE_FLEETS

import gpumuster
from gpumuster.machine.rules import CAUSES
from hosts import write_host, write_port
from launching import FAULTY, TOP, analyze, mpirun_each
from private_network import needs_libfabric, needs_network
from stand_ins import checked

OTHERS = SLOW_PARTS + SILENT_FAULTS + WHOLE_FLEETS + BUILT_RATES + CONTRACTS + OTHER_FABRICS
TABLES = {"faults named": FAULTS, "oddities spared": ODDITIES, "other cases right": OTHERS}
ALL = [scenario for table in TABLES.values() for scenario in table]
WITH_MESSAGES = ("ranks", "nodes", "results")


@pytest.fixture(scope="module")
def passed(request):
    names = set()
    yield names
    score = ", ".join(
        f"{sum(scenario.name in names for scenario in table)} of {len(table)} {what}"
        for what, table in TABLES.items()
    )
    with request.config.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        print(f"\nThe drill: {score}")


def said_in(answer):
    return [
        tuple(found[key] for key in ("verdict", "component", "cause", "action"))
        for found in answer["findings"] + answer["noted"]
    ]


def has_messages():
    with h5py.File("r.h5") as file:
        return any(any(file[table]["message"][:]) for table in WITH_MESSAGES)


def said_without_messages():
    """No decision may rest on how the program words something."""
    with h5py.File("r.h5", "a") as file:
        for table in WITH_MESSAGES:
            count = len(file[table].pop("message"))
            file[table].create_dataset("message", (count,), h5py.string_dtype())[...] = "reworded"
    result = gpumuster.verdict(gpumuster.load("r.h5"), site=gpumuster.load_site("site.toml"))
    return said_in({name: list(map(vars, getattr(result, name))) for name in ("findings", "noted")})


def each(scenarios):
    return pytest.mark.parametrize("scenario", scenarios, ids=lambda scenario: scenario.name)


@each([scenario for scenario in ALL if not scenario.network])
def test_drill(scenario, passed):
    Path("site.toml").write_text(scenario.site)
    write_host("host")
    write_host("n2-host", scenario.memory)
    for root, ports in (("host", scenario.ports), ("n2-host", scenario.n2_ports or scenario.ports)):
        for port in ports:
            write_port(root, *port)
    Path("n2.log").write_text("".join(f"{line}\n" for line in ("usb 1-1: new", *scenario.log)))
    n2 = f"FAKE_ROOT=n2-host FAKE_KERNEL_LOG=n2.log {scenario.on_n2}"
    Path("far/0000:01:00.0").mkdir(parents=True)
    Path("far/0000:01:00.0/local_cpulist").write_text("9000\n")
    nodes = ["SLURMD_NODENAME=n1", f"SLURMD_NODENAME=n2 {n2}", "SLURMD_NODENAME=n3"]
    options = ("--only", scenario.only, "--expect-gpus", scenario.gpus, *scenario.arguments)
    env = {
        "FAKE_GPUS": str(scenario.gpus),
        "FAKE_MODEL": "NVIDIA H100 80GB HBM3",
        "FAKE_FAULTS": scenario.faults,
        "FAKE_ROOT": "host",
        **scenario.env,
    }
    mpirun_each(sorted(nodes * scenario.gpus), FAULTY, "run", "-o", "r.h5", *options, env=env)
    # It holds `check` on n2 against the verdict on the same record.
    checked(*options[2:4], **env | dict(word.split("=") for word in nodes[1].split()))
    # The three nodes are one machine, whose memory's speed the verdict would not judge.
    with h5py.File("r.h5", "a") as file:
        del file["ranks/hostname"]
        file["ranks/hostname"] = file["ranks/node"][:]
    result = analyze("verdict", "r.h5", "--json", "--site", "site.toml")
    answer = json.loads(result.stdout)
    assert said_in(answer) == list(filter(None, (scenario.expected, scenario.also)))

    if has_messages():
        assert said_without_messages() == said_in(answer)

    verdict, component, *_ = scenario.expected or ("pass", "")
    # A path between two nodes fails neither.
    sick = {"fleet": ["n1", "n2", "n3"], "n2 and n3": []}.get(component, ["n2"])
    sick = sick if scenario.drains is None else list(scenario.drains)
    fails = verdict == "fail"
    assert (result.returncode, answer["exclude"]) == (int(fails), sick * fails)
    assert len(answer["gpus"]) == 3 * scenario.gpus
    for gpu in answer["gpus"]:
        is_lost = gpu["node"] == "n2" and not gpu["gpu_uuid"]
        is_blamed = verdict in ("warn", "fail") and component in (
            "fleet",
            gpu["node"],
            gpu["gpu_uuid"],
        )
        is_blamed |= gpu["node"] in (scenario.drains or ())
        is_blamed |= any(gpu["gpu_uuid"] in found["gpus"] for found in answer["waived"])
        assert is_blamed or is_lost or gpu["verdict"] == "pass"
    passed.add(scenario.name)


def marked(scenario):
    by_libfabric = scenario.network.provider or "libfabric" in scenario.arguments
    return pytest.param(scenario, marks=[needs_libfabric] if by_libfabric else [])


@needs_network
@each([marked(scenario) for scenario in ALL if scenario.network])
def test_drill_with_real_packets(scenario, passed):
    if scenario.is_long and "GPUMUSTER_WHOLE_DRILL" not in os.environ:
        pytest.skip("set GPUMUSTER_WHOLE_DRILL to run it")
    settings = {"FAKE_GPUS": 1, "FAKE_WITH_LINK": 1, **scenario.env}
    ran = scenario.network.mpirun(
        *("env", *(f"{name}={value}" for name, value in settings.items())),
        *(FAULTY, "run", "--suite", "quick", "--only", "link", "-o", "r.h5", *scenario.arguments),
    )
    assert ran.returncode in (0, 1)
    result = analyze("verdict", "r.h5", "--json")
    answer = json.loads(result.stdout)
    expected = [found for found in (scenario.expected, scenario.also) if found]
    # The slower part comes first, and noise decides between two that are equally slow.
    assert sorted(said_in(answer)) == sorted(expected)
    # A switch or a fabric drains no node.
    failing = [component for verdict, component, *_ in expected if verdict == "fail"]
    sick = ["n2"] if set(failing) - {"leaf2", "fleet"} else []
    assert (result.returncode, answer["exclude"]) == (int(bool(failing)), sick)
    assert ran.returncode <= result.returncode
    assert any("ports of" in line or "through MPI" in line for line in answer["checked"])
    passed.add(scenario.name)


def test_the_manual_names_every_cause_with_its_action():
    lines = (TOP / "docs/what-it-finds.md").read_text().splitlines()
    for rule in CAUSES.values():
        (line,) = [line for line in lines if f"`{rule.name}`" in line]
        assert f"`{CAUSES[rule.name].action}`" in line or not line.startswith("|")
