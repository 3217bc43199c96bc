{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $services := include "tailrace.services" . | fromYaml }}
{{- range $name, $service := $services }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "tailrace.metadata" (list $ $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "tailrace.selector" (list $ $name) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  # Probes come from the pod's own node, which no policy keeps out.
  ingress:
    {{- range $caller, $row := $services }}
    {{- if has $name $row.calls }}
    - ports: [{port: {{ $service.port }}}]
      from:
        - podSelector:
            matchLabels: {{- include "tailrace.selector" (list $ $caller) | nindent 14 }}
    {{- end }}
    {{- end }}
    {{- if eq $name "gateway" }}
    - {ports: [{port: {{ $service.port }}}], from: {{ toJson $policy.clients }}}
    {{- else if eq $name "graph-engine" }}
    {{- if $.Values.publicGrpc }}
    - {ports: [{port: 50050}], from: {{ toJson $policy.clients }}}
    {{- end }}
    {{- with $policy.scrapers }}
    - {ports: [{port: 9090}], from: {{ toJson . }}}
    {{- end }}
    {{- end }}
  egress:
    {{- range $service.calls }}
    - ports: [{port: {{ (get $services .).port }}}]
      to:
        - podSelector:
            matchLabels: {{- include "tailrace.selector" (list $ .) | nindent 14 }}
    {{- end }}
    {{- range $use := concat (list "dns" "telemetry") $service.uses }}
    {{- range get $policy.egress $use | default list }}
    - {{ toJson . }}
    {{- end }}
    {{- end }}
{{- end }}
{{- end }}
