{{- if include "watchdog.makesToken" . }}
{{- $name := printf "%s-token" (include "watchdog.name" .) }}
{{- $existing := lookup "v1" "Secret" .Release.Namespace $name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "watchdog.labels" . | nindent 4 }}
data:
  VLLM_WATCHDOG_API_TOKEN: {{ dig "data" "VLLM_WATCHDOG_API_TOKEN" (randAlphaNum 40 | b64enc) $existing }}
{{- end }}
