apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  backoffLimit: 10 # while the stores start
  ttlSecondsAfterFinished: 600 # a Job cannot be changed, so it must be gone by the next upgrade
  template:
    metadata:
      labels: {app.kubernetes.io/component: migrate}
    spec:
      restartPolicy: Never
      containers:
        - name: gridward
          args: [migrate]
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
