# Stepwell, Postgres and Redis on one machine. docs/operations.md says how to make the .env file that it needs.
name: stepwell

services:
  stepwell:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [serve]
    environment:
      STEPWELL_CONFIG: /etc/stepwell/stepwell.toml
      STEPWELL_DATABASE_URL: postgresql://stepwell@postgres:5432/stepwell
      PGPASSWORD: &password ${POSTGRES_PASSWORD:?set it in deploy/.env}
      STEPWELL_REDIS_URL: redis://redis:6379
      ADMIN_TOKEN: ${ADMIN_TOKEN:?set it in deploy/.env}
      ADMIN_SECRET_ACCESS_KEY: ${ADMIN_SECRET_ACCESS_KEY:?set it in deploy/.env}
      MONITOR_TOKEN: &monitor-token ${MONITOR_TOKEN:?set it in deploy/.env}
      # For the health check.
      STEPWELL_TOKEN: *monitor-token
    volumes:
      - ./config:/etc/stepwell:ro
    ports:
      # There is no TLS, so only this machine is served.
      - 127.0.0.1:8083:8083
    healthcheck:
      test: [CMD, stepwell, status]
      interval: 10s
    # Longer than the drain, which ends as soon as the calls do. Raise it for a binding that may take over 20 minutes.
    stop_grace_period: 26m
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: stepwell
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, which the server that sets up a new volume does not listen on.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=stepwell]
      interval: 2s
      start_period: 1m
    shm_size: 256m
    restart: unless-stopped

  redis:
    image: redis:7
    command: [redis-server, --save, ""]
    restart: unless-stopped

volumes:
  postgres:
