# vLLM with the watchdog as a native sidecar, for Kubernetes 1.29 or later. See docs/deploy.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vllm
spec:
  replicas: 1
  # The old pod gives up its GPU first, or with none to spare the new one would wait for ever.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  progressDeadlineSeconds: 5400
  selector:
    matchLabels: {app: vllm}
  template:
    metadata:
      labels: {app: vllm}
    spec:
      automountServiceAccountToken: false
      # The Service below would otherwise define VLLM_PORT, which vLLM reads as its own setting.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      initContainers:
        # It has no startup or readiness probe: those would hold back vLLM.
        - name: watchdog
          image: vllm-watchdog:latest  # the image that you built and pushed
          restartPolicy: Always
          ports:
            - {name: watchdog, containerPort: 9188}
          envFrom:
            - secretRef: {name: vllm-watchdog}  # receivers, and VLLM_WATCHDOG_API_KEY if vLLM has a key
          env:
            - name: POD
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            - name: VLLM_WATCHDOG_API_TOKEN  # `drain` needs it
              valueFrom: {secretKeyRef: {name: vllm-watchdog, key: VLLM_WATCHDOG_API_TOKEN}}
            - {name: VLLM_WATCHDOG_URL, value: "http://127.0.0.1:8000"}
            - {name: VLLM_WATCHDOG_NAME, value: "$(NAMESPACE)/$(POD)"}
            - {name: VLLM_WATCHDOG_LABELS, value: "namespace=$(NAMESPACE),pod=$(POD)"}
            - {name: VLLM_WATCHDOG_STATE_DIR, value: /var/lib/vllm-watchdog}
            # Covers the pull of vLLM's image too. Past it the watchdog pages, and kills nothing.
            - {name: VLLM_WATCHDOG_STARTUP_LIMIT, value: 90m}
          lifecycle:
            # Runs as soon as the pod starts to terminate, and not when only vLLM restarts.
            preStop:
              exec: {command: [vllm-watchdog, drain]}
          livenessProbe:
            httpGet: {path: /healthz, port: watchdog}
            initialDelaySeconds: 15
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 20m, memory: 96Mi}
            limits: {cpu: "1", memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: watchdog-state, mountPath: /var/lib/vllm-watchdog}
      containers:
        - name: vllm
          image: vllm/vllm-openai:v0.32.0
          args: [Qwen/Qwen3-0.6B, --port, "8000"]
          ports:
            - {name: http, containerPort: 8000}
          lifecycle:
            # Keeps serving until `drain` has run and the Service has dropped the pod.
            preStop:
              exec: {command: [sleep, "10"]}
          # Fails only on an explicit 503. /live answers 200 while the model loads, so no startup probe is needed.
          livenessProbe:
            exec:
              command:
                - python3
                - -ISc
                - |
                  import http.client, os, ssl, sys
                  try:
                      if os.environ.get("WATCHDOG_TLS"):  # its certificate names no loopback address
                          unchecked = ssl._create_unverified_context()
                          watchdog = http.client.HTTPSConnection("127.0.0.1", 9188, timeout=3, context=unchecked)
                      else:
                          watchdog = http.client.HTTPConnection("127.0.0.1", 9188, timeout=3)
                      watchdog.request("GET", "/live")
                      status = watchdog.getresponse().status
                  except Exception:
                      status = None
                  sys.exit(status == 503)
            initialDelaySeconds: 15
            periodSeconds: 10
            timeoutSeconds: 20
            failureThreshold: 3
            terminationGracePeriodSeconds: 30
          # Follows /ready, or vLLM's own /health when the watchdog gives no verdict.
          readinessProbe:
            exec:
              command:
                - python3
                - -ISc
                - |
                  import http.client, os, ssl, sys
                  def status(port, path, timeout, tls=False):
                      try:
                          if tls:
                              unchecked = ssl._create_unverified_context()
                              server = http.client.HTTPSConnection("127.0.0.1", port, timeout=timeout, context=unchecked)
                          else:
                              server = http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)
                          server.request("GET", path)
                          return server.getresponse().status
                      except Exception:
                          return None
                  verdict = status(9188, "/ready", 3, os.environ.get("WATCHDOG_TLS"))
                  if verdict not in (200, 503):
                      verdict = status(8000, "/health", 10)
                  sys.exit(verdict != 200)
            periodSeconds: 5
            timeoutSeconds: 20
            failureThreshold: 2
          resources:
            limits: {nvidia.com/gpu: 1}
          volumeMounts:
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
        # No sizeLimit: going over one would evict vLLM too.
        - {name: watchdog-state, emptyDir: {}}
        - {name: shared-memory, emptyDir: {medium: Memory}}
---
apiVersion: v1
kind: Service
metadata:
  name: vllm
spec:
  selector: {app: vllm}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
# For scraping the sidecars, which matter most while their pods are not Ready.
apiVersion: v1
kind: Service
metadata:
  name: vllm-sidecars
  labels: {app.kubernetes.io/name: vllm-watchdog}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: vllm}
  ports:
    - {name: http, port: 9188}
