# What each service calls, and what it is given. The pods and the NetworkPolicies both follow from this.
gateway:
  port: 8080
  calls: [graph-engine]
  uses: []
  keys: [SERVICE_TOKEN]
graph-engine:
  port: 50051
  address: ENGINE
  calls: [agent-strategy, tool-execution, sandbox-runtime]
  uses: [database, nats, bucket, models, internet]
  keys: [SERVICE_TOKEN, ADMIN_TOKEN, ENCRYPTION_KEY, DATABASE_URL, NATS_URL]
agent-strategy:
  port: 50054
  address: AGENTS
  calls: [tool-execution, sandbox-runtime]
  uses: [bucket, models, internet]
  keys: [SERVICE_TOKEN]
tool-execution:
  port: 50053
  address: TOOLS
  calls: [sandbox-runtime]
  uses: [database, bucket, models, apps, internet]
  keys: [SERVICE_TOKEN, ENCRYPTION_KEY, DATABASE_URL]
sandbox-runtime:
  port: 50052
  address: SANDBOX
  calls: []
  uses: [apps, internet]
  keys: [SERVICE_TOKEN]
