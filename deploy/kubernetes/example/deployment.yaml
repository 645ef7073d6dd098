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
      containers:
        - name: vllm
          image: vllm/vllm-openai:v0.32.0
          args: [Qwen/Qwen3-0.6B, --port, "8000"]
          ports:
            - {name: http, containerPort: 8000}
          lifecycle:
            # Keeps serving until the Service has dropped the pod.
            preStop:
              exec: {command: [sleep, "10"]}
          resources:
            limits: {nvidia.com/gpu: 1}
          volumeMounts:
            - {name: shared-memory, mountPath: /dev/shm}
      volumes:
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
