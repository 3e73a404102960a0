apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres}
spec:
  serviceName: postgres
  selector: {matchLabels: {app.kubernetes.io/component: postgres}}
  template:
    metadata:
      labels: {app.kubernetes.io/component: postgres}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999 # postgres, in the Debian-based image
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      initContainers:
        - <<: &container
            image: postgres:17-bookworm
            env:
              - {name: PGDATA, value: /var/lib/postgresql/data/gridward}
              - {name: PGHOST, value: /tmp}
            resources:
              requests: {cpu: "1", memory: 2Gi}
              limits: {memory: 2Gi}
            securityContext:
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities: {drop: [ALL]}
            volumeMounts:
              - {name: data, mountPath: /var/lib/postgresql/data}
              - {name: tmp, mountPath: /tmp}
              - {name: config, mountPath: /etc/gridward/postgres, readOnly: true}
              - {name: identity, mountPath: /etc/gridward/identity, readOnly: true}
          name: create
          command: [sh, /etc/gridward/postgres/create.sh]
          envFrom: [{secretRef: {name: postgres}}]
      containers:
        - <<: *container
          name: postgres
          command:
            - postgres
            - --listen_addresses=0.0.0.0
            - --unix_socket_directories=/tmp
            - --hba_file=/etc/gridward/postgres/pg_hba.conf
            - --max_connections=300
            - --ssl=on
            - --ssl_cert_file=/etc/gridward/identity/tls.crt
            - --ssl_key_file=/etc/gridward/identity/tls.key
          ports: [{name: postgres, containerPort: 5432}]
          readinessProbe: {exec: {command: [pg_isready, --username=postgres]}, timeoutSeconds: 5}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 100Mi}}
        - {name: config, configMap: {name: postgres}}
        - {name: identity, secret: {secretName: postgres-tls, defaultMode: 0440}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 20Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: postgres}
spec:
  selector: {app.kubernetes.io/component: postgres}
  ports: [{name: postgres, port: 5432}]
