{{/* Refuses what values.schema.json cannot express, or cannot explain. */}}
{{- define "gateway.validate" -}}
{{- $config := .Values.config -}}
{{- if not (and .Values.image.repository .Values.image.tag) -}}
  {{- fail "set image.repository and image.tag. No image is published: run `docker build -t REPOSITORY:TAG .` in the gateway's source, and push the result" -}}
{{- end -}}
{{- if not $config.clusters -}}
  {{- fail "set config.clusters, as in --set 'config.clusters[0].url=http://trino:8080'" -}}
{{- end -}}
{{- if and .Values.ingress.enabled (not .Values.ingress.host) -}}
  {{- fail "set ingress.host to the name that clients will use" -}}
{{- end -}}
{{- include "gateway.validateReplicas" . -}}
{{- include "gateway.validateChartKeys" . -}}
{{- include "gateway.validateCredentials" $config -}}
{{- $keys := concat .Values.secret.signingKeys (list .Values.secret.adminTokenKey .Values.secret.readTokenKey .Values.secret.redisPasswordKey) -}}
{{- if ne (len $keys) (len (uniq $keys)) -}}
  {{- fail "the key names under secret must all differ" -}}
{{- end -}}
{{- end -}}

{{- define "gateway.validateReplicas" -}}
{{- $scaling := .Values.autoscaling -}}
{{- if and $scaling.enabled (gt (int $scaling.minReplicas) (int $scaling.maxReplicas)) -}}
  {{- fail "autoscaling.minReplicas must not exceed autoscaling.maxReplicas" -}}
{{- end -}}
{{- $most := ternary $scaling.maxReplicas .Values.replicaCount $scaling.enabled | int -}}
{{- if and (gt $most 1) (not (include "gateway.hasRedis" .)) -}}
  {{- fail (printf "%d replicas need Redis to share queries and queues: set config.redis.url or trialRedis.enabled=true, or run one replica" $most) -}}
{{- end -}}
{{- if and .Values.trialRedis.enabled (omit (.Values.config.redis | default dict) "key_prefix" "timeout") -}}
  {{- fail "config.redis and trialRedis.enabled both name a Redis: remove one" -}}
{{- end -}}
{{- end -}}

{{- define "gateway.validateChartKeys" -}}
{{- $instead := dict
  "listen" "service.client.port is the clients' port"
  "admin" "see service.admin and secret"
  "secrets" "see secret.signingKeys"
  "replica" "it is the pod's name"
  "data_dir" "see data.existingClaim"
  "shutdown" "see shutdown.delaySeconds and shutdown.timeoutSeconds" -}}
{{- range $key, $advice := $instead -}}
  {{- if hasKey $.Values.config $key -}}
    {{- fail (printf "the chart sets config.%s: %s" $key $advice) -}}
  {{- end -}}
{{- end -}}
{{- if hasKey (.Values.config.audit | default dict) "path" -}}
  {{- fail "the chart sets config.audit.path: see audit.existingClaim" -}}
{{- end -}}
{{- end -}}

{{/* Keeps credentials out of the ConfigMap. No message repeats one. */}}
{{- define "gateway.validateCredentials" -}}
{{- $redis := .redis | default dict -}}
{{- $credentials := dict "redis.password" $redis.password "redis.sentinel_password" $redis.sentinel_password -}}
{{- $urls := dict "redis.url" $redis.url -}}
{{- range $i, $cluster := .clusters -}}
  {{- $_ := set $urls (printf "clusters[%d].url" $i) $cluster.url -}}
  {{- range $key, $value := pick ($cluster.auth | default dict) "password" "token" -}}
    {{- $_ := set $credentials (printf "clusters[%d].auth.%s" $i $key) $value -}}
  {{- end -}}
{{- end -}}
{{- range $key, $value := $credentials -}}
  {{- if and $value (not (regexMatch "^\\$\\{\\w+\\}$" (toString $value))) -}}
    {{- fail (printf "config.%s would be readable in the ConfigMap: write ${NAME}, and supply NAME from a Secret through env or envFrom" $key) -}}
  {{- end -}}
{{- end -}}
{{- range $key, $url := $urls -}}
  {{- if contains "@" (toString $url) -}}
    {{- fail (printf "config.%s holds credentials, which would be readable in the ConfigMap: move them to the keys beside it" $key) -}}
  {{- end -}}
{{- end -}}
{{- end -}}
