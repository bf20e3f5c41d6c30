# What the agents of all SoCs share. ../agent-910b and ../agent-950 add the card.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [agent.yaml]
