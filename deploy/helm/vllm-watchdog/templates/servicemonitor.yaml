{{- if .Values.serviceMonitor.enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "watchdog.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (dict) .Values.serviceMonitor.labels (include "watchdog.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  # Gives job="vllm-watchdog", which the rules expect.
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "watchdog.selector" . | nindent 6 }}
  endpoints:
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
      scheme: {{ include "watchdog.scheme" . }}
      {{- if .Values.serviceMonitor.tlsConfig }}
      tlsConfig: {{- toYaml .Values.serviceMonitor.tlsConfig | nindent 8 }}
      {{- else if .Values.tls.secretName }}
      tlsConfig:
        ca: {secret: {name: {{ quote .Values.tls.secretName }}, key: ca.crt}}
        serverName: {{ include "watchdog.name" . }}.{{ .Release.Namespace }}.svc
      {{- end }}
      {{- $token := .Values.serviceMonitor.tokenSecret }}
      {{- if and .Values.config.protect_reads (not $token) (include "watchdog.makesToken" .) }}
      {{- $token = dict "name" (printf "%s-token" (include "watchdog.name" .)) "key" "VLLM_WATCHDOG_API_TOKEN" }}
      {{- end }}
      {{- with $token }}
      authorization:
        credentials: {{- toYaml . | nindent 10 }}
      {{- end }}
{{- end }}
