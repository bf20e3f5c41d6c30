# A StatefulSet, because a pod that comes back under its name clears its "lost" state.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: npufuzz-agent
spec:
  # One card each.
  replicas: 1
  podManagementPolicy: Parallel
  # Nothing connects to an agent, so no such Service exists; older clusters require the field.
  serviceName: npufuzz-agent
  selector:
    matchLabels: {app.kubernetes.io/component: agent}
  template:
    metadata:
      labels: {app.kubernetes.io/component: agent}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # A drain ends the current call, which may hang for ten time-outs, and delivers its hits.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        # The group that owns /dev/davinci* on the host.
        runAsGroup: 1000
        fsGroup: 1000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: agent
          image: npufuzz
          # The container sees only its own card, as device 0.
          args: [agent, "--coordinator=$(COORDINATOR)", --devices=0, --spool=/tmp/spool]
          env:
            - {name: COORDINATOR, value: "http://npufuzz-coordinator:7470"}
            - {name: NPUFUZZ_TOKEN_FILE, value: /run/secrets/npufuzz/token}
            - name: NPUFUZZ_AGENT_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: HOME, value: /tmp}
          # Ready while the coordinator answers to this pod's token. A liveness probe would
          # restart agents whenever the coordinator is away; an agent that cannot go on exits.
          readinessProbe:
            exec:
              command: [sh, -c, 'npufuzz campaign list --coordinator=$COORDINATOR']
            periodSeconds: 30
            timeoutSeconds: 15
          # Room for twice --host-memory-limit, with the spares, and for two copies of --memory-limit.
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 16Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: ascend, mountPath: /usr/local/Ascend, readOnly: true}
            - {name: ascend-install, mountPath: /etc/ascend_install.info, readOnly: true}
            - {name: token, mountPath: /run/secrets/npufuzz, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: ascend
          hostPath: {path: /usr/local/Ascend, type: Directory}
        - name: ascend-install
          hostPath: {path: /etc/ascend_install.info, type: File}
        - name: token
          secret: {secretName: npufuzz-token, defaultMode: 0440}
        - name: scratch
          emptyDir: {sizeLimit: 4Gi}
