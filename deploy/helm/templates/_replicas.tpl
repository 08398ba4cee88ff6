{{/*
The count of replicas to write although the autoscaler is on, or nothing.

Kubernetes resets the count to 1 when its last writer stops sending it. So the running count is
repeated for as long as that would happen. It is left out otherwise, because a rollback would bring
back a count that is out of date.
*/}}
{{- define "gateway.keptReplicas" -}}
{{- if .Values.autoscaling.enabled -}}
{{- $name := include "gateway.name" . -}}
{{- with lookup "apps/v1" "Deployment" .Release.Namespace $name -}}
  {{- $turningOn := not (lookup "autoscaling/v2" "HorizontalPodAutoscaler" $.Release.Namespace $name) -}}
  {{- /* A client-side upgrade removes whatever the previous manifest had. */ -}}
  {{- $keep := or $turningOn (dig "annotations" "presto-gateway/keeps-replicas" "" .metadata) -}}
  {{- /* A server-side one removes only what Helm still owns, and the autoscaler's first change ends that. */ -}}
  {{- range .metadata.managedFields -}}
    {{- $owned := dig "fieldsV1" "f:spec" dict . -}}
    {{- if and (eq .operation "Apply") (hasKey $owned "f:selector") -}}
      {{- $keep = hasKey $owned "f:replicas" -}}
    {{- end -}}
  {{- end -}}
  {{- if and $turningOn (not .spec.replicas) -}}
    {{- /* An autoscaler leaves a Deployment without replicas alone. */ -}}
    {{- int $.Values.autoscaling.minReplicas -}}
  {{- else if $keep -}}
    {{- int .spec.replicas -}}
  {{- end -}}
{{- end -}}
{{- end -}}
{{- end -}}
