# On your own Postgres and S3. The addresses here and in network.yaml are examples.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gridward
resources: [../../base, network.yaml]
configMapGenerator:
  - name: settings
    behavior: merge
    literals: ["GRIDWARD_S3_ENDPOINT=s3.example:443", GRIDWARD_S3_BUCKET=gridward]
images:
  - {name: gridward, newTag: 0.1.0}
