apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - services.yaml
  - monitor.yaml
  - ray.yaml
  - migrate.yaml
  - availability.yaml
  - network.yaml
  - ../../observability
patches:
  - path: pod.patch.yaml
    target: {kind: Deployment|StatefulSet|Job}
  - path: server.patch.yaml
    target: {kind: Deployment|StatefulSet}
configurations: [references.yaml]
configMapGenerator:
  - name: settings
    literals:
      - GRIDWARD_LOG_FORMAT=json
      - GRIDWARD_SIMULATION_ADDRESS=simulation:7410
      - GRIDWARD_TRAINING_ADDRESS=training:7410
      - GRIDWARD_TLS_CA_FILE=/etc/gridward/ca/ca.crt
      - PGSSLMODE=verify-full
      - PGSSLROOTCERT=/etc/gridward/ca/ca.crt
      - SSL_CERT_FILE=/etc/gridward/ca/ca.crt # for S3
