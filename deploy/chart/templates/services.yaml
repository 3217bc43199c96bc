{{- range $name, $service := include "tailrace.services" . | fromYaml }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "tailrace.metadata" (list $ $name) | nindent 2 }}
  {{- if eq $name "gateway" }}
  annotations: {{ toJson $.Values.gatewayService.annotations }}
  {{- end }}
spec:
  selector: {{- include "tailrace.selector" (list $ $name) | nindent 4 }}
  {{- if eq $name "gateway" }}
  type: {{ $.Values.gatewayService.type }}
  ports: [{name: http, port: 80, targetPort: http}]
  {{- else }}
  clusterIP: None # Callers must see each replica.
  ports: [{name: grpc, port: {{ $service.port }}}]
  {{- end }}
{{- end }}
{{- if .Values.publicGrpc }}
---
apiVersion: v1
kind: Service
metadata: {{- include "tailrace.metadata" (list . "grpc") | nindent 2 }}
spec:
  selector: {{- include "tailrace.selector" (list . "graph-engine") | nindent 4 }}
  ports: [{name: grpc, port: 50050}]
{{- end }}
