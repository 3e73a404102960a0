# A connection stays on one pod, so servers ask their callers to reconnect every few minutes.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: inference}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: inference}
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}
  behavior:
    # A new pod gets its load only as callers reconnect, and a pod that goes ends its streams.
    scaleUp:
      policies: [{type: Pods, value: 2, periodSeconds: 180}]
    scaleDown:
      stabilizationWindowSeconds: 1800
      policies: [{type: Pods, value: 1, periodSeconds: 600}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: simulation}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/component: simulation}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: training}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/component: training}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: inference}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/component: inference}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: cascade}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/component: cascade}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: monitor}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/component: monitor}}
---
# KubeRay's pods have no scale to count against, so only minAvailable works for them.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: worker}
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/component: worker}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: ray-cpu}
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {app.kubernetes.io/component: ray-cpu}}
