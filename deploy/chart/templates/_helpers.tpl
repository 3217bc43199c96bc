{{/* Every service by its name: its row of arrows.yaml, and its values over the defaults. */}}
{{- define "tailrace.services" -}}
{{- $services := .Files.Get "arrows.yaml" | fromYaml }}
{{- range $name, $row := $services }}
{{- $_ := mergeOverwrite $row (deepCopy $.Values.defaults) (deepCopy (get $.Values.services $name | default dict)) }}
{{- $_ = set $row "name" (include "tailrace.name" (list $ $name)) }}
{{- end }}
{{- toYaml $services }}
{{- end }}

{{/* The next three take the root and a component. */}}
{{- define "tailrace.name" -}}
{{ (first .).Release.Name | trunc 36 | trimSuffix "-" }}-{{ last . }}
{{- end }}

{{- define "tailrace.selector" -}}
app.kubernetes.io/name: tailrace
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "tailrace.metadata" -}}
name: {{ include "tailrace.name" . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "tailrace.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{/* What every pod has. Takes the root and a service. */}}
{{- define "tailrace.pod" -}}
{{- $service := last . -}}
# A Service named tailrace would give every pod TAILRACE_PORT=tcp://...
enableServiceLinks: false
automountServiceAccountToken: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {{ toJson $service.seccompProfile }}
imagePullSecrets: {{ toJson (first .).Values.image.pullSecrets }}
{{- range $field := list "runtimeClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $service $field }}
{{ $field }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}

{{/* What every container has. Takes the root and a service. */}}
{{- define "tailrace.container" -}}
{{- $image := (first .).Values.image -}}
image: "{{ $image.repository }}:{{ $image.tag | default (first .).Chart.AppVersion }}"
imagePullPolicy: {{ $image.pullPolicy }}
resources: {{ toJson (last .).resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}
