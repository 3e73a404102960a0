# What the services, the monitors and the migration share.
apiVersion: apps/v1
kind: Deployment
metadata: {name: any}
spec:
  template:
    metadata:
      labels: {gridward/uses-stores: "true"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gridward
          image: gridward
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: stores}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: ca, mountPath: /etc/gridward/ca, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 2Gi}}
        - {name: ca, secret: {secretName: ca}}
