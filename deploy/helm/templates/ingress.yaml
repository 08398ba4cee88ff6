{{- define "gateway.nginxAnnotations" -}}
{{- $headers := include "gateway.nginxSize" (list . "max_header_size" "2MB") -}}
nginx.ingress.kubernetes.io/proxy-body-size: {{ include "gateway.nginxSize" (list . "max_sql_size" "4MB") }}
{{- /* Prepared statements travel in headers, both ways. */}}
nginx.ingress.kubernetes.io/proxy-buffer-size: {{ $headers }}
nginx.ingress.kubernetes.io/proxy-busy-buffers-size: {{ $headers }}
{{- if .Values.ingress.headerSnippet }}
nginx.ingress.kubernetes.io/server-snippet: large_client_header_buffers 4 {{ $headers }};
{{- end }}
nginx.ingress.kubernetes.io/proxy-buffering: "off"
nginx.ingress.kubernetes.io/backend-protocol: {{ if dig "tls" "cert_file" "" .Values.config }}HTTPS{{ else }}HTTP{{ end }}
{{- end -}}

{{/* Takes (list $ COMPONENT PORT VALUES ANNOTATIONS). The annotations among the values win. */}}
{{- define "gateway.ingress" -}}
{{- $metadata := include "gateway.metadata" (slice . 0 2) | fromYaml -}}
{{- $values := index . 3 -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- set $metadata "annotations" (mustMergeOverwrite (last .) ($values.annotations | default dict)) | toYaml | nindent 2 }}
spec:
  {{- with $values.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if dig "tls" true $values }}
  tls:
    - hosts: [{{ quote $values.host }}]
      {{- with $values.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  {{- end }}
  rules:
    - host: {{ quote $values.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ quote $metadata.name }}
                port: {name: {{ index . 2 }}}
{{- end -}}

{{- if .Values.ingress.enabled }}
---
{{ include "gateway.ingress" (list . "gateway" "client" .Values.ingress (include "gateway.nginxAnnotations" . | fromYaml)) }}
{{- end }}
{{- if (.Values.adminIngress).enabled }}
---
{{ include "gateway.ingress" (list . "admin" "admin" .Values.adminIngress dict) }}
{{- end }}
