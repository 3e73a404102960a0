# With its own Postgres and MinIO. Give each image the newName that it has in your registry.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gridward
resources: [../../base]
components: [../../components/postgres, ../../components/minio]
images:
  - {name: gridward, newTag: 0.1.0}
