{{- range $name, $service := include "tailrace.services" . | fromYaml }}
{{- $isSandbox := eq $name "sandbox-runtime" }}
{{- $isEngine := eq $name "graph-engine" }}
---
apiVersion: apps/v1
kind: {{ ternary "StatefulSet" "Deployment" $isSandbox }}
metadata: {{- include "tailrace.metadata" (list $ $name) | nindent 2 }}
spec:
  {{- if not $service.autoscaling.enabled }}
  replicas: {{ $service.replicas }}
  {{- end }}
  # DNS answers may be 30 s old. Callers must know of a new replica before the next old one goes.
  minReadySeconds: 35
  selector:
    matchLabels: {{- include "tailrace.selector" (list $ $name) | nindent 6 }}
  {{- if $isSandbox }}
  serviceName: {{ $service.name }}
  podManagementPolicy: Parallel
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ quote $.Values.sandbox.storage }}}}
        {{- with $.Values.sandbox.storageClassName }}
        storageClassName: {{ quote . }}
        {{- end }}
  {{- else }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  {{- end }}
  template:
    metadata:
      labels: {{- include "tailrace.selector" (list $ $name) | nindent 8 }}
      annotations: {{ merge (dict "checksum/config" (sha256sum $.Values.config)) $service.podAnnotations | toJson }}
    spec:
      {{- include "tailrace.pod" (list $ $service) | nindent 6 }}
      serviceAccountName: {{ $service.name }}
      terminationGracePeriodSeconds: {{ add $.Values.drainSeconds 30 }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "tailrace.selector" (list $ $name) | nindent 14 }}
      {{- if and $isSandbox $.Values.sandbox.packages }}
      initContainers:
        - name: packages
          {{- include "tailrace.container" (list $ $service) | nindent 10 }}
          args: {{ concat (list "packages" "add") $.Values.sandbox.packages | toJson }}
          env: {{ prepend $service.env (dict "name" "UV_NO_CACHE" "value" "1") | toJson }}
          volumeMounts:
            - {name: packages, mountPath: /opt/packages}
            - {name: tmp, mountPath: /tmp}
      {{- end }}
      containers:
        - name: {{ $name }}
          {{- include "tailrace.container" (list $ $service) | nindent 10 }}
          args: [serve, {{ $name }}]
          {{- include "tailrace.environment" (list $ $name) | nindent 10 }}
          ports:
            - {name: {{ ternary "http" "grpc" (eq $name "gateway") }}, containerPort: {{ $service.port }}}
            - {name: health, containerPort: 8081}
            {{- if $isEngine }}
            - {name: metrics, containerPort: 9090}
            {{- if $.Values.publicGrpc }}
            - {name: public-grpc, containerPort: 50050}
            {{- end }}
            {{- end }}
          startupProbe:
            grpc: {port: 8081, service: liveness}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            grpc: {port: 8081, service: liveness}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            grpc: {port: 8081, service: readiness}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- if or (eq $name "gateway") (and $isEngine $.Values.publicGrpc) }}
          lifecycle:
            # Load balancers go on sending for a moment after a pod is told to stop.
            preStop: {exec: {command: [sleep, "10"]}}
          {{- end }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/tailrace}
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/tailrace/config, readOnly: true}
            {{- if not $.Values.tls.plaintext }}
            - {name: tls, mountPath: /etc/tailrace/tls, readOnly: true}
            {{- end }}
            {{- if and $isSandbox $.Values.sandbox.packages }}
            - {name: packages, mountPath: /opt/packages, readOnly: true}
            {{- end }}
            {{- range $service.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- if not $isSandbox }}
        - {name: data, emptyDir: {}}
        {{- else if $.Values.sandbox.packages }}
        - {name: packages, emptyDir: {}}
        {{- end }}
        - {name: tmp, emptyDir: {}}
        - {name: config, configMap: {name: {{ include "tailrace.name" (list $ "config") }}}}
        {{- if not $.Values.tls.plaintext }}
        - name: tls
          secret: {secretName: {{ $service.tlsSecret | default $.Values.tls.existingSecret | quote }}, defaultMode: 288} # 0440
        {{- end }}
        {{- range $service.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
