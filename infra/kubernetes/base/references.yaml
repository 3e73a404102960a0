# Kustomize adds a hash to a ConfigMap's name, and must be told where a RayCluster uses it.
nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - kind: RayCluster
        path: spec/workerGroupSpecs/template/spec/containers/envFrom/configMapRef/name
