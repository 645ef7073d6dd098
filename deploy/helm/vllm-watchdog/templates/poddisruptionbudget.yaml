{{- if .Values.podDisruptionBudget.enabled }}
{{- $name := include "watchdog.name" . }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "watchdog.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  selector:
    matchLabels: {{- include "watchdog.selector" . | nindent 6 }}
{{- end }}
