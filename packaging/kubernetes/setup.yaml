# What the two jobs share. Apply it once.
apiVersion: v1
kind: Namespace
metadata:
  name: gpumuster
  labels:
    # No pod here needs root, a capability, or the host's files, network or processes.
    pod-security.kubernetes.io/enforce: restricted
---
# The results, which outlive the pods.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: results, namespace: gpumuster}
spec:
  # storageClassName: nfs # yours, if the default cannot be mounted on several nodes
  accessModes: [ReadWriteMany]
  resources:
    requests: {storage: 10Gi}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: launcher, namespace: gpumuster}
---
# Lets the MPIJob's launcher read the nodes' topology labels. Without it no switch can be named.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpumuster-launcher}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpumuster-launcher}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpumuster-launcher}
subjects:
  - {kind: ServiceAccount, name: launcher, namespace: gpumuster}
