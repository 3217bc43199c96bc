# docs/deployment.md explains these. The chart makes no Secret, so no upgrade can change one.

image:
  repository: tailrace
  tag: "" # The chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required. Where users reach the gateway: the base of file links and webhook URLs.
publicUrl: ""

# Holds TAILRACE_DATABASE_URL, TAILRACE_NATS_URL, TAILRACE_ADMIN_TOKEN, TAILRACE_SERVICE_TOKEN and
# TAILRACE_ENCRYPTION_KEY. Each service is given only the keys that it needs.
existingSecret: tailrace

bucket:
  url: "" # Required: s3://NAME/PREFIX
  endpoint: ""
  region: ""
  existingSecret: "" # Holds AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  serviceAccountAnnotations: {} # For a workload identity in their place.

models:
  existingSecret: "" # Holds variables such as OPENAI_API_KEY.

tls:
  existingSecret: tailrace-tls # Holds tls.crt, tls.key and ca.crt.
  name: tailrace # The DNS name in the certificate.
  plaintext: false # No TLS, for a network or a mesh that encrypts.

# The text of tailrace.toml. Every service reads it, so keep secrets out of it.
config: ""

drainSeconds: 60
engineRuns: 1000
egressAllow: ""
publicGrpc: false
host: 0.0.0.0 # "::" in an IPv6 cluster.
clusterDomain: cluster.local

gatewayService:
  type: ClusterIP
  annotations: {}

sandbox:
  packages: [] # For code nodes and shells. Each replica installs them as it starts.
  storage: 20Gi
  storageClassName: ""

# What each service has, unless it sets its own under `services`.
defaults:
  replicas: 2 # The least, with autoscaling.
  autoscaling: {enabled: true, maxReplicas: 10, cpuPercent: 70}
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}
  seccompProfile: {type: RuntimeDefault}
  runtimeClassName: ""
  tlsSecret: "" # In place of tls.existingSecret.
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}

services:
  gateway:
    resources:
      requests: {memory: 256Mi}
      limits: {memory: 1Gi}
  graph-engine: {}
  agent-strategy: {}
  tool-execution:
    resources:
      limits: {memory: 4Gi}
  sandbox-runtime:
    resources:
      limits: {cpu: "4", memory: 4Gi}

networkPolicy:
  enabled: true
  # Peers, as in the `from` of a NetworkPolicy.
  clients: [] # Who may call the gateway and the public gRPC port. Empty is anyone.
  scrapers: [] # Who may read the engines' metrics. Empty is no one.
  # Rules, as in the `egress` of a NetworkPolicy. Each goes only to the services that use that thing.
  egress:
    dns:
      - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
        to: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}}]
    database:
      - ports: [{port: 5432}]
    nats:
      - ports: [{port: 4222}]
    internet:
      - to:
          - ipBlock:
              cidr: 0.0.0.0/0
              except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
          - ipBlock: {cidr: "2000::/3"}
    # Needed only for those that have private addresses.
    bucket: []
    models: []
    apps: [] # What egressAllow lists.
    telemetry: []
