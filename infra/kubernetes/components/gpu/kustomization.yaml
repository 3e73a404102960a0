# A group of Ray nodes that offer a GPU and no CPUs, so that only training lands on them.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: RayCluster}
    patch: |-
      - {op: copy, from: /spec/workerGroupSpecs/0, path: /spec/workerGroupSpecs/-}
      - {op: replace, path: /spec/workerGroupSpecs/2/groupName, value: gpu}
      - {op: replace, path: /spec/workerGroupSpecs/2/replicas, value: 1}
      - {op: replace, path: /spec/workerGroupSpecs/2/minReplicas, value: 0}
      - {op: add, path: /spec/workerGroupSpecs/2/rayStartParams/num-cpus, value: "0"}
      - {op: add, path: /spec/workerGroupSpecs/2/rayStartParams/num-gpus, value: "1"}
      - op: replace
        path: /spec/workerGroupSpecs/2/template/metadata/labels
        value: {app.kubernetes.io/component: ray-gpu}
      - op: add
        path: /spec/workerGroupSpecs/2/template/spec/tolerations
        value: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
      - op: replace
        path: /spec/workerGroupSpecs/2/template/spec/containers/0/image
        value: gridward-cuda
      - op: replace
        path: /spec/workerGroupSpecs/2/template/spec/containers/0/resources
        value:
          requests: {cpu: "2", memory: 8Gi}
          limits: {memory: 8Gi, nvidia.com/gpu: "1"}
