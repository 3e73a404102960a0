apiVersion: apps/v1
kind: StatefulSet
metadata: {name: minio}
spec:
  serviceName: minio
  selector: {matchLabels: {app.kubernetes.io/component: minio}}
  template:
    metadata:
      labels: {app.kubernetes.io/component: minio}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: minio
          image: minio
          command: [minio, server, /data, --address=0.0.0.0:9000, --certs-dir=/certs]
          env:
            - {name: HOME, value: /tmp}
            - {name: MINIO_UPDATE, value: "off"}
            - {name: MINIO_BROWSER, value: "off"}
          envFrom: [{secretRef: {name: minio}}]
          ports: [{name: s3, containerPort: 9000}]
          livenessProbe:
            httpGet: {scheme: HTTPS, port: 9000, path: /minio/health/live}
            initialDelaySeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {scheme: HTTPS, port: 9000, path: /minio/health/cluster}
            timeoutSeconds: 10
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: identity, mountPath: /certs, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 100Mi}}
        - name: identity
          secret:
            secretName: minio-tls
            defaultMode: 0440
            items:
              - {key: tls.crt, path: public.crt}
              - {key: tls.key, path: private.key}
              - {key: tls.crt, path: CAs/own.crt} # it cannot make this folder on a read-only volume
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 200Gi}}
---
apiVersion: v1
kind: Service
metadata: {name: minio}
spec:
  selector: {app.kubernetes.io/component: minio}
  ports: [{name: s3, port: 9000}]
