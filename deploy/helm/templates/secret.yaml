{{- if not .Values.secret.existing }}
{{- $keys := concat .Values.secret.signingKeys (list .Values.secret.adminTokenKey .Values.secret.readTokenKey) }}
{{- if .Values.trialRedis.enabled }}
{{- $keys = append $keys .Values.secret.redisPasswordKey }}
{{- end }}
{{- /* An upgrade keeps the values in the cluster: new ones would void every open query's URL. */}}
{{- $current := (lookup "v1" "Secret" .Release.Namespace (include "gateway.name" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "gateway.metadata" (list . "gateway") | nindent 2 }}
  {{- /* Or naming it in secret.existing would make Helm delete it. */}}
  annotations:
    helm.sh/resource-policy: keep
type: Opaque
data:
  {{- range compact $keys }}
  {{ quote . }}: {{ get $current . | default (randAlphaNum 48 | b64enc) | quote }}
  {{- end }}
{{- end }}
