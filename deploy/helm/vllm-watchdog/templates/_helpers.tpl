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

{{/* Not empty unless the config has a token. One in secrets.env comes later in envFrom, and so wins. */}}
{{- define "watchdog.makesToken" -}}
{{- if not (or .Values.config.api_token .Values.config.api_token_file) }}yes{{ end -}}
{{- end -}}

{{- define "watchdog.image" -}}
{{- $image := .Values.image -}}
{{- required "set image.repository to the image that you built and pushed" $image.repository -}}
{{- if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end -}}
{{- end -}}

{{- define "watchdog.scheme" -}}
{{ if or .Values.tls.secretName .Values.config.tls }}https{{ else }}http{{ end }}
{{- end }}

{{/*
Not empty if each pod claims a volume for its state.
A StatefulSet's claims cannot change, so one that exists keeps what it has. A claim that nothing can provide would keep
the pod from starting. Without a cluster, as in `helm template`, `lookup` finds nothing at all.
*/}}
{{- define "watchdog.claims" -}}
{{- if kindIs "bool" .Values.persistence.enabled -}}
  {{- if .Values.persistence.enabled }}yes{{ end -}}
{{- else -}}
  {{- $existing := lookup "apps/v1" "StatefulSet" .Release.Namespace (include "watchdog.name" .) -}}
  {{- if $existing -}}
    {{- if $existing.spec.volumeClaimTemplates }}yes{{ end -}}
  {{- else if .Values.persistence.storageClass -}}
    yes
  {{- else -}}
    {{- $classes := lookup "storage.k8s.io/v1" "StorageClass" "" "" -}}
    {{- if and (not $classes) .Release.IsInstall }}yes{{ end -}}
    {{- range $classes.items -}}
      {{- if eq (dig "metadata" "annotations" "storageclass.kubernetes.io/is-default-class" "" .) "true" }}yes{{ end -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end -}}
