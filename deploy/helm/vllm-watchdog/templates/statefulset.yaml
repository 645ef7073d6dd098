{{- $name := include "watchdog.name" . -}}
{{- $scheme := include "watchdog.scheme" . | upper -}}
{{- $claims := include "watchdog.claims" . -}}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "watchdog.labels" . | nindent 4 }}
spec:
  serviceName: {{ $name }}
  replicas: {{ mul .Values.shards .Values.replicas }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "watchdog.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "watchdog.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: {{ not (empty .Values.discovery.selector) }}
      enableServiceLinks: false
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      affinity: {{- toYaml .Values.affinity | nindent 8 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "watchdog.selector" . | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
        {{- with .Values.fsGroup }}
        fsGroup: {{ int64 . }}
        {{- end }}
      containers:
        - name: watchdog
          image: {{ include "watchdog.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          ports:
            - {name: http, containerPort: 9188}
          envFrom:
            {{- if include "watchdog.makesToken" . }}
            - secretRef: {name: {{ $name }}-token}
            {{- end }}
            {{- range .Values.secrets.env }}
            - secretRef: {name: {{ quote . }}}
            {{- end }}
          env:
            - {name: VLLM_WATCHDOG_CONFIG, value: /etc/vllm-watchdog/config.yaml}
            - {name: VLLM_WATCHDOG_STATE_DIR, value: /var/lib/vllm-watchdog}
            - {name: VLLM_WATCHDOG_SHARD_COUNT, value: {{ int .Values.shards | quote }}}
            - name: VLLM_WATCHDOG_SHARD_INDEX
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
          readinessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
            initialDelaySeconds: 15
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/vllm-watchdog, readOnly: true}
            - {name: state, mountPath: /var/lib/vllm-watchdog}
            {{- if .Values.tls.secretName }}
            - {name: tls, mountPath: /etc/vllm-watchdog-tls, readOnly: true}
            {{- end }}
            {{- range $index, $secret := .Values.secrets.files }}
            - {name: secret-{{ $index }}, mountPath: /etc/vllm-watchdog-secrets/{{ $secret }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        - {name: config, configMap: {name: {{ $name }}}}
        {{- with .Values.tls.secretName }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- range $index, $secret := .Values.secrets.files }}
        - {name: secret-{{ $index }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
        {{- if not $claims }}
        - {name: state, emptyDir: {}}
        {{- end }}
  {{- if $claims }}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.persistence.size }}}
  {{- end }}
