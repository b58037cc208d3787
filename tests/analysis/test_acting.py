"""From a verdict to the work: what to do, the drain lines, other programs' formats, a ticket."""

import shlex
import shutil
import sys
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

import gpumuster
from fleets import Fleet
from launching import FAULTY, TOP, analyze, mpirun, refusal, run, start, wait_until

ODD_NAME = 'n"9 <&>\\;$(x)'


def sick_fleet():
    """n1 warns, n2 to n4 and n7 have a slow GPU 1, and n6 has a power brake."""
    fleet = Fleet(12)
    fleet.attrs["start_time"] = "2030-01-02T03:04:05Z"
    fleet.ranks["gpu_index"] = fleet.ranks["rank"] % 4
    fleet.slowdown.loc[[0, 5, 9, 13, 25], "compute"] = [1.05, 2, 2, 2, 2]
    for rank in range(20, 24):
        fleet.sense(rank, throttle_reasons=0x80)
    return fleet


def samples_in(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def test_the_verdict_opens_with_what_to_do_and_says_one_cause_once():
    sick_fleet().write()
    lines = analyze("verdict", "r.h5").stdout.splitlines()
    assert lines[0] == "What to do, gravest first:"
    tasks = [line.split()[:2] for line in lines[1 : lines.index("")]]
    assert tasks == [["FAIL", "n6"], ["FAIL", "n[2-4,7]"], ["WARN", "n1"]]
    (slow,) = [line for line in lines if line.startswith("fail") and "slow-compute" in line]
    assert " GPU 1 at 0000:01:00.0 (GPU-n" in slow
    assert "50%" in slow or "50.0%" in slow
    assert "Tflop/s" in slow
    assert analyze("verdict", "r.h5", "--exclude").stdout.count(",") == 4


def test_drain_lines_are_quoted_and_leave_out_a_name_that_is_no_host_name():
    fleet = sick_fleet()
    fleet.ranks.loc[32:35, "node"] = ODD_NAME
    fleet.slowdown.loc[33, "compute"] = 2
    fleet.write()
    result = analyze("verdict", "r.h5", "--drain")
    assert (result.returncode, "left out" in result.stderr) == (1, True)
    commands = [shlex.split(line) for line in result.stdout.splitlines()]
    assert [command[2] for command in commands] == ["NodeName=n[2-4,7]", "NodeName=n6"]
    assert commands[1][3:] == ["State=DRAIN", "Reason=gpumuster: power-brake (check-power)"]
    assert "NodeName=n1 " in analyze("verdict", "r.h5", "--drain", "--strict").stdout
    assert "not both" in refusal(analyze("verdict", "r.h5", "--drain", "--json"))


def test_kubernetes_gets_its_own_drain_lines_and_a_ticket_without_slurm():
    fleet = sick_fleet()
    fleet.ranks.loc[32:35, "node"] = ODD_NAME
    fleet.slowdown.loc[33, "compute"] = 2
    fleet.write()
    result = analyze("verdict", "r.h5", "--drain", "--scheduler", "Kubernetes")
    assert result.returncode == 1
    assert result.stdout.splitlines()[::2] == ["kubectl cordon n2 n3 n4 n7", "kubectl cordon n6"]
    assert shlex.split(result.stdout.splitlines()[-1]) == [
        *("kubectl", "annotate", "node", "n6", "--overwrite"),
        "gpumuster/reason=gpumuster: power-brake (check-power)",
    ]
    ticket = analyze("ticket", "r.h5", "--node", "n2", "--scheduler", "kubernetes").stdout
    assert "gpumuster-job --hosts=n2 --only compute " in ticket


@pytest.mark.parametrize("form", [["--drain"], ["--format", "junit"], ["--format", "prometheus"]])
def test_a_healthy_fleet_fails_in_no_form(form):
    Fleet().write()
    result = analyze("verdict", "r.h5", *form)
    assert (result.returncode, result.stderr) == (0, "")
    assert "scontrol" not in result.stdout
    assert "<failure" not in result.stdout


def test_junit_fails_the_tests_that_make_the_status():
    fleet = sick_fleet()
    fleet.ranks.loc[32:35, "node"] = ODD_NAME
    fleet.write()
    assert analyze("verdict", "r.h5", "--format", "junit", "-o", "r.xml").returncode == 1
    (suite,) = pytest.importorskip("junitparser").JUnitXml.fromfile("r.xml")
    failed = [test.classname for test in suite if not test.is_passed]
    assert set(failed) == {"n2", "n3", "n4", "n6", "n7"}
    assert (suite.failures, suite.tests) == (len(failed), 48 + 12 + 1)
    assert ODD_NAME in {test.classname for test in suite}


def test_prometheus_text_has_every_gpu_and_node():
    fleet = sick_fleet()
    fleet.ranks.loc[32:35, "node"] = ODD_NAME
    fleet.write()
    samples = samples_in(analyze("verdict", "r.h5", "--format", "prometheus").stdout)

    def values(name, label):
        return {each.labels.get(label): each.value for each in samples if each.name == name}

    nodes = values("gpumuster_node_verdict", "node")
    assert nodes[ODD_NAME] == 0 < nodes["n1"] < nodes["n2"] == nodes["n6"]
    speeds = values("gpumuster_gpu_speed_ratio", "uuid")
    # Those of n6 have a finding that is not about speed.
    assert (len(speeds), speeds["GPU-n2-1"]) == (44, pytest.approx(0.5, abs=0.01))
    assert values("gpumuster_run_start_timestamp_seconds", "") == {None: 1893553445}


def test_a_node_with_an_untested_gpu_is_no_pass_to_prometheus_or_junit():
    run(FAULTY, "run", "--only", "sum", "-o", "r.h5")
    samples = samples_in(analyze("verdict", "r.h5", "--format", "prometheus").stdout)
    assert [each.value for each in samples if each.name == "gpumuster_node_verdict"] == [1]
    assert "<error" in analyze("verdict", "r.h5", "--format", "junit").stdout


def test_check_writes_prometheus_text_and_keeps_its_status():
    Path("old.prom").write_text("old")
    Path("r.prom").hardlink_to("old.prom")
    result = run(
        *[FAULTY, "check", "--format", "prometheus", "-o", "r.prom"],
        env={"FAKE_FAULTS": "GPU-n1-2/sum/wrong", "FAKE_MODEL": ODD_NAME},
    )
    assert (result.returncode, "fail: " in result.stdout) == (1, True)
    # It was replaced, and not written into, so no reader can see half of it.
    assert Path("old.prom").read_text() == "old"
    gpus = [s for s in samples_in(Path("r.prom").read_text()) if s.name.endswith("gpu_verdict")]
    assert [gpu.labels["uuid"] for gpu in gpus if gpu.value] == ["GPU-n1-2"]
    assert [gpu.labels["model"] for gpu in gpus] == [ODD_NAME] * 4


def test_node_exporter_serves_both_files():
    if not shutil.which("prometheus-node-exporter") or run("unshare", "-n", "true").returncode:
        pytest.skip("needs prometheus-node-exporter, and root for a network of its own")
    sick_fleet().write()
    analyze("verdict", "r.h5", "--format", "prometheus", "-o", "verdict.prom")
    run(FAULTY, "check", "--format", "prometheus", "-o", "check.prom")
    server = start(
        *["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"],
        *["prometheus-node-exporter", "--web.listen-address=127.0.0.1:9100"],
        *["--collector.disable-defaults", "--collector.textfile"],
        "--collector.textfile.directory=.",
    )
    fetch = "import http.client as h; c = h.HTTPConnection('127.0.0.1:9100')"
    fetch += "; c.request('GET', '/metrics'); print(c.getresponse().read().decode())"
    try:
        wait_until(lambda: "Listening on" in server.stderr.readline(), 30)
        served = run("nsenter", "-t", server.pid, "-n", sys.executable, "-c", fetch).stdout
    finally:
        server.kill()
    assert "node_textfile_scrape_error 0" in served
    for name in ("verdict.prom", "check.prom"):
        written = {sample.name for sample in samples_in(Path(name).read_text())}
        assert written
        assert all(f"# TYPE {metric} gauge" in served for metric in written)


def test_a_ticket_has_what_a_vendor_asks_for():
    Path("log").write_text("[ 9.1] NVRM: Xid (PCI:0000:01:00): 48, pid=7, name=python, DBE\n")
    env = {"FAKE_FAULTS": "GPU-n1-1/nvml/serial=1650123,GPU-n1-1/sum/wrong"}
    mpirun(4, FAULTY, "run", "--only", "sum,compute", "--kernel-log", "log", "-o", "r.h5", env=env)
    result = analyze("ticket", "r.h5", "--gpu", "1650123")
    assert result.stdout.startswith("Subject: n1 GPU 1")
    for fact in ("1650123", "Fake GPU", "VBIOS", "driver", "slot", "): 48, pid", "wrong-result"):
        assert fact in result.stdout
    assert "sbatch --wait --nodelist=n1 " in result.stdout
    assert analyze("ticket", "r.h5", "--gpu", "gpu-n1-1").stdout == result.stdout
    assert "GPU-n1-3" in analyze("ticket", "r.h5", "--node", "n1").stdout
    assert "matches several" in refusal(analyze("ticket", "r.h5", "--gpu", "GPU-n1"))
    assert "which have n1" in refusal(analyze("ticket", "r.h5", "--node", "n2"))


@pytest.mark.parametrize("path", sorted(TOP.glob("tests/data/*.h5")), ids=lambda path: path.stem)
def test_every_released_file_gives_a_ticket_and_a_history(path):
    result = analyze("ticket", path, "--node", gpumuster.load(path).ranks.node[0])
    assert (result.returncode, result.stderr) == (0, "")
    assert "1 run from" in analyze("history", path).stdout
