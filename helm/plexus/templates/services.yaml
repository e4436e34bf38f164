{{- $front := include "plexus.front" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "plexus.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "plexus.labels" . | nindent 4 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "plexus.stageSelector" (list . $front) | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.service.port }}, targetPort: http}
{{- range $name, $stage := omit (include "plexus.stages" . | fromJson) $front }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "plexus.stageMetadata" (list $ $name) | nindent 2 }}
spec:
  # The gateway picks a pod for each request and checks health itself. It must still find a
  # draining pod, which may be the last to hold the old model.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "plexus.stageSelector" (list $ $name) | nindent 4 }}
  ports:
    - {name: grpc, port: {{ $stage.port }}, targetPort: grpc, appProtocol: grpc}
{{- end }}
