apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../agent]
nameSuffix: "-950"
labels:
  - pairs: {app.kubernetes.io/instance: agent-950}
    includeSelectors: true
patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: npufuzz-agent}
      spec:
        template:
          spec:
            nodeSelector: {accelerator: huawei-npu}
            containers:
              - name: agent
                resources:
                  limits: {huawei.com/npu: 1}
