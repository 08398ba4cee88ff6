{{- $selector := include "gateway.selector" (list . "gateway") | fromYaml -}}
{{- $kept := include "gateway.keptReplicas" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gateway.metadata" (list . "gateway") | nindent 2 }}
  {{- if $kept }}
  annotations:
    presto-gateway/keeps-replicas: "true"
  {{- end }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicaCount }}
  {{- else if $kept }}
  replicas: {{ $kept }}
  {{- end }}
  strategy:
    {{- if include "gateway.hasRedis" . }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- else }}
    {{- /* Without Redis, two pods must never serve at once. */}}
    type: Recreate
    {{- end }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels:
        {{- include "gateway.podLabels" (list . "gateway" .Values.podLabels) | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/restart-keys" (include "gateway.restartChecksum" .)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- with include "gateway.serviceAccountName" . }}
      serviceAccountName: {{ quote . }}
      {{- /* Kubernetes copies the name to this older field and back, so Helm must own both to remove it. */}}
      serviceAccount: {{ quote . }}
      {{- end }}
      automountServiceAccountToken: {{ (.Values.serviceAccount).automountToken | default false }}
      {{- /* The last ten seconds are for flushing the audit log. */}}
      terminationGracePeriodSeconds: {{ add .Values.shutdown.delaySeconds .Values.shutdown.timeoutSeconds 10 }}
      {{- include "gateway.podSettings" . | nindent 6 }}
      {{- with .Values.spreadOver }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ quote . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{ toJson $selector }}
        {{- end }}
      {{- end }}
      containers:
        - name: {{ include "gateway.containerName" . }}
          {{- include "gateway.containerSettings" . | nindent 10 }}
          args: [--config, /etc/gateway/config.yaml]
          ports:
            - {name: client, containerPort: 8088}
            - {name: admin, containerPort: 8089}
          env:
            {{- include "gateway.env" (list . (include "gateway.servingEnv" . | fromYamlArray)) | nindent 12 }}
          startupProbe:
            {{- if include "gateway.waitsForRedis" . }}
            {{- /* Only this probe asks Redis, so an outage takes no pod out that has started. */}}
            exec:
              command: [/gateway, check, --config, /etc/gateway/config.yaml]
            timeoutSeconds: 30
            {{- else }}
            httpGet: {path: /livez, port: admin}
            {{- end }}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /livez, port: admin}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 3
            timeoutSeconds: 3
      {{- with .Values.extraContainers }}
        {{- toYaml . | nindent 8 }}
      {{- end }}
      volumes:
        {{- include "gateway.volumes" (list . (include "gateway.name" .) .Values.data.existingClaim .Values.audit.existingClaim) | nindent 8 }}
