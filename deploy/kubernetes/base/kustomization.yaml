# Every pod needs the Secret `npufuzz-token`; ../site makes it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: npufuzz
labels:
  - pairs: {app.kubernetes.io/name: npufuzz}
    includeSelectors: true
resources:
  - namespace.yaml
  - coordinator.yaml
  - agent-910b
  - agent-950
configMapGenerator:
  - name: npufuzz-config
    files: [coordinator.toml]
