# The sidecar reads its pod's status and log with an account of its own. So the pod keeps the account that it has, and
# vLLM's container gets no new rights.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: vllm-watchdog-sidecar
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
metadata:
  name: vllm-watchdog-sidecar
  annotations: {kubernetes.io/service-account.name: vllm-watchdog-sidecar}
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vllm-watchdog-sidecar
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: vllm-watchdog-sidecar
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: vllm-watchdog-sidecar}
subjects:
  - {kind: ServiceAccount, name: vllm-watchdog-sidecar}
