# `docker compose up` serves on 127.0.0.1:7350, with the studio on port 7360 and Grafana on 3000.
# See docs/deploying.md.
name: ostend

x-service: &service
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 30s
  volumes: ["secrets:/secrets:ro", "data:/data:ro"]
  environment:
    OSTEND_TOKENS: /secrets/tokens.toml
    OSTEND_PHONEME: phoneme:7350
    OSTEND_SEGMENT: segment:7350
    OSTEND_SHAPE: shape:7350
    OSTEND_DATABASE: postgresql://ostend@postgres/ostend
    PGPASSFILE: /secrets/pgpass
  depends_on:
    postgres: { condition: service_healthy }

services:
  phoneme:
    <<: *service
    build: { context: ., dockerfile: deploy/Dockerfile, args: { SERVICE: phoneme } }
  segment:
    <<: *service
    build: &segment { context: ., dockerfile: deploy/Dockerfile, args: { SERVICE: segment } }
  shape:
    <<: *service
    build: { context: ., dockerfile: deploy/Dockerfile, args: { SERVICE: shape } }
  lexicon:
    <<: *service
    build: { context: ., dockerfile: deploy/Dockerfile, args: { SERVICE: lexicon } }
  fusion:
    <<: *service
    build: { context: ., dockerfile: deploy/Dockerfile, args: { SERVICE: fusion } }

  secrets:
    build: *segment
    command: [python, /make_secrets.py, /secrets]
    network_mode: none
    healthcheck: { disable: true }
    volumes: ["secrets:/secrets", "./deploy/make_secrets.py:/make_secrets.py:ro"]

  gateway:
    image: nginx:1.28-alpine
    restart: unless-stopped
    ports: ["127.0.0.1:7350:7350"]
    volumes: ["./deploy/gateway.conf:/etc/nginx/conf.d/default.conf:ro"]
    depends_on:
      phoneme: &healthy { condition: service_healthy }
      segment: *healthy
      shape: *healthy
      lexicon: *healthy
      fusion: *healthy

  studio:
    <<: *service
    build: { context: ., dockerfile: deploy/Dockerfile, args: { SERVICE: studio } }
    entrypoint: [sh, -c]
    command:
      - export OSTEND_TOKEN=$$(cat /secrets/token) OSTEND_STUDIO_KEY=$$(cat /secrets/studio-key);
        exec ostend studio --no-browser --listen 0.0.0.0:7360 --server gateway:7350
    healthcheck: { disable: true }
    ports: ["127.0.0.1:7360:7360"]
    depends_on: [gateway]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment: { POSTGRES_USER: ostend, POSTGRES_PASSWORD_FILE: /secrets/postgres-password }
    volumes: ["secrets:/secrets:ro", "postgres:/var/lib/postgresql/data"]
    healthcheck: { test: [CMD, pg_isready, --host, 127.0.0.1], interval: 2s, retries: 60 }
    depends_on: &secrets
      secrets: { condition: service_completed_successfully }

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /secrets/grafana-password
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
    volumes: ["secrets:/secrets:ro", "./deploy/grafana/provisioning:/etc/grafana/provisioning:ro"]
    depends_on: *secrets

volumes: { secrets: {}, data: {}, postgres: {}, prometheus: {} }
