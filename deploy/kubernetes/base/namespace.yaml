apiVersion: v1
kind: Namespace
metadata:
  name: npufuzz
  labels:
    # Agents mount the host's driver and CANN, which the stricter levels forbid.
    pod-security.kubernetes.io/enforce: privileged
