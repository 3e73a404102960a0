# `bundled`, with a GPU for training.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gridward
resources: [../bundled]
components: [../../components/gpu]
images:
  - {name: gridward-cuda, newTag: 0.1.0}
