# Tests all GPUs and the network between them, through Kubeflow's MPI Operator.
# Change the lines that are marked "yours".
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata: {name: fabric, namespace: gpumuster}
spec:
  launcherCreationPolicy: WaitForWorkersReady
  sshAuthMountPath: /home/gpumuster/.ssh
  runPolicy:
    # A finding is not tried again.
    backoffLimit: 0
    cleanPodPolicy: Running
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      restartPolicy: Never
      template:
        spec:
          serviceAccountName: launcher
          securityContext: &user
            runAsNonRoot: true
            runAsUser: 1000
            fsGroup: 1000
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: launcher
              image: &image registry.example.com/gpumuster # yours
              # Add any options of `gpumuster run`. NCCL_*, UCX_* and FI_* here reach all ranks.
              command: [gpumuster-job, --hostfile, /etc/mpi/hostfile]
              workingDir: /results
              securityContext: &unprivileged
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: results, mountPath: /results}
          volumes:
            - name: results
              persistentVolumeClaim: {claimName: results}
    Worker:
      replicas: 4 # yours: the number of nodes
      restartPolicy: Never
      template:
        spec:
          automountServiceAccountToken: false
          securityContext: *user
          tolerations:
            - {key: nvidia.com/gpu, operator: Exists}
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - topologyKey: kubernetes.io/hostname
                  labelSelector:
                    matchLabels:
                      training.kubeflow.org/job-name: fabric
                      training.kubeflow.org/job-role: worker
          containers:
            - name: worker
              image: *image
              # sshd hands on none of the pod's own variables.
              command: [/usr/sbin/sshd, -De, -o, SetEnv=GPUMUSTER_NODE=$(NODE)]
              env:
                - name: NODE
                  valueFrom:
                    fieldRef: {fieldPath: spec.nodeName}
              readinessProbe:
                tcpSocket: {port: 2222}
              resources:
                limits:
                  nvidia.com/gpu: 8 # yours: all of a node's
                  # The RDMA ports, by your device plugin's name for them. Without them only the
                  # pod network is tested. RDMA also pins memory, so the container runtime's
                  # memlock limit must be unlimited.
                  # rdma/hca: 1 # yours
              securityContext: *unprivileged
              volumeMounts:
                - {name: shm, mountPath: /dev/shm}
          volumes:
            # MPI and NCCL need more than a pod's 64 MB.
            - name: shm
              emptyDir: {medium: Memory}
