"""gpumuster-job on four hosts that have only ssh, by the manual's commands."""

import re
import shlex
import shutil
from pathlib import Path

import gpumuster
from gpumuster.checks.soak import soaked_seconds
from launching import analyze
from machines import Hosts, findings_in, install, is_long, needs_ssh, signal_job, write
from manual import block_with

pytestmark = needs_ssh
JOB = block_with("--hosts 'n[1-4]' -o fleet.h5").strip()


def test_healthy_hosts_pass_by_a_site_file_that_only_the_first_has():
    hosts = Hosts(whole=True, FAKE_GPUS="2")
    write(hosts.home / "site.toml", '[[expect]]\nnodes = "n[1-4]"\ngpus = 2\n')
    # Docker's bridge, with one address on all hosts.
    bridges = "\n".join(
        f"ip -n {node} link add docker0 up type bridge\n"
        f"ip -n {node} address add 172.17.0.1/16 dev docker0"
        for node in hosts.machines
    )
    line = f"NCCL_ALGO='a b' {JOB} --only sum --site site.toml"
    result = hosts.run(line, before=bridges)
    assert result.returncode == 0
    assert result.stdout.endswith(
        "8 GPUs: 8 pass; 1 of 1 clause met; tested 8 of 8 GPUs on 4 of 4 nodes\n"
    )
    assert gpumuster.load(hosts.home / "fleet.h5").attrs["NCCL_ALGO"] == "a b"
    assert (hosts.home / "fleet.html").exists()
    assert hosts.leftovers() == []


def test_a_host_that_dies_is_a_finding_and_the_rest_are_measured():
    hosts = Hosts(FAKE_FAULTS="GPU-n3-0/dot/hang")
    result = hosts.interrupted(f"{JOB} --only sum,dot --deadline 8", "] dot", "power_off n3")
    assert (result.returncode, result.stdout) == (1, "")
    assert findings_in(hosts.home / "fleet.h5") == [("fail", "n3", "n3", "lost")]
    assert "tested 3 of 4 GPUs on 3 of 4 nodes" in result.stderr.splitlines()[-1]
    assert gpumuster.load(hosts.home / "fleet.h5").complete
    assert len(gpumuster.load(hosts.home / "fleet-try1.h5").ranks) == 4
    ticket = analyze("ticket", hosts.home / "fleet.h5", "--node", "n3").stdout
    assert ticket.startswith("Subject: n3: lost\n")


@is_long
def test_a_first_host_that_reboots_is_a_finding_too():
    hosts = Hosts(FAKE_FAULTS="GPU-n2-0/dot/hang")
    # The job waits, or it would find the host while that is still down.
    reboot = f"{signal_job('STOP')}; kill -KILL $(first_of n2); boot n2; {signal_job('CONT')}"
    line = JOB.replace("n[1-4]", "n[2-4]") + " --only sum,dot"
    result = hosts.interrupted(line, "] dot", reboot)
    assert (result.returncode, result.stdout) == (1, "")
    assert findings_in(hosts.home / "fleet.h5") == [("fail", "n2", "n2", "lost")]
    assert "n2: it died during the run, and has rebooted" in result.stderr
    assert hosts.leftovers() == []


def test_a_host_that_is_dead_from_the_start_is_a_finding_and_paths_stay_text():
    hosts = Hosts()
    name = "it's $(touch x); a=b"
    for node in ("n1", "n2"):
        (hosts.machines[node].home / "gpumuster").rename(hosts.machines[node].home / name)
    # That one has it on its PATH instead, and greets.
    hosts.machines["n4"].command.append(
        '-oForceCommand=printf hello; PATH=~/gpumuster/bin:$PATH; eval "$SSH_ORIGINAL_COMMAND"'
    )
    write(hosts.home / "hosts", "# Ours\r\ngpumuster@10.200.0.2 slots=8\r\nn3\r\nn4:8\r\nn4\r\n")
    write(hosts.home / "site.toml", "[[expect]]\ngpus = 1\n")
    words = [f"{name}/bin/gpumuster-job", "--hostfile", "hosts", "-o", f"{name}.h5"]
    line = f"GPUMUSTER_SITE=site.toml {shlex.join(words)} --only sum --expect-gpus 1"
    result = hosts.run(line, before="kill -KILL $(first_of n3)")
    assert result.returncode == 1
    assert "n3: it is unreachable by ssh (Connection refused)" in result.stdout
    assert len(re.findall("(?m)^fail: ", result.stdout)) == 1
    assert findings_in(hosts.home / f"{name}.h5") == [("fail", "n3", "n3", "lost")]
    assert list(gpumuster.load(hosts.home / f"{name}.h5").ranks.node) == ["10.200.0.2", "n4"]
    assert not list(Path("machines").glob("*/home/*/x"))


def test_every_host_with_a_wrong_set_up_is_named_and_nothing_runs():
    hosts = Hosts()
    write(hosts.machines["n2"].home / ".ssh/authorized_keys", "")
    for node in ("n3", "n4"):
        (hosts.machines[node].home / "gpumuster/bin/gpumuster").unlink()
    older = "#!/bin/sh\necho 'gpumuster 1.0.0 (5c68ef4)'\n"
    write(hosts.machines["n3"].home / "gpumuster/bin/gpumuster", older, 0o755)
    write(hosts.home / ".ssh/config", "Host new\nHostName n4\nUserKnownHostsFile /dev/null\n")
    result = hosts.run(JOB.replace("n[1-4]", "n[1-5],new"))
    assert (result.returncode, result.stdout, hosts.leftovers()) == (2, "", [])
    said = ["n2 asks for a password", "n3 has another version", "n4 has no gpumuster"]
    said += ["n5 is no name that is known", "new has a host key that is unknown"]
    for line, words in zip(result.stderr.splitlines(), said, strict=True):
        assert line.startswith(f"gpumuster: {words}")


@is_long
def test_a_soak_outlasts_every_limit_on_ssh_and_unlike_hosts_get_their_own_ranks():
    hosts = Hosts()
    shutil.rmtree(folder := hosts.machines["n2"].home / "gpumuster/bin")
    install(folder, FAKE_GPUS="3", FAKE_SLICES="1")
    assert hosts.run(f"{JOB} --only compute --soak 50 --deadline 8").returncode == 0
    run = gpumuster.load(hosts.home / "fleet.h5")
    assert list(run.ranks["node"]) == ["n1", "n2", "n2", "n2", "n3", "n4"]
    assert (soaked_seconds(run) >= 50).all()


@is_long
def test_a_host_that_shows_fewer_gpus_or_none_is_named():
    hosts = Hosts(FAKE_GPUS="2")
    for node, gpus in (("n2", "1"), ("n4", "0")):
        shutil.rmtree(folder := hosts.machines[node].home / "gpumuster/bin")
        install(folder, FAKE_GPUS=gpus)
    assert hosts.run(f"{JOB} --only sum").returncode == 1
    assert findings_in(hosts.home / "fleet.h5") == [
        ("fail", "n4", "n4", "missing-gpu"),
        ("warn", "n2", "n2", "missing-gpu"),
    ]


def test_no_host_is_blamed_where_ssh_reaches_none():
    result = Hosts().run(JOB, before="ip -n n1 link set mgmt down")
    assert (result.returncode, result.stdout) == (2, "")
    assert re.search(r"each of n\[2-4\] is unreachable.*this host's own network", result.stderr)


def test_ctrl_c_brings_the_results_back_and_leaves_nothing_running():
    hosts = Hosts(FAKE_FAULTS="GPU-n3-0/dot/hang")
    ctrl_c = signal_job("INT")
    line = JOB.replace("n[1-4]", "n[2-4],n1") + " --only sum,dot"
    result = hosts.interrupted(line, "] dot", ctrl_c)
    assert (result.returncode, result.stdout, hosts.leftovers()) == (3, "", [])
    run = gpumuster.load(hosts.home / "fleet.h5")
    assert (run.complete, set(run.results["rank"])) == (False, {0, 1, 2, 3})
    assert findings_in(hosts.home / "fleet.h5") == []
