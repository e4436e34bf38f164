# Its name becomes the `service` label by which the scalers select this release's metrics.
apiVersion: v1
kind: Service
metadata:
  {{- include "plexus.stageMetadata" (list . "metrics") | nindent 2 }}
  {{- if not .Values.serviceMonitor.enabled }}
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: {{ include "plexus.metricsPort" . | quote }}
  {{- end }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "plexus.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: {{ include "plexus.metricsPort" . }}, targetPort: metrics}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "plexus.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- merge (include "plexus.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "plexus.stageSelector" (list . "metrics") | nindent 6 }}
  endpoints:
    - {port: metrics, path: /metrics, interval: {{ .Values.serviceMonitor.interval }}}
{{- end }}
