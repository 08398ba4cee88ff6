{{/*
A container's variables, each once. Takes (list $ MORE), and the user's env wins over all others.
Entries keep their order, since $(NAME) sees only the earlier ones.
*/}}
{{- define "gateway.env" -}}
{{- $entries := concat (include "gateway.podEnv" . | fromYamlArray) (last .) ((first .).Values.env | default list) -}}
{{- $winners := dict -}}
{{- range $i, $entry := $entries -}}
  {{- $_ := set $winners $entry.name $i -}}
{{- end -}}
{{- $env := list -}}
{{- range $i, $entry := $entries -}}
  {{- if eq $i (get $winners $entry.name) -}}
    {{- $env = append $env $entry -}}
    {{- if and (eq $entry.name "MEMORY_LIMIT_MIB") (not (hasKey $winners "GOMEMLIMIT")) -}}
      {{- /* A million bytes for each MiB leaves 5% for what Go does not count. */ -}}
      {{- $env = append $env (dict "name" "GOMEMLIMIT" "value" "$(MEMORY_LIMIT_MIB)000000") -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- toYaml $env -}}
{{- end -}}

{{/*
Chart 0.1.0 could list a variable twice, and a client-side upgrade that drops one entry drops both.
Under another name the container is replaced as a whole. The upgrade after that restores the name.
*/}}
{{- define "gateway.containerName" -}}
{{- $live := lookup "apps/v1" "Deployment" .Release.Namespace (include "gateway.name" .) -}}
{{- $names := list -}}
{{- range dig "spec" "template" "spec" "containers" list $live -}}
  {{- if eq .name "gateway" -}}
    {{- range .env }}{{ $names = append $names .name }}{{ end -}}
  {{- end -}}
{{- end -}}
gateway{{ if ne (len $names) (len (uniq $names)) }}-renewed{{ end }}
{{- end -}}

{{- define "gateway.podEnv" -}}
- name: POD_NAME
  valueFrom:
    fieldRef: {fieldPath: metadata.name}
- name: MEMORY_LIMIT_MIB
  valueFrom:
    resourceFieldRef: {resource: limits.memory, divisor: 1Mi}
{{- end -}}

{{/* The variables of a pod that serves. */}}
{{- define "gateway.servingEnv" -}}
{{ include "gateway.secretsEnv" . }}
{{- if include "gateway.waitsForRedis" . }}
{{- /* An older image ignores a variable, but would refuse a flag. */}}
- {name: GATEWAY_CHECK_REDIS, value: once}
{{- end }}
{{- end -}}

{{/* The variables that the chart's keys of the gateway's file refer to. */}}
{{- define "gateway.secretsEnv" -}}
{{- range $i, $key := .Values.secret.signingKeys }}
{{ include "gateway.secretEnv" (list $ (printf "GATEWAY_SECRET_%d" $i) $key) }}
{{- end }}
{{ include "gateway.secretEnv" (list . "GATEWAY_ADMIN_TOKEN" .Values.secret.adminTokenKey) }}
{{- with .Values.secret.readTokenKey }}
{{ include "gateway.secretEnv" (list $ "GATEWAY_READ_TOKEN" .) }}
{{- end }}
{{- if .Values.trialRedis.enabled }}
{{ include "gateway.secretEnv" (list . "GATEWAY_REDIS_PASSWORD" .Values.secret.redisPasswordKey) }}
{{- end }}
{{- end -}}

{{/* An environment variable from the Secret. Takes (list $ VARIABLE KEY). */}}
{{- define "gateway.secretEnv" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef:
      name: {{ include "gateway.secretName" (first .) | quote }}
      key: {{ last . | quote }}
{{- end -}}
