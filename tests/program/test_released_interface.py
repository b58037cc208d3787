"""What scripts were promised. These lists only grow."""

import csv
import dataclasses
import inspect
import io
import json
import re

import h5py
import pytest

import gpumuster
from fleets import Fleet
from launching import FAULTY, REAL, TOP, analyze, run

FLAGS = {
    "run": "--suite --only --impl --dtype --elements --soak --gpu-aware-mpi --device --share-gpu "
    "--expect-gpus --deadline -o --output --force --adapters --kernel-log",
    "bind": "--device --share-gpu --expect-gpus --deadline",
    "check": "--expect-gpus --deadline --json --format -o --output --kernel-log",
    "audit": "--only -o --output --force",
    "reduce": "--device --share-gpu",
    "list": "--help",
}
ANALYSIS_FLAGS = {
    "summary": "-h --help --brief",
    "verdict": "--warn --fail --json --exclude --strict --baseline --drain --format -o --output",
    "compare": "--nodes --gpus --limit --json -o --output --plots --plot-format",
    "history": "--warn --fail --baseline --json -o --output --plots --plot-format",
    "ticket": "--gpu --node --warn --fail --baseline -o --output",
    "report": "-o --output --plots --plot-format --warn --fail --baseline",
    "export": "--format --table",
    "merge": "-o --output --force",
}


def assert_has(found, wanted):
    assert set(wanted.split()) - set(found) == set()


def flags_in(result):
    assert result.returncode == 0
    options = re.split("options:", result.stdout, flags=re.IGNORECASE)[1].partition("Examples:")[0]
    return re.findall(r"(?<![\w-])--?[a-z][a-z-]*", options)


def test_flags():
    for command, flags in FLAGS.items():
        assert_has(flags_in(run(REAL, command, "--help")), flags)
    for command, flags in ANALYSIS_FLAGS.items():
        assert_has(flags_in(analyze(command, "--help")), flags)


def test_json_keys():
    answer = json.loads(run(FAULTY, "check", "--json", env={"FAKE_FAULTS": "*/nvml/ecc"}).stdout)
    assert_has(answer, "node verdict message gpus findings")
    assert_has(
        answer["gpus"][0], "gpu_uuid gpu_model pci_address verdict message gb_per_s peak_gb_per_s"
    )
    assert_has(answer["findings"][0], "verdict component node cause action message")

    fleet = Fleet()
    fleet.write("0.h5")
    fleet.slowdown.loc[6, "compute"] = 1.2
    fleet.write("1.h5")
    answer = json.loads(analyze("verdict", "1.h5", "--json").stdout)
    assert_has(answer, "complete exclude findings notes gpus")
    assert_has(
        answer["findings"][0],
        "verdict node gpu_uuid pci_address message excess component cause action",
    )
    assert_has(
        answer["gpus"][0],
        "node gpu_uuid gpu_model pci_address rank percent_of_peak verdict excess case message",
    )
    answer = json.loads(analyze("compare", "0.h5", "0.h5", "1.h5", "--json").stdout)
    assert_has(answer, "regression paired_gpus differences changes trends card_or_slot")
    assert_has(answer["differences"][0], "regression message gpu_uuid case change low high")
    assert_has(answer["trends"][0], "gpu_uuid case changes")
    answer = json.loads(analyze("compare", "1.h5", "--nodes", "n1,n2", "--json").stdout)
    assert_has(answer[0], "case first second change")


def test_columns(one_gpu_on_a_node):
    released = TOP / "tests/data/format-1-h100.h5"
    assert run(FAULTY, "run", "--only", "sum", "-o", "r.h5").returncode == 0
    with h5py.File(released) as old, h5py.File("r.h5") as new:
        assert new.attrs["format_version"] == 1
        assert_has(new.attrs, "format complete version commit command_line start_time cluster job")
        for name, table in old.items():
            for column, values in table.items():
                assert new[name][column].dtype.kind == values.dtype.kind, (name, column)
        columns = [*old["results"], *old["cases"], *old["ranks"]]
    header = next(csv.reader(io.StringIO(analyze("export", "r.h5").stdout)))
    assert_has(header, " ".join(columns))
    assert_has(
        header, "rank_status rank_message gb_per_s bus_gb_per_s operations_per_s percent_of_peak"
    )


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("load", "path"),
        ("judge", "table limits"),
        ("verdict", "run limits"),
        ("Limits", "warn fail"),
        ("Run", "attrs tables read_samples"),
        ("Finding", "verdict node gpu_uuid pci_address message excess"),
        ("Verdict", "gpus findings notes complete assessed"),
    ],
)
def test_python_names_and_the_order_of_their_arguments(name, parameters):
    assert name in gpumuster.__all__
    found = list(inspect.signature(getattr(gpumuster, name)).parameters.values())
    released = parameters.split()
    assert [parameter.name for parameter in found[: len(released)]] == released
    assert all(added.default is not inspect.Parameter.empty for added in found[len(released) :])


def test_python_members():
    results = Fleet().write()
    assert_has(
        dir(results), "attrs tables ranks nodes cases results evidence complete samples samples_of"
    )
    assert_has(dir(gpumuster.verdict(results)), "flagged_nodes")
    assert dataclasses.astuple(gpumuster.Limits()) == (0.035, 0.07)
    assert issubclass(gpumuster.InputError, ValueError)
