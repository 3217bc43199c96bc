{{- range $name, $service := include "tailrace.services" . | fromYaml }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tailrace.metadata" (list $ $name) | nindent 2 }}
  {{- if has "bucket" $service.uses }}
  annotations: {{ toJson $.Values.bucket.serviceAccountAnnotations }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}
