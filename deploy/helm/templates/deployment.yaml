{{- $selector := include "gateway.selector" (list . "gateway") | fromYaml -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gateway.metadata" (list . "gateway") | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ int .Values.replicaCount }}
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
        {{- merge dict $selector .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/restart-keys" (include "gateway.restartChecksum" .)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- /* The last ten seconds are for flushing the audit log. */}}
      terminationGracePeriodSeconds: {{ add .Values.shutdown.delaySeconds .Values.shutdown.timeoutSeconds 10 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- range $key, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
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
        - name: gateway
          image: {{ printf "%s:%s" .Values.image.repository .Values.image.tag | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args: [--config, /etc/gateway/config.yaml]
          ports:
            - {name: client, containerPort: 8088}
            - {name: admin, containerPort: 8089}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - name: MEMORY_LIMIT_MIB
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: 1Mi}
            {{- /* A million bytes for each MiB leaves 5% for what Go does not count. */}}
            - name: GOMEMLIMIT
              value: $(MEMORY_LIMIT_MIB)000000
            {{- range $i, $key := .Values.secret.signingKeys }}
            {{- include "gateway.secretEnv" (list $ (printf "GATEWAY_SECRET_%d" $i) $key) | nindent 12 }}
            {{- end }}
            {{- include "gateway.secretEnv" (list . "GATEWAY_ADMIN_TOKEN" .Values.secret.adminTokenKey) | nindent 12 }}
            {{- with .Values.secret.readTokenKey }}
            {{- include "gateway.secretEnv" (list $ "GATEWAY_READ_TOKEN" .) | nindent 12 }}
            {{- end }}
            {{- if .Values.trialRedis.enabled }}
            {{- include "gateway.secretEnv" (list . "GATEWAY_REDIS_PASSWORD" .Values.secret.redisPasswordKey) | nindent 12 }}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.envFrom }}
          envFrom: {{ toJson . }}
          {{- end }}
          startupProbe:
            httpGet: {path: /livez, port: admin}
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
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            {{- include "gateway.containerSecurity" . | nindent 12 }}
          volumeMounts:
            {{- /* The whole folder: a file mounted with subPath is never updated. */}}
            - {name: config, mountPath: /etc/gateway, readOnly: true}
            - {name: data, mountPath: /var/lib/gateway}
            {{- if .Values.audit.existingClaim }}
            - {name: audit, mountPath: /var/log/gateway}
            {{- end }}
            {{- with .Values.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ include "gateway.name" . }}
        - name: data
          {{- with .Values.data.existingClaim }}
          persistentVolumeClaim:
            claimName: {{ quote . }}
          {{- else }}
          emptyDir: {}
          {{- end }}
        {{- with .Values.audit.existingClaim }}
        - name: audit
          persistentVolumeClaim:
            claimName: {{ quote . }}
        {{- end }}
        {{- with .Values.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
