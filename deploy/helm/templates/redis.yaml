{{- if .Values.trialRedis.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gateway.metadata" (list . "redis") | nindent 2 }}
spec:
  replicas: 1
  {{- /* Two at once would split the gateways between them. */}}
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "gateway.selector" (list . "redis") | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "gateway.podLabels" (list . "redis" dict) | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      containers:
        - name: redis
          image: {{ quote .Values.trialRedis.image }}
          command: [redis-server]
          args:
            - --save
            - ""
            - --maxmemory
            - {{ quote .Values.trialRedis.maxMemory }}
            - --maxmemory-policy
            - noeviction
            - --requirepass
            - $(REDIS_PASSWORD)
          env:
            {{- include "gateway.secretEnv" (list . "REDIS_PASSWORD" .Values.secret.redisPasswordKey) | nindent 12 }}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
            periodSeconds: 3
          livenessProbe:
            tcpSocket: {port: redis}
          resources:
            {{- toYaml .Values.trialRedis.resources | nindent 12 }}
          securityContext:
            {{- include "gateway.containerSecurity" . | nindent 12 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "gateway.metadata" (list . "redis") | nindent 2 }}
spec:
  selector:
    {{- include "gateway.selector" (list . "redis") | nindent 4 }}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
{{- end }}
