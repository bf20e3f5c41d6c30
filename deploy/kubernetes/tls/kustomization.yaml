# TLS on both ports, from the Secret `npufuzz-tls` with tls.crt, tls.key and ca.crt.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: npufuzz-coordinator}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-cert=/run/secrets/tls/tls.crt}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --tls-key=/run/secrets/tls/tls.key}
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: npufuzz-coordinator}
      spec:
        template:
          metadata:
            annotations: {prometheus.io/scheme: https}
          spec:
            containers:
              - name: coordinator
                startupProbe: {httpGet: {scheme: HTTPS}}
                readinessProbe: {httpGet: {scheme: HTTPS}}
                livenessProbe: {httpGet: {scheme: HTTPS}}
                env:
                  - {name: NPUFUZZ_CA_FILE, value: /run/secrets/tls/ca.crt}
                volumeMounts:
                  - {name: tls, mountPath: /run/secrets/tls, readOnly: true}
            volumes:
              - name: tls
                secret: {secretName: npufuzz-tls, defaultMode: 0440}
  - target: {kind: StatefulSet}
    patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: any}
      spec:
        template:
          spec:
            containers:
              - name: agent
                env:
                  - {name: COORDINATOR, value: "https://npufuzz-coordinator:7470"}
                  - {name: NPUFUZZ_CA_FILE, value: /run/secrets/tls/ca.crt}
                volumeMounts:
                  - {name: tls, mountPath: /run/secrets/tls, readOnly: true}
            volumes:
              # Agents get the certificate to trust, and not the key.
              - name: tls
                secret:
                  secretName: npufuzz-tls
                  items: [{key: ca.crt, path: ca.crt}]
