# Both replicas read every feed. An alarm that both raise is stored once.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: monitor}
spec:
  replicas: 2
  serviceName: monitor-pods
  podManagementPolicy: Parallel
  minReadySeconds: 30 # so that one has filled its window before the other restarts
  selector: {matchLabels: {app.kubernetes.io/component: monitor}}
  template:
    metadata:
      labels: {app.kubernetes.io/component: monitor}
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {app.kubernetes.io/component: monitor}}
      containers:
        - name: gridward
          args: [serve, inference, --host=0.0.0.0, --port=7410]
          env:
            - {name: GRIDWARD_MONITORS, value: /etc/gridward/monitors/monitors.toml}
            - {name: GRIDWARD_HOME, value: /var/lib/gridward}
            - {name: GRIDWARD_TOKEN_FILE, value: /etc/gridward/identity/token}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: spool, mountPath: /var/lib/gridward}
            - {name: monitors, mountPath: /etc/gridward/monitors, readOnly: true}
      volumes:
        - {name: monitors, configMap: {name: monitors}}
        - name: identity
          projected:
            defaultMode: 0440
            sources: [{secret: {name: monitor-tls}}, {secret: {name: monitor-token}}]
  volumeClaimTemplates:
    - metadata: {name: spool}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 1Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: monitor}
spec:
  selector: {app.kubernetes.io/component: monitor}
  ports: [{name: grpc, port: 7410}]
---
apiVersion: v1
kind: Service
metadata: {name: monitor-pods}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/component: monitor}
  ports: [{name: grpc, port: 7410}]
