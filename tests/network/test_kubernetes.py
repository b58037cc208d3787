"""The manifests: their commands in private namespaces, and themselves before a real API server."""

import json
import re
import shlex
from pathlib import Path

import pytest
import yaml

import gpumuster
from api_server import ApiServer, needs_api_server
from gpumuster.launch.job.kubernetes import keys_in, topology_conf
from gpumuster.launch.job.status import SetUpError
from launching import TOP
from machines import needs_ssh
from manual import block_with
from pods import NODES, Pod, manifest, mpi_job, shell_among_pods

pytestmark = needs_ssh
WRONG_GPU = f"GPU-{NODES[2]}-0"
LEAF, SPINE = "network.topology.nvidia.com/leaf", "network.topology.nvidia.com/spine"


def line_of(pod, *more):
    return (
        f"on {pod.name} {shlex.quote(f'cd {pod.folder}; exec {shlex.join([*pod.words, *more])}')}"
    )


def reading_the_results():
    """The pod for that, and the manual's commands as they arrive in it. Each must exit with 1."""
    pod = Pod("n5", "results", manifest("results.yaml")["spec"], "head")
    lines = []
    for line in block_with("kubectl exec").splitlines():
        outside, pod.words = (shlex.split(part) for part in line.split(" -- "))
        assert outside[-1] == manifest("results.yaml")["metadata"]["name"]
        lines.append(f"{line_of(pod)} || [ $? = 1 ]")
    return pod, "\n".join(lines)


def test_the_job_checks_every_node_and_its_results_outlive_it():
    spec = manifest("check.yaml")["spec"]
    assert spec["completions"] == spec["parallelism"] == len(NODES)
    faults = {"FAKE_FAULTS": f"{WRONG_GPU}/sum/wrong"}
    pods = [
        Pod(f"n{index + 1}", f"check-{index}", spec["template"]["spec"], node, **faults)
        for index, node in enumerate(NODES)
    ]
    starts = [f"(set +e; {line_of(pod)}; echo status $?) >{pod.name}.log &" for pod in pods]
    reader, reading = reading_the_results()
    script = [
        *starts[:3],
        "for each in n1 n2 n3; do until_it_says GPU-gpu $each.log; done",
        # None may free its node before the last has had one.
        "sleep 0.5; if grep status n?.log; then exit 9; fi",
        starts[3],
        "for each in n1 n2 n3 n4; do until_it_says ^status $each.log; done",
        "for each in n1 n2 n3 n4; do kill -KILL $(first_of $each); done",
        reading,
    ]
    result = shell_among_pods([*pods, reader], "\n".join(script))
    assert result.returncode == 0
    assert [Path(f"{pod.name}.log").read_text().split()[-1] for pod in pods] == list("0010")
    assert "tested 4 of 4 GPUs on 4 of 4 nodes" in result.stdout
    assert re.findall(r"(?m)^kubectl cordon (.*)", result.stdout) == [NODES[2]]


def test_the_mpi_job_names_nodes_and_waits_for_a_pods_name():
    launcher, *workers = mpi_job(FAKE_FAULTS=f"{WRONG_GPU}/sum/wrong")
    # The last worker gets its name only after the launcher has asked for it once.
    hosts = "machines/n5/hosts"
    script = (
        f"cp {hosts} dns; grep -v worker-3 dns >{hosts}\n"
        f"(until_it_says 'Disconnected from user' machines/n1/log; cat dns >{hosts}) &\n"
        + line_of(launcher, "--only", "sum")
    )
    result = shell_among_pods([launcher, *workers], script)
    assert result.returncode == 1
    assert "the nodes' labels cannot be read" in result.stdout
    (file,) = Path("results").glob("*.h5")
    run = gpumuster.load(file)
    assert list(run.ranks["node"]) == NODES
    assert list(run.ranks["hostname"]) == [each.hostname for each in workers]
    assert [found.node for found in gpumuster.verdict(run).findings] == [NODES[2]]


def test_labels_become_a_tree():
    layers = [f"topology.k8s.aws/network-node-layer-{layer}" for layer in (1, 2, 3)]
    labels = {
        "a": dict(zip(layers, ["top", "x", "deep"], strict=True)) | {"row": "1", "rack": "1"},
        "b": dict(zip(layers[:2], ["top", "y"], strict=True)) | {"row": "2", "rack": "1"},
    }
    assert keys_in(labels, []) == layers[:2]
    assert keys_in({"a": {"topology.kubernetes.io/zone": "z"}}, []) == []
    assert topology_conf(labels, keys_in(labels, ["row", "rack"])).splitlines() == [
        *("SwitchName=1 Switches=1/1", "SwitchName=1/1 Nodes=a"),
        *("SwitchName=2 Switches=2/1", "SwitchName=2/1 Nodes=b"),
    ]
    with pytest.raises(SetUpError, match="no label of b"):
        keys_in(labels, layers)


def cluster_objects():
    """Nodes with room for two pods' GPUs, so that only the manifests keep pods apart."""
    room = {"pods": "9", "cpu": "9", "memory": "9Gi", "nvidia.com/gpu": "16"}
    for index, node in enumerate(NODES):
        labels = {"kubernetes.io/hostname": node, LEAF: f"leaf{index // 2}", SPINE: "spine"}
        yield {
            "kind": "Node",
            "metadata": {"name": node, "labels": labels},
            "status": {"allocatable": room, "capacity": room},
        }
    volume = {"accessModes": ["ReadWriteMany"], "capacity": {"storage": "10Gi"}}
    volume["hostPath"] = {"path": "/results"}
    yield {"kind": "PersistentVolume", "metadata": {"name": "shared"}, "spec": volume}


def operators_pods():
    for role, replicas in manifest("fabric.yaml")["spec"]["mpiReplicaSpecs"].items():
        labels = {"job-name": "fabric", "job-role": role.lower()}
        labels = {f"training.kubeflow.org/{key}": value for key, value in labels.items()}
        # One worker more than there are nodes.
        for index in range(replicas["replicas"] + (role == "Worker")):
            metadata = {"name": f"{role.lower()}-{index}", "labels": labels}
            yield {"kind": "Pod", "metadata": metadata, "spec": replicas["template"]["spec"]}


@needs_api_server
def test_a_real_control_plane_takes_the_manifests_and_gives_the_topology():
    server = ApiServer()
    for name, objects in (("cluster", cluster_objects()), ("pods", operators_pods())):
        Path(f"{name}.yaml").write_text(
            yaml.safe_dump_all({"apiVersion": "v1", **each} for each in objects)
        )
    Path("packaging").symlink_to(TOP / "packaging")
    spec = manifest("fabric.yaml")["spec"]["mpiReplicaSpecs"]["Launcher"]["template"]["spec"]
    setup, *jobs = block_with("kubectl apply").splitlines()
    before = [
        server.start,
        "kubectl create -f cluster.yaml >&2",
        f"{setup} --warnings-as-errors >&2",
        "soon 'kubectl get -n gpumuster serviceaccount default && kubectl get mpijobs'",
        *(f"{line} --warnings-as-errors >&2" for line in jobs),
        "kubectl create -n gpumuster -f pods.yaml --warnings-as-errors >&2",
        "soon '[ $(kubectl get -n gpumuster pods -o wide | grep -c example) = 10 ]'",
        "kubectl get -n gpumuster pods -o json >pods.json",
        server.account_for(spec),
    ]
    launcher, *workers = mpi_job(server, FAKE_FAULTS=f"{WRONG_GPU}/sum/wrong")
    drain = "cd /tmp/results; gpumuster-analyze verdict *.h5 --drain --scheduler kubernetes"
    script = [
        f"{line_of(launcher, '--only', 'sum')} || [ $? = 1 ]",
        f"on n5 '{drain}' >drain.sh || [ $? = 1 ]",
        "kubectl get nodes -o json >before.json",
        "sh -e drain.sh; kubectl get nodes -o json >after.json",
    ]
    result = shell_among_pods([launcher, *workers], "\n".join(script), "\n".join(before))
    assert result.returncode == 0

    def items(name):
        return json.loads(Path(f"{name}.json").read_text())["items"]

    for kind, pending in (("check", []), ("worker", [""])):
        pods = [pod for pod in items("pods") if pod["metadata"]["name"].startswith(kind)]
        assert sorted(pod["spec"].get("nodeName", "") for pod in pods) == [*pending, *NODES]
    (file,) = Path("results").glob("*.h5")
    parts = gpumuster.load(file).components.query("kind in ('node', 'switch')")
    assert dict(zip(parts["name"], parts["plugged_into"], strict=True)) == {
        **{node: f"leaf{index // 2}" for index, node in enumerate(NODES)},
        "leaf0": "spine",
        "leaf1": "spine",
        "spine": "",
    }
    assert not any(node["spec"].get("unschedulable") for node in items("before"))
    (cordoned,) = [node["metadata"] for node in items("after") if node["spec"].get("unschedulable")]
    assert cordoned["name"] == NODES[2]
    assert "wrong-result" in cordoned["annotations"]["gpumuster/reason"]
