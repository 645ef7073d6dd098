# Adds the watchdog to each Deployment and StatefulSet of a kustomization. See docs/kubernetes.md.
# vLLM must be the first container. Label any other workload there with vllm-watchdog/sidecar: "false".
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [access.yaml]
configurations: [names.yaml]
patches:
  - path: container.yaml
    target: {kind: Deployment|StatefulSet, labelSelector: vllm-watchdog/sidecar!=false}
  - path: probes.yaml
    target: {kind: Deployment|StatefulSet, labelSelector: vllm-watchdog/sidecar!=false}
