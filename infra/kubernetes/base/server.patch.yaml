# What every gRPC server shares. Each names its own `identity` volume.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "7412"}
    spec:
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {gridward/uses-stores: "true"}}
          matchLabelKeys: [app.kubernetes.io/component]
      containers:
        - name: gridward
          env:
            - {name: GRIDWARD_TLS_CERT_FILE, value: /etc/gridward/identity/tls.crt}
            - {name: GRIDWARD_TLS_KEY_FILE, value: /etc/gridward/identity/tls.key}
            - {name: GRIDWARD_ACCESS_FILE, value: /etc/gridward/access/access.toml}
          ports:
            - {name: grpc, containerPort: 7410}
            - {name: health, containerPort: 7411}
            - {name: metrics, containerPort: 7412}
          startupProbe: {grpc: {port: 7411}, periodSeconds: 2, failureThreshold: 90}
          livenessProbe: {grpc: {port: 7411}, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {grpc: {port: 7411, service: ready}, periodSeconds: 5, timeoutSeconds: 5}
          lifecycle:
            preStop: {sleep: {seconds: 5}} # until no node sends it new connections
          volumeMounts:
            - {name: identity, mountPath: /etc/gridward/identity, readOnly: true}
            - {name: access, mountPath: /etc/gridward/access, readOnly: true}
      volumes:
        - {name: access, secret: {secretName: access}}
