apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [minio.yaml, network.yaml]
configMapGenerator:
  - name: settings
    behavior: merge
    literals: ["GRIDWARD_S3_ENDPOINT=minio:9000"]
