{{- if (.Values.serviceAccount).create }}
{{- $metadata := include "gateway.metadata" (list . "gateway") | fromYaml }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- set $metadata "name" (include "gateway.serviceAccountName" .) | toYaml | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: {{ .Values.serviceAccount.automountToken | default false }}
{{- end }}
