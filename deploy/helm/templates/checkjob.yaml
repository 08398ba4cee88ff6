{{- define "gateway.checkHook" -}}
helm.sh/hook: pre-install,pre-upgrade
helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}

{{- if (.Values.checkJob).enabled }}
{{- /* A hook runs before the release's Secret has its keys, and before its account exists. */}}
{{- $standIns := list }}
{{- range include "gateway.secretsEnv" . | fromYamlArray }}
{{- $standIns = append $standIns (dict "name" .name "value" (print "a-stand-in-for-the-value-of-" .name)) }}
{{- end }}
{{- $account := include "gateway.serviceAccountName" . }}
{{- if and (.Values.serviceAccount).create (not (lookup "v1" "ServiceAccount" .Release.Namespace $account)) }}
{{- $account = "" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gateway.metadata" (list . "check") | nindent 2 }}
  annotations:
    {{- include "gateway.checkHook" . | nindent 4 }}
    helm.sh/hook-weight: "-1"
data:
  config.yaml: |
    {{- include "gateway.config" . | nindent 4 }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "gateway.metadata" (list . "check") | nindent 2 }}
  annotations:
    {{- include "gateway.checkHook" . | nindent 4 }}
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  template:
    metadata:
      labels:
        {{- include "gateway.podLabels" (list . "check" .Values.podLabels) | nindent 8 }}
      {{- with .Values.checkJob.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      restartPolicy: Never
      {{- with $account }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      automountServiceAccountToken: false
      {{- include "gateway.podSettings" . | nindent 6 }}
      containers:
        - name: check
          {{- include "gateway.containerSettings" . | nindent 10 }}
          args: [check, --config, /etc/gateway/config.yaml]
          env:
            {{- include "gateway.env" (list . $standIns) | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
      volumes:
        {{- include "gateway.volumes" (list . (print (include "gateway.name" .) "-check") "" "") | nindent 8 }}
{{- end }}
