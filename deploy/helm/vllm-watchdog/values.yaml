image:
  # Required. No image is published: build the Dockerfile and push it.
  repository: ""
  # Default: the chart's appVersion.
  tag: ""
  # Such as sha256:…, in place of the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Targets are spread over `shards`, and each is watched by `replicas` pods. See docs/fleet.md.
shards: 1
replicas: 1

discovery:
  # Pods to watch. Empty turns this off, along with the RBAC and the service account token.
  selector: app=vllm
  # Empty is the release's namespace. ["*"] is all of them, and needs a ClusterRole.
  namespaces: []
  # A number or a port's name. Default: found from each pod.
  port: ""
  # Pod labels to copy to alerts.
  podLabels: []
  # Target settings for these pods, such as api_key: ${VLLM_API_KEY}
  defaults: {}

# The watchdog's config file. It goes into a ConfigMap, so write a secret as ${VARIABLE} or as KEY_file.
# With one shard, `groups` defaults to one for each model. `groups: []` pages for each pod.
config: {}
#  receivers:
#    - {type: alertmanager, urls: ["http://alertmanager.monitoring:9093"]}
#    - {type: pagerduty, routing_key: "${PD_KEY}"}

secrets:
  # Existing Secrets whose keys become environment variables. A change needs a restart.
  env: []
  # Existing Secrets to mount at /etc/vllm-watchdog-secrets/NAME.
  files: []

# A volume for each pod's incidents, silences and unsent alerts.
persistence:
  # With auto, a new install claims one if the cluster can provide it, and an upgrade keeps what it has.
  enabled: auto
  size: 1Gi
  storageClass: ""

rbac:
  create: true
  # Lets it read vLLM's log for a page's cause. That log can hold users' prompts; the watchdog leaves them out.
  logs: true
  # Lets it evict pods, which restart.evict needs.
  evict: false

resources:
  requests: {cpu: 100m, memory: 192Mi}
  limits: {cpu: "1", memory: 384Mi}

# null lets the cluster choose, as OpenShift requires.
fsGroup: 65532
podAnnotations: {}
podLabels: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
extraVolumes: []
extraVolumeMounts: []

# TLS on the watchdog's own port, from a kubernetes.io/tls Secret. A renewal needs no restart.
tls:
  secretName: ""

# For the status page. Set config.protect_reads before you expose it.
ingress:
  enabled: false
  host: ""
  className: ""
  annotations: {}
  tlsSecret: ""

# Keeps a drain from taking all of the watchdog's pods at once.
podDisruptionBudget:
  enabled: false
  maxUnavailable: 1

# Limits who reaches the page, the API and the metrics. With no peers in `from`, only this namespace does.
networkPolicy:
  enabled: false
  from: []

serviceMonitor:
  enabled: false
  labels: {}
  interval: 15s
  # With protect_reads: {name: SECRET, key: KEY} of the API token, unless it is the one that the chart makes.
  tokenSecret: {}
  # With tls. Default: the Secret's ca.crt, and the name SERVICE.NAMESPACE.svc.
  tlsConfig: {}

prometheusRule:
  enabled: false
  labels: {}
  # Also alert on engines from Prometheus. Leave it off if the watchdog has receivers, or you are paged twice.
  engines: false
