{{- with .Values.ingress }}
{{- if .enabled }}
{{- $host := required "ingress.host is needed for an Ingress" .host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "plexus.name" $ }}
  namespace: {{ quote $.Release.Namespace }}
  labels:
    {{- include "plexus.labels" $ | nindent 4 }}
  annotations:
    {{- toYaml .annotations | nindent 4 }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .tlsSecretName }}
  tls:
    - {hosts: [{{ quote $host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          {{- range .paths }}
          - path: {{ quote . }}
            pathType: Prefix
            backend:
              service: {name: {{ include "plexus.name" $ }}, port: {name: http}}
          {{- end }}
{{- end }}
{{- end }}
