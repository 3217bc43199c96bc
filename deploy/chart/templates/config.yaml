apiVersion: v1
kind: ConfigMap
metadata: {{- include "tailrace.metadata" (list . "config") | nindent 2 }}
data:
  tailrace.toml: {{ toJson .Values.config }}
