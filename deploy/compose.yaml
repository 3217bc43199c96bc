# The services apart on one host, with PostgreSQL and NATS. docs/deployment.md says what goes in .env and models.env.
name: tailrace

x-service: &service
  image: tailrace:0.1.0
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 90s
  tmpfs: ["/tmp:exec"]

x-settings: &settings
  TAILRACE_ENGINE_ADDRESS: dns:///graph-engine:50051
  TAILRACE_SANDBOX_ADDRESS: dns:///sandbox-runtime:50052
  TAILRACE_TOOLS_ADDRESS: dns:///tool-execution:50053
  TAILRACE_AGENTS_ADDRESS: dns:///agent-strategy:50054
  TAILRACE_TLS__PLAINTEXT: "true" # These networks never leave the host.
  TAILRACE_SHARED_FILES: "true" # In the volume `files`.
  TAILRACE_DRAIN_SECONDS: "60"
  TAILRACE_PUBLIC_URL: ${TAILRACE_PUBLIC_URL:-http://127.0.0.1:8080}
  TAILRACE_EGRESS_ALLOW: ${TAILRACE_EGRESS_ALLOW:-}
  TAILRACE_SERVICE_TOKEN: ${TAILRACE_SERVICE_TOKEN:?set it in deploy/.env}

x-database: &database
  TAILRACE_DATABASE_URL: postgresql://tailrace:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/tailrace

x-key: &key
  TAILRACE_ENCRYPTION_KEY: ${TAILRACE_ENCRYPTION_KEY:?set it in deploy/.env}

x-models-and-files: &models-and-files
  env_file: [{path: models.env, required: false}]
  volumes: ["/var/lib/tailrace", "files:/var/lib/tailrace/files"]

services:
  gateway:
    <<: *service
    command: [serve, gateway]
    environment: *settings
    ports: ["127.0.0.1:8080:8080"]
    networks: [front]
    depends_on: [graph-engine]
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8080/readyz')"]
      start_period: 60s

  graph-engine:
    <<: [*service, *models-and-files]
    command: [serve, graph-engine]
    environment:
      <<: [*settings, *database, *key]
      TAILRACE_NATS_URL: nats://nats:4222
      TAILRACE_ADMIN_TOKEN: ${TAILRACE_ADMIN_TOKEN:?set it in deploy/.env}
    deploy: {replicas: 2}
    networks: [front, services, database, queue]
    depends_on:
      migrate: {condition: service_completed_successfully}
      nats: {condition: service_started}
      agent-strategy: {condition: service_started}

  agent-strategy:
    <<: [*service, *models-and-files]
    command: [serve, agent-strategy]
    environment: *settings
    networks: [services]
    depends_on: [tool-execution]

  tool-execution:
    <<: [*service, *models-and-files]
    command: [serve, tool-execution]
    environment:
      <<: [*settings, *database, *key]
    networks: [services, database]
    depends_on:
      migrate: {condition: service_completed_successfully}
      sandbox-runtime: {condition: service_started}

  sandbox-runtime:
    <<: *service
    command: [serve, sandbox-runtime]
    environment: *settings
    volumes: ["workspaces:/var/lib/tailrace", "packages:/opt/packages"]
    networks: [services]
    pids_limit: 4096
    mem_limit: 4g

  migrate:
    <<: *service
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [migrate]
    restart: "no"
    environment: *database
    networks: [database]
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: tailrace
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=tailrace]
      interval: 2s
      start_period: 60s

  nats:
    image: nats:2.11
    restart: unless-stopped
    command: [--jetstream, --store_dir, /data]
    volumes: ["nats:/data"]
    networks: [queue]

networks:
  front: {}
  services: {}
  database: {internal: true}
  queue: {internal: true}

volumes:
  files: {}
  nats: {}
  packages: {}
  postgres: {}
  workspaces: {}
