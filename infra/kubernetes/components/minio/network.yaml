apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: minio}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/component: minio}}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {matchLabels: {gridward/uses-stores: "true"}}}]
      ports: [{port: 9000}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: to-minio}
spec:
  podSelector: {matchLabels: {gridward/uses-stores: "true"}}
  policyTypes: [Egress]
  egress:
    - to: [{podSelector: {matchLabels: {app.kubernetes.io/component: minio}}}]
      ports: [{port: 9000}]
