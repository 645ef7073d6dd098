# Turns on TLS for the sidecar, from the kubernetes.io/tls Secret vllm-watchdog-tls. See docs/deploy.md.
#   kubectl patch deployment vllm --patch-file deploy/kubernetes/tls.yaml
spec:
  template:
    spec:
      initContainers:
        - name: watchdog
          env:
            - {name: VLLM_WATCHDOG_TLS_CERT_FILE, value: /etc/vllm-watchdog-tls/tls.crt}
            - {name: VLLM_WATCHDOG_TLS_KEY_FILE, value: /etc/vllm-watchdog-tls/tls.key}
          livenessProbe:
            httpGet: {scheme: HTTPS}
          volumeMounts:
            - {name: watchdog-tls, mountPath: /etc/vllm-watchdog-tls, readOnly: true}
      containers:
        - name: vllm
          env:
            - {name: WATCHDOG_TLS, value: "1"}  # for its two probes
      volumes:
        - {name: watchdog-tls, secret: {secretName: vllm-watchdog-tls}}
