# A pod in which to read the results, with `kubectl exec` and `kubectl cp`. It ends after a day.
apiVersion: v1
kind: Pod
metadata: {name: results, namespace: gpumuster}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    runAsUser: 1000
    fsGroup: 1000
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: results
      image: registry.example.com/gpumuster # yours
      command: [sleep, 1d]
      workingDir: /results
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: results, mountPath: /results}
  volumes:
    - name: results
      persistentVolumeClaim: {claimName: results}
