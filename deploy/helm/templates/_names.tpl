{{/* Leaves room for the suffixes -admin and -redis in a name of 63 characters. */}}
{{- define "gateway.name" -}}
{{- $name := contains "gateway" .Release.Name | ternary .Release.Name (print .Release.Name "-gateway") -}}
{{- .Values.fullnameOverride | default $name | trunc 57 | trimSuffix "-" -}}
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

{{/* An object's name, namespace and labels. Takes (list $ COMPONENT); any but "gateway" is a suffix too. */}}
{{- define "gateway.metadata" -}}
{{- $root := first . -}}
name: {{ include "gateway.name" $root }}{{ if ne (last .) "gateway" }}-{{ last . }}{{ end }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "gateway.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* An environment variable from the Secret. Takes (list $ VARIABLE KEY). */}}
{{- define "gateway.secretEnv" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef:
      name: {{ include "gateway.secretName" (first .) | quote }}
      key: {{ last . | quote }}
{{- end -}}

{{- define "gateway.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
{{- end -}}
