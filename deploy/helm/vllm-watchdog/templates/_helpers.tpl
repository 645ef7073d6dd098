{{- define "watchdog.name" -}}
{{- ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains .Chart.Name .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "watchdog.selector" -}}
app.kubernetes.io/name: vllm-watchdog
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "watchdog.labels" -}}
{{ include "watchdog.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
{{- end -}}

{{/* The namespaces that discovery reads, as a JSON list. */}}
{{- define "watchdog.namespaces" -}}
{{- $names := .Values.discovery.namespaces | default (list .Release.Namespace) -}}
{{- if not .Values.discovery.selector }}[]{{ else if has "*" $names }}["*"]{{ else }}{{ toJson $names }}{{ end -}}
{{- end -}}

{{/* Not empty if the watchdog may restart the pods that it finds. */}}
{{- define "watchdog.restarts" -}}
{{- $restart := merge (dig "restart" dict .Values.discovery.defaults | deepCopy) (dig "defaults" "restart" dict .Values.config) -}}
{{- if and .Values.discovery.selector (or .Values.rbac.evict $restart.command) }}yes{{ end -}}
{{- end -}}

{{- define "watchdog.image" -}}
{{- $image := .Values.image -}}
{{- required "set image.repository to the image that you built and pushed" $image.repository -}}
{{- if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end -}}
{{- end -}}

{{- define "watchdog.scheme" -}}
{{ if or .Values.tls.secretName .Values.config.tls }}https{{ else }}http{{ end }}
{{- end }}
