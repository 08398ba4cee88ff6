{{/*
The name of the main objects. It is one that a Service may have, with room for a suffix of six
characters. A release's name may also hold dots or start with a digit. It is then respelled, and a
hash keeps sql.prod apart from sql-prod.
*/}}
{{- define "gateway.name" -}}
{{- $name := contains "gateway" .Release.Name | ternary .Release.Name (print .Release.Name "-gateway") -}}
{{- $name = regexReplaceAll "-+$" (.Values.fullnameOverride | default $name | trunc 57) "" -}}
{{- if regexMatch "^[a-z][-a-z0-9]*$" $name -}}
  {{- $name -}}
{{- else if and (not (contains "." $name)) (lookup "v1" "Service" .Release.Namespace $name) -}}
  {{- /* Some clusters let a Service start with a digit, and one that exists keeps its name. */ -}}
  {{- $name -}}
{{- else -}}
  {{- $start := regexMatch "^[a-z]" $name | ternary $name (print "gateway-" .Release.Name) | replace "." "-" | trunc 50 -}}
  {{- regexReplaceAll "-+$" $start "" }}-{{ sha256sum .Release.Name | trunc 6 -}}
{{- end -}}
{{- end -}}

{{/* Empty for the namespace's default account. */}}
{{- define "gateway.serviceAccountName" -}}
{{- $account := .Values.serviceAccount | default dict -}}
{{- if $account.name }}{{ $account.name }}{{ else if $account.create }}{{ include "gateway.name" . }}{{ end -}}
{{- end -}}

{{- define "gateway.secretName" -}}
{{- .Values.secret.existing | default (include "gateway.name" .) -}}
{{- end -}}

{{/* Takes (list $ COMPONENT). */}}
{{- define "gateway.selector" -}}
app.kubernetes.io/name: {{ (first .).Chart.Name }}
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{/* A pod's labels. Takes (list $ COMPONENT MORE). The selector wins over MORE, and MORE over commonLabels. */}}
{{- define "gateway.podLabels" -}}
{{- $selector := include "gateway.selector" (initial .) | fromYaml -}}
{{- mustMergeOverwrite dict ((first .).Values.commonLabels | default dict) (last . | default dict) $selector | toYaml -}}
{{- end -}}

{{/* An object's labels. Takes the same. */}}
{{- define "gateway.labels" -}}
{{- $root := first . -}}
{{- $chart := printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" -}}
{{- $origin := dict "app.kubernetes.io/managed-by" $root.Release.Service "helm.sh/chart" $chart -}}
{{- mustMergeOverwrite (include "gateway.podLabels" . | fromYaml) $origin | toYaml -}}
{{- end -}}

{{/* An object's name, namespace and labels. Takes (list $ COMPONENT); any but "gateway" is a suffix too. */}}
{{- define "gateway.metadata" -}}
{{- $root := first . -}}
name: "{{ include "gateway.name" $root }}{{ if ne (last .) "gateway" }}-{{ last . }}{{ end }}"
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "gateway.labels" (append . dict) | nindent 2 }}
{{- end -}}
