# The two patches in this folder add what these have in common.
apiVersion: apps/v1
kind: Deployment
metadata: {name: simulation}
spec:
  replicas: 2
  selector: {matchLabels: {app.kubernetes.io/component: simulation}}
  template:
    metadata:
      labels: {app.kubernetes.io/component: simulation}
    spec:
      containers:
        - name: gridward
          args: [serve, simulation, --host=0.0.0.0, --port=7410]
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 4Gi}
      volumes:
        - name: identity
          projected:
            defaultMode: 0440
            sources: [{secret: {name: simulation-tls}}]
---
apiVersion: v1
kind: Service
metadata: {name: simulation}
spec:
  selector: {app.kubernetes.io/component: simulation}
  ports: [{name: grpc, port: 7410}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: training}
spec:
  replicas: 2
  selector: {matchLabels: {app.kubernetes.io/component: training}}
  template:
    metadata:
      labels: {app.kubernetes.io/component: training}
    spec:
      containers:
        - name: gridward
          args: [serve, training, --host=0.0.0.0, --port=7410]
          env: [{name: GRIDWARD_TOKEN_FILE, value: /etc/gridward/identity/token}]
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 2Gi}
      volumes:
        - name: identity
          projected:
            defaultMode: 0440
            sources: [{secret: {name: training-tls}}, {secret: {name: training-token}}]
---
apiVersion: v1
kind: Service
metadata: {name: training}
spec:
  selector: {app.kubernetes.io/component: training}
  ports: [{name: grpc, port: 7410}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: inference}
spec:
  # The autoscaler sets the replicas.
  selector: {matchLabels: {app.kubernetes.io/component: inference}}
  template:
    metadata:
      labels: {app.kubernetes.io/component: inference}
    spec:
      containers:
        - name: gridward
          args: [serve, inference, --host=0.0.0.0, --port=7410]
          env: [{name: GRIDWARD_TOKEN_FILE, value: /etc/gridward/identity/token}]
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
      volumes:
        - name: identity
          projected:
            defaultMode: 0440
            sources: [{secret: {name: inference-tls}}, {secret: {name: inference-token}}]
---
apiVersion: v1
kind: Service
metadata: {name: inference}
spec:
  selector: {app.kubernetes.io/component: inference}
  ports: [{name: grpc, port: 7410}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cascade}
spec:
  replicas: 2
  selector: {matchLabels: {app.kubernetes.io/component: cascade}}
  template:
    metadata:
      labels: {app.kubernetes.io/component: cascade}
    spec:
      containers:
        - name: gridward
          args: [serve, cascade, --host=0.0.0.0, --port=7410]
          env: [{name: GRIDWARD_TOKEN_FILE, value: /etc/gridward/identity/token}]
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 4Gi}
      volumes:
        - name: identity
          projected:
            defaultMode: 0440
            sources: [{secret: {name: cascade-tls}}, {secret: {name: cascade-token}}]
---
apiVersion: v1
kind: Service
metadata: {name: cascade}
spec:
  selector: {app.kubernetes.io/component: cascade}
  ports: [{name: grpc, port: 7410}]
