{{- /* These come before all else at an install, so they use nothing else of the chart's. */}}
{{- $engine := get (include "tailrace.services" . | fromYaml) "graph-engine" }}
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "tailrace.metadata" (list . "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels: {{- include "tailrace.selector" (list . "migrate") | nindent 8 }}
    spec:
      {{- include "tailrace.pod" (list . $engine) | nindent 6 }}
      restartPolicy: Never
      containers:
        - name: migrate
          {{- include "tailrace.container" (list . $engine) | nindent 10 }}
          args: [migrate]
          env:
            - name: TAILRACE_DATABASE_URL
              valueFrom: {secretKeyRef: {name: {{ quote .Values.existingSecret }}, key: TAILRACE_DATABASE_URL}}
          volumeMounts:
            - {name: data, mountPath: /var/lib/tailrace}
            - {name: tmp, mountPath: /tmp}
            {{- range $engine.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        {{- range $engine.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "tailrace.metadata" (list . "migrate") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-weight: "-1"
spec:
  podSelector:
    matchLabels: {{- include "tailrace.selector" (list . "migrate") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress: {{ concat .Values.networkPolicy.egress.dns .Values.networkPolicy.egress.database | toJson }}
{{- end }}
