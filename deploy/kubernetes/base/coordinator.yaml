apiVersion: v1
kind: Service
metadata:
  name: npufuzz-coordinator
spec:
  selector: {app.kubernetes.io/component: coordinator}
  ports:
    - {name: grpc, port: 7470, targetPort: grpc}
    - {name: http, port: 7471, targetPort: http}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: npufuzz-state
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: npufuzz-coordinator
spec:
  # One process holds the store at a time.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: coordinator}
  template:
    metadata:
      labels: {app.kubernetes.io/component: coordinator}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7471"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: coordinator
          image: npufuzz
          args: [coordinator, --state=/var/lib/npufuzz/state, "--listen=0.0.0.0:7470", "--http=0.0.0.0:7471", --config=/etc/npufuzz/coordinator.toml]
          env:
            - {name: NPUFUZZ_TOKEN_FILE, value: /run/secrets/npufuzz/token}
          ports:
            - {name: grpc, containerPort: 7470}
            - {name: http, containerPort: 7471}
          # The ports open once the store has been recovered and read.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /var/lib/npufuzz}
            - {name: config, mountPath: /etc/npufuzz, readOnly: true}
            - {name: token, mountPath: /run/secrets/npufuzz, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: state
          persistentVolumeClaim: {claimName: npufuzz-state}
        - name: config
          configMap: {name: npufuzz-config}
        - name: token
          secret: {secretName: npufuzz-token, defaultMode: 0440}
        - name: scratch
          emptyDir: {}
