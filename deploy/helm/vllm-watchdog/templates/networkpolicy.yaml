{{- if .Values.networkPolicy.enabled }}
{{- $name := include "watchdog.name" . }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "watchdog.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "watchdog.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from: {{- .Values.networkPolicy.from | default (list (dict "podSelector" dict)) | toYaml | nindent 8 }}
      ports:
        - {port: http}
{{- end }}
