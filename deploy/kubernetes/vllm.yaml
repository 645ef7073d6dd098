# vLLM with the watchdog as a sidecar. `make manifest` builds this from example/ and sidecar/.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vllm
spec:
  progressDeadlineSeconds: 5400
  replicas: 1
  selector:
    matchLabels:
      app: vllm
  strategy:
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  template:
    metadata:
      labels:
        app: vllm
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - Qwen/Qwen3-0.6B
        - --port
        - "8000"
        image: vllm/vllm-openai:v0.32.0
        lifecycle:
          preStop:
            exec:
              command:
              - sleep
              - "10"
        livenessProbe:
          exec:
            command:
            - python3
            - -ISc
            - |
              import glob, http.client, re, ssl, sys

              def get(port, path, timeout):
                  for tls in (False, True):
                      try:
                          if tls:  # a certificate names no loopback address
                              unchecked = ssl._create_unverified_context()
                              server = http.client.HTTPSConnection("127.0.0.1", port, timeout=timeout, context=unchecked)
                          else:
                              server = http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)
                          server.request("GET", path)
                          reply = server.getresponse()
                          return reply.status, reply.read()
                      except Exception:
                          pass
                  return None, b""

              def vllms_port():
                  for path in glob.glob("/proc/[0-9]*/cmdline"):
                      try:
                          return int(re.search(rb"--port\W(\d+)", open(path, "rb").read())[1])
                      except Exception:
                          pass
                  return 8000

              route = sys.argv[1]
              status, verdict = get(9188, route, 3)
              if route == "/live":  # only a clear verdict kills
                  sys.exit(status == 503)
              if status not in (200, 503) or re.search(b"loading|never_started|unreachable", verdict):
                  status, _ = get(vllms_port(), "/health", 6)  # the watchdog is absent, or cannot reach vLLM
              sys.exit(status != 200)
            - /live
          failureThreshold: 3
          initialDelaySeconds: 15
          periodSeconds: 10
          terminationGracePeriodSeconds: 30
          timeoutSeconds: 20
        name: vllm
        ports:
        - containerPort: 8000
          name: http
        readinessProbe:
          exec:
            command:
            - python3
            - -ISc
            - |
              import glob, http.client, re, ssl, sys

              def get(port, path, timeout):
                  for tls in (False, True):
                      try:
                          if tls:  # a certificate names no loopback address
                              unchecked = ssl._create_unverified_context()
                              server = http.client.HTTPSConnection("127.0.0.1", port, timeout=timeout, context=unchecked)
                          else:
                              server = http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)
                          server.request("GET", path)
                          reply = server.getresponse()
                          return reply.status, reply.read()
                      except Exception:
                          pass
                  return None, b""

              def vllms_port():
                  for path in glob.glob("/proc/[0-9]*/cmdline"):
                      try:
                          return int(re.search(rb"--port\W(\d+)", open(path, "rb").read())[1])
                      except Exception:
                          pass
                  return 8000

              route = sys.argv[1]
              status, verdict = get(9188, route, 3)
              if route == "/live":  # only a clear verdict kills
                  sys.exit(status == 503)
              if status not in (200, 503) or re.search(b"loading|never_started|unreachable", verdict):
                  status, _ = get(vllms_port(), "/health", 6)  # the watchdog is absent, or cannot reach vLLM
              sys.exit(status != 200)
            - /ready
          failureThreshold: 2
          periodSeconds: 5
          timeoutSeconds: 20
        resources:
          limits:
            nvidia.com/gpu: 1
        volumeMounts:
        - mountPath: /dev/shm
          name: shared-memory
      enableServiceLinks: false
      initContainers:
      - env:
        - name: POD
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: VLLM_WATCHDOG_POD
          value: $(NAMESPACE)/$(POD)
        - name: VLLM_WATCHDOG_LISTEN
          value: 0.0.0.0:9188
        - name: VLLM_WATCHDOG_STATE_DIR
          value: /var/lib/vllm-watchdog
        - name: VLLM_WATCHDOG_STARTUP_LIMIT
          value: 90m
        envFrom:
        - secretRef:
            name: vllm-watchdog
            optional: true
        image: vllm-watchdog:latest
        lifecycle:
          preStop:
            exec:
              command:
              - touch
              - /var/lib/vllm-watchdog/terminating
        livenessProbe:
          exec:
            command:
            - python3
            - -I
            - -S
            - /opt/healthcheck.py
          failureThreshold: 3
          initialDelaySeconds: 60
          periodSeconds: 30
          terminationGracePeriodSeconds: 5
          timeoutSeconds: 15
        name: watchdog
        ports:
        - containerPort: 9188
          name: watchdog
        resources:
          limits:
            cpu: 200m
            memory: 256Mi
          requests:
            cpu: 200m
            memory: 256Mi
        restartPolicy: Always
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
          runAsNonRoot: true
          runAsUser: 65532
          seccompProfile:
            type: RuntimeDefault
        volumeMounts:
        - mountPath: /var/lib/vllm-watchdog
          name: watchdog-state
        - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
          name: watchdog-account
          readOnly: true
      terminationGracePeriodSeconds: 60
      volumes:
      - emptyDir: {}
        name: watchdog-state
      - name: watchdog-account
        secret:
          optional: true
          secretName: vllm-watchdog-sidecar
      - emptyDir:
          medium: Memory
        name: shared-memory
---
apiVersion: v1
kind: Service
metadata:
  name: vllm
spec:
  ports:
  - name: http
    port: 8000
    targetPort: http
  selector:
    app: vllm
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/name: vllm-watchdog
  name: vllm-sidecars
spec:
  clusterIP: None
  ports:
  - name: http
    port: 9188
  publishNotReadyAddresses: true
  selector:
    app: vllm
---
apiVersion: v1
automountServiceAccountToken: false
kind: ServiceAccount
metadata:
  name: vllm-watchdog-sidecar
---
apiVersion: v1
kind: Secret
metadata:
  annotations:
    kubernetes.io/service-account.name: vllm-watchdog-sidecar
  name: vllm-watchdog-sidecar
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: vllm-watchdog-sidecar
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods/log
  verbs:
  - get
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: vllm-watchdog-sidecar
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: vllm-watchdog-sidecar
subjects:
- kind: ServiceAccount
  name: vllm-watchdog-sidecar
