{{- if .Values.serviceMonitor.enabled }}
{{- $metadata := include "gateway.metadata" (list . "gateway") | fromYaml }}
{{- $labels := include "gateway.labels" (list . "gateway" .Values.serviceMonitor.labels) | fromYaml }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- set $metadata "labels" $labels | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "gateway.selector" (list . "admin") | nindent 6 }}
  endpoints:
    - port: admin
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
{{- end }}
