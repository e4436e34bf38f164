{{- range $name, $stage := include "plexus.stages" . | fromJson }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "plexus.stageMetadata" (list $ $name) | nindent 2 }}
spec:
  maxUnavailable: {{ $stage.maxDisrupted }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "plexus.stageSelector" (list $ $name) | nindent 6 }}
{{- end }}
