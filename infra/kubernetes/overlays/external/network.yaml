apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: to-stores}
spec:
  podSelector: {matchLabels: {gridward/uses-stores: "true"}}
  policyTypes: [Egress]
  egress:
    - to: [{ipBlock: {cidr: 198.51.100.10/32}}]
      ports: [{port: 5432}]
    - to: [{ipBlock: {cidr: 198.51.100.20/32}}]
      ports: [{port: 443}]
