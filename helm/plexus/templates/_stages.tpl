{{/* The stage that serves the API. */}}
{{- define "plexus.front" -}}
{{- .Values.allInOne | ternary "serve" "gateway" -}}
{{- end -}}

{{- define "plexus.metricsPort" -}}9090{{- end -}}

{{/* The stages that run, by name, as JSON: each one's merged values, with its port and portName. */}}
{{- define "plexus.stages" -}}
{{- $front := include "plexus.front" . -}}
{{- $ports := dict $front 8080 -}}
{{- if not .Values.allInOne -}}
  {{- $_ := set $ports "decoder" 9003 -}}
  {{- if or (not .Values.model.modalities) (without .Values.model.modalities "text") -}}
    {{- $_ := merge $ports (dict "media" 9001 "encoder" 9002) -}}
  {{- end -}}
{{- end -}}
{{- $stages := dict -}}
{{- range $name, $port := $ports -}}
  {{- $own := deepCopy (get $.Values $name) -}}
  {{- $stage := deepCopy $.Values.pods -}}
  {{- if $own.gpus -}}
    {{- $gpus := dict "resources" (dict "limits" (dict $.Values.gpu.resource $own.gpus)) -}}
    {{- $stage = mergeOverwrite $stage (deepCopy $.Values.gpu.pods) $gpus -}}
  {{- end -}}
  {{- $network := dict "port" $port "portName" (eq $name $front | ternary "http" "grpc") -}}
  {{- $stage = mergeOverwrite $stage $own $network -}}
  {{- if and $own.gpus $.Values.gpu.device -}}
    {{- $_ := set $stage "args" (concat (list "--device" $.Values.gpu.device) $stage.args) -}}
  {{- end -}}
  {{- $scaled := and (ne $.Values.autoscaling.mode "none") (gt (int $own.maxReplicas) (int $own.replicas)) -}}
  {{- $_ := set $stages $name (set $stage "scaled" $scaled) -}}
{{- end -}}
{{- toJson $stages -}}
{{- end -}}
