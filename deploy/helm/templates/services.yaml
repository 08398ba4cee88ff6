{{- range $port, $component := dict "client" "gateway" "admin" "admin" }}
{{- $service := get $.Values.service $port }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "gateway.metadata" (list $ $component) | nindent 2 }}
  {{- with $service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $service.type }}
  selector:
    {{- include "gateway.selector" (list $ "gateway") | nindent 4 }}
  ports:
    - name: {{ $port }}
      port: {{ int $service.port }}
      targetPort: {{ $port }}
{{- end }}
