# Turns on TLS for the sidecar, from the kubernetes.io/tls Secret vllm-watchdog-tls. See docs/kubernetes.md.
#   kubectl patch deployment vllm --patch-file deploy/kubernetes/tls.yaml
spec:
  template:
    spec:
      initContainers:
        - name: watchdog
          env:
            - {name: VLLM_WATCHDOG_TLS_CERT_FILE, value: /etc/vllm-watchdog-tls/tls.crt}
            - {name: VLLM_WATCHDOG_TLS_KEY_FILE, value: /etc/vllm-watchdog-tls/tls.key}
          volumeMounts:
            - {name: watchdog-tls, mountPath: /etc/vllm-watchdog-tls, readOnly: true}
      volumes:
        - {name: watchdog-tls, secret: {secretName: vllm-watchdog-tls, optional: true}}
