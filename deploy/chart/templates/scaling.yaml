{{- range $name, $service := include "tailrace.services" . | fromYaml }}
{{- $isSandbox := eq $name "sandbox-runtime" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "tailrace.metadata" (list $ $name) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "tailrace.selector" (list $ $name) | nindent 6 }}
{{- if $service.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "tailrace.metadata" (list $ $name) | nindent 2 }}
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: {{ ternary "StatefulSet" "Deployment" $isSandbox }}
    name: {{ $service.name }}
  minReplicas: {{ $service.replicas }}
  maxReplicas: {{ max $service.replicas $service.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ $service.autoscaling.cpuPercent }}}
  {{- if $isSandbox }}
  behavior:
    scaleDown: {selectPolicy: Disabled} # A replica that leaves takes its workspaces with it.
  {{- end }}
{{- end }}
{{- end }}
