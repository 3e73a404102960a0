apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [postgres.yaml, network.yaml]
configMapGenerator:
  - name: postgres
    files: [create.sh, pg_hba.conf]
