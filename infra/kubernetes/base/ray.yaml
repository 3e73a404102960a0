# The image's RAY_START_HOOK stops usage reports and cloud probes, and insists on a token.
# KubeRay's own probes ask Ray's dashboard agent, which the image lacks, so each group has its own.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: ray}
spec:
  rayVersion: 2.61.0
  headGroupSpec:
    rayStartParams:
      num-cpus: "0"
      include-dashboard: "false"
      no-monitor: "true"
      <<: &parameters
        node-ip-address: $POD_IP
        node-manager-port: "6380"
        object-store-memory: "1000000000"
        include-log-monitor: "false"
    template:
      metadata:
        labels: {app.kubernetes.io/component: ray-head}
      spec:
        <<: &pod
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            fsGroup: 10001
            seccompProfile: {type: RuntimeDefault}
          volumes: [&tmp {name: tmp, emptyDir: {sizeLimit: 10Gi}}]
        containers:
          - <<: &container
              name: ray
              image: gridward
              env:
                - &ip {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
                - &mode {name: RAY_AUTH_MODE, value: token}
                - &token
                  name: RAY_AUTH_TOKEN
                  valueFrom: {secretKeyRef: {name: ray, key: RAY_AUTH_TOKEN}}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              startupProbe: {tcpSocket: {port: 6380}, periodSeconds: 2, failureThreshold: 90}
              livenessProbe: {tcpSocket: {port: 6380}, timeoutSeconds: 5}
              readinessProbe: {tcpSocket: {port: 6380}, timeoutSeconds: 5}
              volumeMounts: [{name: tmp, mountPath: /tmp}]
            ports: [{name: gcs-server, containerPort: 6379}]
            resources:
              requests: {cpu: "1", memory: 4Gi}
              limits: {memory: 4Gi}
  workerGroupSpecs:
    # Shards. These nodes have no credentials for the stores.
    - groupName: cpu
      replicas: 2
      minReplicas: 1
      maxReplicas: 100
      rayStartParams: {<<: *parameters}
      template:
        metadata:
          labels: {app.kubernetes.io/component: ray-cpu}
        spec:
          <<: *pod
          containers:
            - <<: *container
              resources: # Ray is offered the CPU limit
                requests: {cpu: "2", memory: 6Gi}
                limits: {cpu: "2", memory: 6Gi}
    # One job at a time each. A driver needs a Ray node beside it; this one offers no CPUs.
    - groupName: worker
      replicas: 2
      minReplicas: 1
      maxReplicas: 100
      rayStartParams: {}
      template:
        metadata:
          labels: {app.kubernetes.io/component: worker, gridward/uses-stores: "true"}
          annotations:
            ray.io/overwrite-container-cmd: "true"
            prometheus.io/scrape: "true"
            prometheus.io/port: "7452"
        spec:
          <<: *pod
          terminationGracePeriodSeconds: 40
          containers:
            - <<: *container
              command: [bash, -c]
              args:
                - >-
                  ray start --address=$GRIDWARD_RAY_ADDRESS --node-ip-address=$POD_IP --num-cpus=0
                  --num-gpus=0 --object-store-memory=1000000000 --include-log-monitor=false
                  && exec gridward worker --host=0.0.0.0
              env:
                - *ip
                - *mode
                - *token
                - {name: GRIDWARD_RAY_ADDRESS, value: "ray-head-svc:6379"}
              envFrom:
                - configMapRef: {name: settings}
                - secretRef: {name: stores}
              ports:
                - {name: health, containerPort: 7451}
                - {name: metrics, containerPort: 7452}
              startupProbe: {grpc: {port: 7451}, periodSeconds: 2, failureThreshold: 150}
              livenessProbe: {grpc: {port: 7451}, timeoutSeconds: 10, failureThreshold: 6}
              readinessProbe: {grpc: {port: 7451, service: ready}, timeoutSeconds: 10}
              resources:
                requests: {cpu: "1", memory: 4Gi}
                limits: {memory: 8Gi}
              volumeMounts:
                - {name: tmp, mountPath: /tmp}
                - {name: ca, mountPath: /etc/gridward/ca, readOnly: true}
          volumes: [*tmp, {name: ca, secret: {secretName: ca}}]
