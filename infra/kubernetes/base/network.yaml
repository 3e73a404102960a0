# Nothing is allowed but what is listed here, and the stores' policies. A call needs both ends.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny-all-but-dns}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
          podSelector: {matchLabels: {k8s-app: kube-dns}}
      ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: from-clients}
spec:
  podSelector:
    matchExpressions:
      - key: app.kubernetes.io/component
        operator: In
        values: [simulation, training, inference, cascade, monitor]
  policyTypes: [Ingress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {gridward/client: "true"}}}]
      ports: [{port: 7410}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: from-prometheus}
spec:
  podSelector: {matchLabels: {gridward/uses-stores: "true"}}
  policyTypes: [Ingress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {gridward/scraper: "true"}}}]
      ports: [{port: 7412}, {port: 7452}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: simulation}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/component: simulation}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/component
                operator: In
                values: [training, inference, cascade, monitor]
      ports: [{port: 7410}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: to-simulation}
spec:
  podSelector:
    matchExpressions:
      - key: app.kubernetes.io/component
        operator: In
        values: [training, inference, cascade, monitor]
  policyTypes: [Egress]
  egress:
    - to: [{podSelector: {matchLabels: {app.kubernetes.io/component: simulation}}}]
      ports: [{port: 7410}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: training}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/component: training}}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/component
                operator: In
                values: [inference, monitor]
      ports: [{port: 7410}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: to-training}
spec:
  podSelector:
    matchExpressions:
      - key: app.kubernetes.io/component
        operator: In
        values: [inference, monitor]
  policyTypes: [Egress]
  egress:
    - to: [{podSelector: {matchLabels: {app.kubernetes.io/component: training}}}]
      ports: [{port: 7410}]
---
# Ray's processes choose their own ports.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: ray}
spec:
  podSelector: &ray
    matchExpressions:
      - key: app.kubernetes.io/component
        operator: In
        values: [ray-head, ray-cpu, ray-gpu, worker]
  policyTypes: [Ingress, Egress]
  ingress: [{from: [{podSelector: *ray}]}]
  egress: [{to: [{podSelector: *ray}]}]
---
# An example's address, which reaches nothing. Patch in those of your PMUs and concentrators.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: to-pmus}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/component: monitor}}
  policyTypes: [Egress]
  egress:
    - to: [{ipBlock: {cidr: 192.0.2.0/24}}]
      ports: [{port: 4712, protocol: TCP}, {port: 4713, protocol: UDP}]
