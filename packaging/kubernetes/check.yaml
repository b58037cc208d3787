# Runs `gpumuster check` on every node. Change the lines that are marked "yours".
apiVersion: batch/v1
kind: Job
metadata: {name: check, namespace: gpumuster}
spec:
  completions: &nodes 4 # yours: the number of nodes
  parallelism: *nodes
  completionMode: Indexed
  # A finding is not tried again, and stops no other node's check.
  backoffLimitPerIndex: 0
  # The Job fails if a node is still busy, down or short of GPUs by then.
  activeDeadlineSeconds: 900
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {batch.kubernetes.io/job-name: check}
      containers:
        - name: check
          image: registry.example.com/gpumuster # yours
          command:
            - sh
            - -c
            - |
              gpumuster check --save "/results/check-$GPUMUSTER_NODE-$(date -u +%Y%m%dT%H%M%SZ).h5"
              status=$?
              # A pod that ended now would free its node for another, which would check it again.
              mkdir -p "/results/.$JOB" && touch "/results/.$JOB/$GPUMUSTER_NODE" || exit 2
              until [ "$(ls "/results/.$JOB" | wc -l)" -ge "$NODES" ]; do sleep 1; done
              exit $status
          env:
            - {name: NODES, value: "4"} # yours: the number of nodes again
            - name: GPUMUSTER_NODE
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            - name: JOB
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/controller-uid']"}
          resources:
            limits:
              nvidia.com/gpu: 8 # yours: all of a node's
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: results, mountPath: /results}
      volumes:
        - name: results
          persistentVolumeClaim: {claimName: results}
