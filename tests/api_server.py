"""A real Kubernetes control plane on the private network's login node. It has no kubelet."""

import os
import shutil
from pathlib import Path

import pytest

from machines import write

PROGRAMS = ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"]
needs_api_server = pytest.mark.skipif(
    not all(map(shutil.which, [*PROGRAMS, "openssl"])),
    reason="needs Kubernetes and etcd, which .ci/kubernetes installs",
)
ADDRESS = "10.200.0.250"
CONFIG = f"""
apiVersion: v1
kind: Config
current-context: test
contexts: [{{name: test, context: {{cluster: test, user: admin}}}}]
users: [{{name: admin, user: {{token: admin}}}}]
clusters:
  - name: test
    cluster: {{server: "https://{ADDRESS}:6443", certificate-authority: apiserver.crt}}
"""
# In place of the operator's own, which GPUMUSTER_MPIJOB_CRD may name.
ANY_MPI_JOB = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mpijobs.kubeflow.org}
spec:
  group: kubeflow.org
  scope: Namespaced
  names: {kind: MPIJob, plural: mpijobs}
  versions:
    - name: v2beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
"""
START = f"""
export HOME=$PWD/kube KUBECONFIG=$PWD/kube/config PATH=$PWD/kube/bin:$PATH
soon() {{ timeout 120 sh -c "until $1; do sleep 0.3; done" >/dev/null 2>&1; }}
openssl genrsa -out kube/accounts.key 2048 2>/dev/null
etcd --data-dir kube/etcd --unsafe-no-fsync >kube/etcd.log 2>&1 &
kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address {ADDRESS} --cert-dir kube \\
  --token-auth-file kube/tokens --authorization-mode RBAC --service-cluster-ip-range 10.96.0.0/24 \\
  --service-account-issuer https://{ADDRESS} --service-account-key-file kube/accounts.key \\
  --service-account-signing-key-file kube/accounts.key \\
  --disable-admission-plugins TaintNodesByCondition >kube/apiserver.log 2>&1 &
soon 'kubectl get --raw /readyz'
kube-controller-manager --kubeconfig kube/config --leader-elect=false --secure-port 0 \\
  --controllers job,serviceaccount,persistentvolume-binder >kube/controllers.log 2>&1 &
kube-scheduler --kubeconfig kube/config --leader-elect=false --secure-port 0 \\
  >kube/scheduler.log 2>&1 &
kubectl create -f kube/crd.yaml >&2
"""


class ApiServer:
    """`start` is a script, after which kubectl is its administrator's."""

    start = START
    variables = {"KUBERNETES_SERVICE_HOST": ADDRESS, "KUBERNETES_SERVICE_PORT": "6443"}  # noqa: RUF012

    def __init__(self):
        write("kube/config", CONFIG)
        write("kube/tokens", "admin,admin,1,system:masters\n")
        own = os.environ.get("GPUMUSTER_MPIJOB_CRD")
        write("kube/crd.yaml", Path(own).read_text() if own else ANY_MPI_JOB)
        self.account = Path("kube/account").resolve()
        self.account.mkdir()
        Path("kube/bin").mkdir()
        for program in PROGRAMS:
            Path("kube/bin", program).symlink_to(shutil.which(program))

    def account_for(self, spec):
        """The script that writes what a kubelet would mount in that pod."""
        name = spec["serviceAccountName"]
        return (
            f"kubectl create token -n gpumuster {name} >kube/account/token\n"
            "cp kube/apiserver.crt kube/account/ca.crt\n"
        )
