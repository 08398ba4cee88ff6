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

{{- if .Values.ingress.enabled }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "gateway.metadata" (list . "gateway") | nindent 2 }}
  annotations:
    {{- mustMergeOverwrite (include "gateway.nginxAnnotations" . | fromYaml) .Values.ingress.annotations | toYaml | nindent 4 }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .Values.ingress.tls }}
  tls:
    - hosts: [{{ quote .Values.ingress.host }}]
      {{- with .Values.ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  {{- end }}
  rules:
    - host: {{ quote .Values.ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: {{ include "gateway.name" . }}
                port: {name: client}
{{- end }}
