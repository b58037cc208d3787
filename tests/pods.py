"""The manifests' containers, as machines of the private network, in place of a kubelet.

Each gets its command, its variables and its folders, and what the MPI Operator would add. Folders
that only a container has are moved under /tmp.
"""

import re
from pathlib import Path

import yaml

from launching import TOP
from machines import QUICK_MPI, Machine, install, make_key, shell_among, write
from private_network import Network

MANIFESTS = TOP / "packaging/kubernetes"
# Those that the machines n1 and so on stand for.
NODES = ["gpu-a.example", "gpu-b.example", "gpu-c.example", "gpu-d.example"]
NETWORK = Network(leaves=1, per_leaf=5)
ACCOUNT = "/run/secrets/kubernetes.io/serviceaccount"


def manifest(name):
    return yaml.safe_load((MANIFESTS / name).read_text())


def _moved(text):
    return re.sub(r"/(results|etc/mpi)\b", r"/tmp/\1", text)


class Pod(Machine):
    def __init__(self, machine, name, spec, node, added=None, **fake):
        super().__init__(machine, name)
        (container,) = spec["containers"]
        assert spec["securityContext"]["runAsUser"] == 1000
        fields = {"spec.nodeName": node}
        fields["metadata.labels['batch.kubernetes.io/controller-uid']"] = "6f1c"
        own = {
            each["name"]: each.get("value") or fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
            for each in container.get("env", [])
        }
        self.environment |= {"PATH": "/tmp/bin:/usr/bin:/bin", **QUICK_MPI, **own, **(added or {})}
        self.words = [
            re.sub(r"\$\((\w+)\)", lambda name: own.get(name[1], name[0]), _moved(word))
            for word in container["command"]
        ]
        self.folder = _moved(container.get("workingDir", "."))
        install(self.root / "tmp/bin", **fake)
        for name in ("ssh_config", "sshd_config"):
            self.cover(f"/etc/ssh/{name}", (MANIFESTS / name).read_text())
        if any(each["mountPath"] == "/results" for each in container["volumeMounts"]):
            Path("results").mkdir(exist_ok=True)
            Path("results").chmod(0o777)
            self.first += [["mkdir", "-p", "tmp/results"]]
            self.first += [["mount", "--bind", Path("results").resolve(), "tmp/results"]]


def mpi_job(api_server=None, **fake):
    """The launcher, and then the workers. `api_server` has the account's folder and variables."""
    job = manifest("fabric.yaml")
    specs = {role: own["template"]["spec"] for role, own in job["spec"]["mpiReplicaSpecs"].items()}
    name, space = job["metadata"]["name"], job["metadata"]["namespace"]
    given = {
        "K_MPI_JOB_ROLE": "launcher",
        "OMPI_MCA_orte_keep_fqdn_hostnames": "true",
        "OMPI_MCA_orte_default_hostfile": _moved("/etc/mpi/hostfile"),
        "OMPI_MCA_plm_rsh_args": "-o ConnectionAttempts=10",
        "OMPI_MCA_orte_set_default_slots": "1",
        "NVIDIA_VISIBLE_DEVICES": "",
        "NVIDIA_DRIVER_CAPABILITIES": "",
        **(api_server.variables if api_server else {}),
    }
    launcher = Pod("n5", f"{name}-launcher", specs["Launcher"], "head", given, FAKE_GPUS="0")
    if api_server:
        launcher.first += [["mkdir", "-p", ACCOUNT], ["cp", "-rT", api_server.account, ACCOUNT]]
    role = {"K_MPI_JOB_ROLE": "worker"}
    workers = [
        Pod(f"n{index + 1}", f"{name}-worker-{index}", specs["Worker"], node, role, **fake)
        for index, node in enumerate(NODES)
    ]
    names = {each.name: f"{each.hostname}.{name}.{space}.svc" for each in workers}
    hostfile = "".join(f"{each} slots=1\n" for each in names.values())
    write(launcher.root / _moved("/etc/mpi/hostfile")[1:], hostfile)
    dns = "".join(f"10.200.0.{machine[1:]} {each}\n" for machine, each in names.items())
    key, public = make_key("key")
    for pod in (launcher, *workers):
        pod.cover(
            "/etc/hosts", f"127.0.0.1 localhost\n10.200.0.{pod.name[1:]} {pod.hostname}\n{dns}"
        )
        secret = job["spec"]["sshAuthMountPath"][1:]
        for file, text in {"id_rsa": key, "id_rsa.pub": public, "authorized_keys": public}.items():
            write(pod.root / secret / file, text)
        pod.first += [["chown", "-R", "0:1000", secret], ["chmod", "3777", secret]]
    for worker in workers:
        worker.command = worker.words
    return [launcher, *workers]


def shell_among_pods(pods, script, before=""):
    return shell_among(NETWORK, pods, script, before)
