apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
generatorOptions: {disableNameSuffixHash: true}
configMapGenerator:
  - name: dashboard
    files: [gridward.json=dashboard.json]
    options: {labels: {grafana_dashboard: "1"}}
  - name: prometheus-rules
    files: [gridward.yaml=rules.yaml]
