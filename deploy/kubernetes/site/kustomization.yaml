# Your cluster's settings. Put the token beside this file: openssl rand -hex 32 > token
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: npufuzz
resources: [../base]
images:
  - {name: npufuzz, newName: registry.example/npufuzz, newTag: 0.1.0}
replicas:
  - {name: npufuzz-agent-910b, count: 1}
  - {name: npufuzz-agent-950, count: 1}
# A changed secret gets a new name, which restarts the pods that use it.
secretGenerator:
  - name: npufuzz-token
    files: [token]
# For TLS, add tls.crt and tls.key for the name npufuzz-coordinator, and ca.crt, and uncomment:
#  - name: npufuzz-tls
#    files: [tls.crt, tls.key, ca.crt]
#components: [../tls]
