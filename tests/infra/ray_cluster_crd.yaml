# Stands in for KubeRay's definition: only the fields that we use, so that any other is refused.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rayclusters.ray.io}
spec:
  group: ray.io
  scope: Namespaced
  names: {kind: RayCluster, plural: rayclusters}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [headGroupSpec]
              properties:
                rayVersion: {type: string}
                headGroupSpec:
                  type: object
                  required: [template]
                  properties:
                    rayStartParams: &parameters {type: object, additionalProperties: {type: string}}
                    template: &template {type: object, x-kubernetes-preserve-unknown-fields: true}
                workerGroupSpecs:
                  type: array
                  items:
                    type: object
                    required: [groupName, minReplicas, maxReplicas, template]
                    properties:
                      groupName: {type: string}
                      replicas: {type: integer}
                      minReplicas: {type: integer}
                      maxReplicas: {type: integer}
                      rayStartParams: *parameters
                      template: *template
