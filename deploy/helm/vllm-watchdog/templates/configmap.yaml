{{- $config := deepCopy .Values.config }}
{{- $blocks := $config.discovery | default list }}
{{- $pods := .Values.discovery }}
{{- range include "watchdog.namespaces" . | fromJsonArray }}
{{- $blocks = append $blocks (dict "type" "kubernetes" "selector" $pods.selector "namespace" . "port" $pods.port "pod_labels" $pods.podLabels "defaults" $pods.defaults) }}
{{- end }}
{{- if .Values.tls.secretName }}
{{- $_ := set $config "tls" (dict "cert_file" "/etc/vllm-watchdog-tls/tls.crt" "key_file" "/etc/vllm-watchdog-tls/tls.key") }}
{{- end }}
{{- $evicts := or (dig "restart" "evict" false $pods.defaults) (dig "defaults" "restart" "evict" false $config) }}
{{- if and $evicts .Values.rbac.create (not .Values.rbac.evict) }}
{{- fail "restart.evict needs the right to evict pods: set rbac.evict to true" }}
{{- end }}
{{- if and $config.groups (gt (int .Values.shards) 1) }}
{{- fail "groups cannot be used with shards, since each shard sees only some of a group's replicas" }}
{{- end }}
{{- if and $pods.selector (not (hasKey $config "groups")) (eq (int .Values.shards) 1) }}
{{- /* A model of the same name in another namespace is no stand-in. */}}
{{- $several := or (has "*" $pods.namespaces) (gt (len $pods.namespaces) 1) }}
{{- $_ := set $config "groups" (list (dict "by" (ternary (list "namespace" "model") (list "model") $several))) }}
{{- end }}
{{- if not (or $blocks $config.targets) }}
{{- fail "there is nothing to watch: set discovery.selector, config.discovery or config.targets" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "watchdog.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "watchdog.labels" . | nindent 4 }}
data:
  config.yaml: | {{- set $config "discovery" $blocks | toYaml | nindent 4 }}
