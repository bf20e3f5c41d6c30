# For a device plugin that runs with -volcanoType=true. It gives a card only to a pod that Volcano
# has placed, and fails any other with "not get valid pod".
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: StatefulSet}
    patch: |
      - {op: add, path: /spec/template/spec/schedulerName, value: volcano}
