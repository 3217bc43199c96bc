{{/* The variables of one service. Takes the root and the service's name. */}}
{{- define "tailrace.environment" -}}
{{- $root := first . }}
{{- $name := last . }}
{{- $values := $root.Values }}
{{- $services := include "tailrace.services" $root | fromYaml }}
{{- $service := get $services $name }}

{{- $set := dict "HOST" $values.host "HEALTH_PORT" 8081 "PUBLIC_URL" $values.publicUrl "LOG_FORMAT" "json" }}
{{- $_ := merge $set (dict "CONFIG" "/etc/tailrace/config/tailrace.toml" "DATA_DIR" "/var/lib/tailrace") }}
{{- $_ = set $set "DRAIN_SECONDS" (int $values.drainSeconds) }}
{{- range $other := append $service.calls $name }}
{{- with get $services $other }}
{{- if .address }}
{{- $host := printf "%s.%s.svc.%s." .name $root.Release.Namespace $values.clusterDomain }}
{{- $_ = set $set (print .address "_ADDRESS") (printf "dns:///%s:%d" $host (int .port)) }}
{{- end }}
{{- end }}
{{- end }}
{{- if $values.tls.plaintext }}
{{- $_ = set $set "TLS__PLAINTEXT" "true" }}
{{- else }}
{{- $_ = set $set "TLS__NAME" $values.tls.name }}
{{- range $setting, $file := dict "CERTIFICATE" "tls.crt" "KEY" "tls.key" "AUTHORITY" "ca.crt" }}
{{- $_ = set $set (print "TLS__" $setting) (print "/etc/tailrace/tls/" $file) }}
{{- end }}
{{- end }}
{{- if has "bucket" $service.uses }}{{ $_ = set $set "BUCKET" $values.bucket.url }}{{ end }}
{{- if has "apps" $service.uses }}{{ $_ = set $set "EGRESS_ALLOW" $values.egressAllow }}{{ end }}

{{- if eq $name "gateway" }}
{{- $_ = set $set "PORT" (int $service.port) }}
{{- else if eq $name "graph-engine" }}
{{- $_ = merge $set (dict "ENGINE_RUNS" (int $values.engineRuns) "METRICS_PORT" 9090) }}
{{- if $values.publicGrpc }}{{ $_ = set $set "GRPC_PORT" 50050 }}{{ end }}
{{- else if eq $name "agent-strategy" }}
{{- /* A replica of the sandbox is away while it drains, starts again and gets back into DNS. */}}
{{- $_ = set $set "SHELL__WAIT_SECONDS" (add $values.drainSeconds 120) }}
{{- else if eq $name "sandbox-runtime" }}
{{- $_ = set $set "SANDBOX__PACKAGES_DIR" "/opt/packages" }}
{{- end -}}

env:
  {{- range $setting, $value := $set }}
  - {name: TAILRACE_{{ $setting }}, value: {{ quote $value }}}
  {{- end }}
  {{- range $service.keys }}
  - name: TAILRACE_{{ . }}
    valueFrom: {secretKeyRef: {name: {{ quote $values.existingSecret }}, key: TAILRACE_{{ . }}}}
  {{- end }}
  {{- if has "bucket" $service.uses }}
  {{- with $values.bucket.endpoint }}
  - {name: AWS_ENDPOINT_URL_S3, value: {{ quote . }}}
  {{- end }}
  {{- with $values.bucket.region }}
  - {name: AWS_REGION, value: {{ quote . }}}
  {{- end }}
  {{- end }}
  {{- range $service.env }}
  - {{ toJson . }}
  {{- end }}
{{- $sources := list }}
{{- range $use := list "bucket" "models" }}
{{- if and (has $use $service.uses) (get $values $use).existingSecret }}
{{- $sources = append $sources (dict "secretRef" (dict "name" (get $values $use).existingSecret)) }}
{{- end }}
{{- end }}
envFrom: {{ concat $sources $service.envFrom | default list | toJson }}
{{- end }}
