apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../agent]
nameSuffix: "-910b"
labels:
  - pairs: {app.kubernetes.io/instance: agent-910b}
    includeSelectors: true
patches:
  - patch: |
      apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: npufuzz-agent}
      spec:
        template:
          spec:
            nodeSelector: {accelerator: huawei-Ascend910}
            containers:
              - name: agent
                resources:
                  limits: {huawei.com/Ascend910: 1}
