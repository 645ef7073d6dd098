# Lets the sidecar see vLLM's processes and read their stacks. See docs/inside.md.
#   kubectl patch deployment vllm --patch-file deploy/kubernetes/inside.yaml
spec:
  template:
    spec:
      shareProcessNamespace: true
      initContainers:
        - name: watchdog
          # vLLM's image runs as root, and Kubernetes gives an added capability to no other user.
          securityContext:
            runAsUser: 0
            runAsNonRoot: false
            capabilities: {drop: [ALL], add: [SYS_PTRACE]}
