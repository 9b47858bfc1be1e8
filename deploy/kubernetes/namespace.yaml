apiVersion: v1
kind: Namespace
metadata:
  name: smolder
  labels:
    # The stricter levels forbid hostPID, host paths and these capabilities.
    pod-security.kubernetes.io/enforce: privileged
