{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "gateway.metadata" (list . "gateway") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "gateway.selector" (list . "gateway") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: client}]
      {{- with .Values.networkPolicy.clientFrom }}
      from: {{ toJson . }}
      {{- end }}
    - ports: [{port: admin}]
      {{- with .Values.networkPolicy.adminFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- if .Values.trialRedis.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "gateway.metadata" (list . "redis") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "gateway.selector" (list . "redis") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: redis}]
      from:
        - podSelector:
            matchLabels:
              {{- include "gateway.selector" (list . "gateway") | nindent 14 }}
{{- end }}
{{- end }}
