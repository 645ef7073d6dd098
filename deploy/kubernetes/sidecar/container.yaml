apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      initContainers:
        # Nothing here may hold vLLM back. So it has no startup or readiness probe, and each Secret is optional.
        - name: watchdog
          image: vllm-watchdog:latest
          restartPolicy: Always
          ports:
            - {name: watchdog, containerPort: 9188}
          envFrom:
            - secretRef: {name: vllm-watchdog, optional: true}
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - {name: VLLM_WATCHDOG_POD, value: "$(NAMESPACE)/$(POD)"}
            - {name: VLLM_WATCHDOG_LISTEN, value: "0.0.0.0:9188"}
            - {name: VLLM_WATCHDOG_STATE_DIR, value: /var/lib/vllm-watchdog}
            # Covers the pull of vLLM's image too. Past it the watchdog pages, and kills nothing.
            - {name: VLLM_WATCHDOG_STARTUP_LIMIT, value: 90m}
          lifecycle:
            # Runs as soon as the pod starts to terminate, and not when only vLLM restarts.
            preStop:
              exec: {command: [touch, /var/lib/vllm-watchdog/terminating]}
          livenessProbe:
            exec: {command: [python3, -I, -S, /opt/healthcheck.py]}
            initialDelaySeconds: 60
            periodSeconds: 30
            timeoutSeconds: 15
            failureThreshold: 3
            terminationGracePeriodSeconds: 5
          # With requests equal to limits, a Guaranteed pod stays Guaranteed.
          resources:
            requests: {cpu: 200m, memory: 256Mi}
            limits: {cpu: 200m, memory: 256Mi}
          securityContext:
            runAsUser: 65532
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: watchdog-state, mountPath: /var/lib/vllm-watchdog}
            - {name: watchdog-account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      volumes:
        # No sizeLimit: going over one would evict vLLM too.
        - {name: watchdog-state, emptyDir: {}}
        - {name: watchdog-account, secret: {secretName: vllm-watchdog-sidecar, optional: true}}
