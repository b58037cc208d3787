"""The site file's contract and waivers, in every command that judges."""

import json
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

import gpumuster
from hosts import write_host, write_port
from launching import ENVIRONMENT, FAULTY, JOB, TOP, analyze, mpirun, refusal, run
from stand_ins import checked, job, rulings, verdict_on

HAS_TOML = "no toml++" not in run(FAULTY, "check", "--site", "/").stderr
pytestmark = pytest.mark.skipif(not HAS_TOML, reason="needs a build with toml++")

H100 = {"FAKE_MODEL": "NVIDIA H100 80GB HBM3"}
TODAY = datetime.now(timezone.utc).date()
NARROW = "GPU-n1-1/nvml/width=8"
SHORT = ("--suite", "quick", "--only", "sum,transfer")


def site(text, name="site.toml"):
    Path(name).write_text(text)
    return "--site", name


def waiver(cause="narrow-link", nodes="n1", days=30, reason="ticket 4711"):
    until = TODAY + timedelta(days)
    return (
        f'[[waive]]\nnodes = "{nodes}"\ncause = "{cause}"\nuntil = {until}\nreason = "{reason}"\n'
    )


def write_node(node, *ports):
    write_host(node)
    for number, settings in enumerate(ports):
        write_port(node, f"mlx5_{number}", **settings)


def answer_on(*arguments):
    result = analyze("verdict", *arguments, "--json")
    return json.loads(result.stdout) | {"status": result.returncode}


def outcomes(answer):
    return {clause["key"]: clause["outcome"] for clause in answer["clauses"]}


@pytest.mark.parametrize(
    ("clause", "faults", "outcome"),
    [
        ("gpus = 4", "", "met"),
        ("gpus = 8", "", "unmet"),
        ('gpu_model = "nvidia h100*"', "", "met"),
        ('gpu_model = ["NVIDIA H200*", "* PCIe"]', "", "unmet"),
        ('driver = "535.*"', "*/nvml/driver=535.1", "met"),
        ('driver = "580.*"', "*/nvml/driver=535.1", "unmet"),
        ('vbios = "none such"', "", "unmet"),
        ("power_limit_w = 700", "GPU-n1-2/nvml/power-limit=650", "unmet"),
        ("ports = 2", "", "met"),
        ("ports = 3", "", "unmet"),
        ("port_gbit_s = 400", "", "met"),
        ("port_gbit_s = 800", "", "unmet"),
        ('adapter_firmware = "28.39.*"', "", "met"),
        ('adapter_firmware = "28.4*"', "", "unmet"),
        ("allreduce_gb_s = 450", "", "not-checked"),
        ("soak_hours = 4", "", "not-checked"),
    ],
)
def test_both_programs_give_a_clause_one_outcome(clause, faults, outcome):
    write_node("n1", {}, {})
    answer = checked(*site(f'[[expect]]\nnodes = "n[1-9]"\n{clause}'), faults=faults, **H100)
    assert [each["outcome"] for each in answer["clauses"]] == [outcome]
    assert [each.outcome for each in answer["verdict's"].clauses] == [outcome]
    assert answer["status"] == {"met": 0, "unmet": 1, "not-checked": 3}[outcome]


def test_a_port_that_is_down_is_not_counted():
    write_node("n1", {}, {"state": "DOWN"})
    assert outcomes(checked(*site("[[expect]]\nports = 2"))) == {"ports": "unmet"}


def test_a_prolog_that_sees_some_gpus_does_not_fail_the_node_for_the_rest():
    assert checked("--expect-gpus", 2, *site("[[expect]]\ngpus = 8"), FAKE_GPUS="2")["status"] == 3


def test_a_clause_for_other_nodes_does_not_count_in_a_check():
    answer = checked(*site('[[expect]]\nnodes = "n2, login*"\ngpus = 8'))
    assert (answer["status"], answer["clauses"]) == (0, [])


def test_a_low_power_limit_that_the_site_expects_is_no_warning():
    options = {"faults": "*/nvml/power-limit=500", **H100}
    assert checked(**options)["verdict"] == "warn"
    assert checked(*site("[[expect]]\npower_limit_w = 500"), **options)["verdict"] == "pass"


@pytest.mark.parametrize(
    ("text", "faults", "causes", "status"),
    [
        (waiver(), NARROW, [], 0),
        (waiver(days=0), NARROW, [], 0),
        (waiver(days=-1), NARROW, ["narrow-link"], 1),
        (waiver(days=-1) + waiver(nodes="n*"), NARROW, [], 0),
        (waiver(nodes="n[2-3],n10"), NARROW, ["narrow-link"], 1),
        (waiver(), f"{NARROW},GPU-n1-1/nvml/brake", ["power-brake"], 1),
        (waiver("power-brake"), "*/nvml/brake", [], 0),
        (waiver("unmet-gpus") + "[[expect]]\ngpus = 8", "", [], 0),
    ],
)
def test_both_programs_waive_one_cause_on_some_nodes_until_a_date(text, faults, causes, status):
    answer = checked(*site(text), faults=faults)
    assert ([each["cause"] for each in answer["findings"]], answer["status"]) == (causes, status)
    result = answer["verdict's"]
    assert {each["cause"] for each in answer["waived"]} == {each.cause for each in result.waived}
    assert [gpu["verdict"] for gpu in answer["gpus"]] == list(result.gpus.verdict)


def test_a_waived_finding_stays_visible_and_counts_nowhere():
    job("r.h5", "n1 n2", *SHORT, faults=NARROW)
    assert verdict_on("r.h5") == (1, [("fail", "GPU-n1-1", "narrow-link")])
    options = ("r.h5", *site(waiver()))
    said = analyze("verdict", *options, "--strict")
    assert said.returncode == 0
    (line,) = [line for line in said.stdout.splitlines() if line.startswith("waived: n1 GPU 1")]
    assert f"until {TODAY + timedelta(30)}: ticket 4711" in line
    assert "4 GPUs: 1 waived, 3 pass" in said.stdout
    assert analyze("verdict", *options, "--drain").stdout == ""
    assert analyze("verdict", *options, "--exclude").stdout.strip() == ""
    for metrics in (
        analyze("verdict", *options, "--format", "prometheus"),
        run(FAULTY, "check", *options[1:], "--format", "prometheus", env={"FAKE_FAULTS": NARROW}),
    ):
        raised = [
            line.partition("{")[0].replace("check_", "")
            for line in metrics.stdout.splitlines()
            if ("verdict{" in line or "finding{" in line) and float(line.split()[-1])
        ]
        assert raised == ["gpumuster_waived_finding"]
    story = analyze("history", *options)
    assert (story.returncode, "ticket 4711" in story.stdout) == (0, True)
    assert "narrow-link" in analyze("ticket", *options, "--node", "n1").stdout

    ended = analyze("verdict", "r.h5", *site(waiver(days=-1), "ended.toml"))
    assert ended.returncode == 1
    assert f"waiver of narrow-link on n1 ended on {TODAY - timedelta(1)}" in ended.stdout

    reader = pytest.importorskip("junitparser").JUnitXml
    suites = reader.fromstring(analyze("verdict", *options, "--format", "junit").stdout.encode())
    assert suites.failures == 0


def test_the_run_the_job_and_the_prolog_follow_a_waiver():
    Path("bin").mkdir()
    Path("bin/gpumuster").symlink_to(FAULTY)
    env = {
        "FAKE_FAULTS": NARROW,
        "FAKE_GPUS": "2",
        "SLURMD_NODENAME": "n1",
        "GPUMUSTER_BIN": str(Path("bin").resolve()),
        "GPUMUSTER_ANALYZE": str(JOB.with_name("gpumuster-analyze")),
        "GPUMUSTER_SITE": "site.toml",
    }
    for days, status in ((1, 0), (-1, 1)):
        site(waiver(days=days))
        for result in (
            mpirun(2, FAULTY, "run", *SHORT, "-o", "r.h5", "--force", env=env),
            run(TOP / "jobs/health-check.sh", env=env),
        ):
            assert (result.returncode, "waived: " in result.stdout) == (status, not status)
    result = run(JOB, *SHORT, *site(waiver(), "other.toml"), env=env)
    assert (result.returncode, "waived: " in result.stdout) == (0, True)


def test_a_contract_that_nothing_has_checked_is_no_pass():
    assert ENVIRONMENT["GPUMUSTER_ANALYZE"] == ""
    assert job("r.h5", "n1", *SHORT, *site("[[expect]]\ngpus = 2")).returncode == 3


def test_a_drafted_contract_is_met_by_its_run_and_names_the_nodes_that_stray():
    for node in ("n1", "n2", "n3"):
        write_node(node, {}, {})
    work = ("--suite", "quick", "--only", "nccl", "--elements", "2^26")
    job("good.h5", "n1 n2 n3", *work, **H100)
    assert analyze("site", "good.h5", "-o", "site.toml").returncode == 0
    assert "exists" in refusal(analyze("site", "good.h5", "-o", "site.toml"))
    answer = answer_on("good.h5", "--site", "site.toml")
    assert answer["status"] == 0
    assert list(outcomes(answer).values()) == ["met"] * 9

    write_port("n3", "mlx5_1", gbit=200)
    faults = "n2/nvml/driver=535.1,GPU-n1-*/links/slow=2"
    job("later.h5", "n1 n2 n3", *work, faults=faults, **H100)
    answer = answer_on("good.h5", "later.h5", "--site", "site.toml")
    unmet = {each["key"]: each["unmet_nodes"] for each in answer["clauses"] if each["unmet_nodes"]}
    assert unmet == {"driver": ["n2"], "allreduce_gb_s": ["n1"], "port_gbit_s": ["n3"]}
    assert ("fail", "n2", "unmet-driver") in rulings(answer["findings"])
    tallies = {
        each["outcome"]: each["parts"] for each in answer["checks"] if "driver" in each["name"]
    }
    assert tallies == {"fail": 1, "pass": 2}

    # A clause stays met, or unmet, through a run that does not test it.
    job("short.h5", "n1 n2", *SHORT, **H100)
    answer = answer_on("good.h5", "later.h5", "short.h5", "--site", "site.toml")
    unmet = [each["key"] for each in answer["clauses"] if each["outcome"] != "met"]
    assert unmet == ["port_gbit_s", "allreduce_gb_s"]
    assert not any(each["unchecked_nodes"] for each in answer["clauses"])


def test_nodes_of_the_contract_that_did_not_run_are_not_checked():
    job("r.h5", "n1 n2", *SHORT)
    for nodes, status, absent in (("n[1-4]", 3, ["n3", "n4"]), ("n*", 0, []), ("m*", 3, [])):
        answer = answer_on("r.h5", *site(f'[[expect]]\nnodes = "{nodes}"\ngpus = 2'))
        assert (answer["status"], answer["clauses"][0]["unchecked_nodes"]) == (status, absent)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[[expect]]\ngpu_modle = 'x'", "nearest is 'gpu_model'"),
        ("[[expect]]\npower_limit = 700", "nearest is 'power_limit_w'"),
        ("[[expects]]\ngpus = 8", "nearest is 'expect'"),
        (waiver("narrow_link"), "nearest is 'narrow-link'"),
        (waiver().replace("reason", "reasons"), "nearest is 'reason'"),
        (waiver(reason=" "), "needs a reason"),
        ('[[waive]]\ncause = "hang"\nreason = "x"', "needs its last day"),
        ('[[waive]]\ncause = "hang"\nreason = "x"\nuntil = "1/3/2030"', "needs its last day"),
        ("[[expect]]\ndriver = 580.10", "must be text in quotes"),
        ("[[expect]]\ngpus = true", "must be a count"),
        ("[[expect]]\ngpus = 7.5", "must be a count"),
        ("[[expect]]\nsoak_hours = nan", "must be a number"),
        ("[[expect]]\nnodes = 'n[1-4'", "n[1-4,7]"),
        ("[[expect]]\nnodes = 'n[4-1]'", "n[1-4,7]"),
        ("[[expect]]\nnodes = ''", "n[1-4,7]"),
        ("[[expect]]\nnodes = 'n[1-99999]x[1-99999]'", "such as"),
        ("expect = 3", "[[expect]]"),
        ("[[expect]]\ndriver = \u201c580\u201d", "line 2"),
        pytest.param("#" * (2 << 20), "over 1 MiB", id="large"),
        pytest.param("a = " + "[" * 5000, "not TOML", id="deep"),
    ],
)
def test_both_programs_refuse_a_slip_with_its_cure(text, words):
    assert words in refusal(run(FAULTY, "check", *site(text)))
    with pytest.raises(gpumuster.InputError) as error:
        gpumuster.load_site("site.toml")
    assert words in str(error.value)


def test_a_slip_stops_a_job_before_it_measures():
    options = ("-o", "r.h5", *site("[[expect]]\ngpu = 8"))
    for result in (
        mpirun(2, FAULTY, "run", *options),
        run(JOB, *options, env={"GPUMUSTER_BIN": str(FAULTY.parent)}),
    ):
        assert "nearest is 'gpus'" in refusal(result)
    assert not Path("r.h5").exists()
    assert "correct --site" in refusal(analyze("verdict", "r.h5", "--site", "absent.toml"))


def test_a_file_as_people_save_it_gives_the_same_answer():
    Path("site.toml").write_bytes(
        '\ufeff[waive]\r\nnodes = ["n01, n1 ", "m[1-2]"]\r\ncause = " narrow-link"\r\n'
        f'until = "{TODAY}"\r\nreason = "r\xe9par\xe9 \\u001b[2J\\nfail: {{x}}"\r\n'.encode()
    )
    assert checked("--site", "site.toml", faults=NARROW)["status"] == 0
    for result in (
        run(FAULTY, "check", "--site", "site.toml", env={"FAKE_FAULTS": NARROW}),
        analyze("verdict", "check.h5", "--site", "site.toml"),
    ):
        assert "r\xe9par\xe9 ?[2J?fail: {x}" in result.stdout


def test_compare_lets_a_waiver_excuse_only_the_slowness_that_its_cause_explains():
    job("before.h5", "n1 n2", *SHORT)
    narrow = f"{NARROW},GPU-n1-1/transfer/slow"
    for faults, status in ((narrow, 0), (f"{narrow},GPU-n1-1/sum/slow", 1)):
        job("after.h5", "n1 n2", *SHORT, "--force", faults=faults)
        assert analyze("compare", "before.h5", "after.h5").returncode == 1
        result = analyze("compare", "before.h5", "after.h5", *site(waiver()))
        assert (result.returncode, "ticket 4711" in result.stdout) == (status, True)
