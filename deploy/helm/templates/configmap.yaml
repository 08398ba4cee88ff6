apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gateway.metadata" (list . "gateway") | nindent 2 }}
data:
  config.yaml: |
    {{- include "gateway.config" . | nindent 4 }}
