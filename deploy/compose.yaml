# CodeKeeper on PostgreSQL, published on the host's loopback for a reverse proxy. See docs/guides/deployment.md.
name: codekeeper

services:
  codekeeper:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [codekeeper, serve, --host, 0.0.0.0, --workers, "2"]
    environment:
      CODEKEEPER_PUBLIC_URL: ${CODEKEEPER_PUBLIC_URL:?Set it to the address that clients use}
      CODEKEEPER_DATABASE_URL: postgresql://codekeeper@postgres/codekeeper
      # Outside the URL, a password needs no escaping.
      PGPASSWORD: ${POSTGRES_PASSWORD:?Choose a password for the database}
      # The proxy's requests arrive from Docker's gateway. Only the host can reach the published port.
      FORWARDED_ALLOW_IPS: "*"
    ports: ["127.0.0.1:8765:8765"]
    volumes: ["data:/data"]
    depends_on:
      postgres:
        condition: service_healthy
    init: true
    restart: unless-stopped
    stop_grace_period: 60s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: codekeeper
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Choose a password for the database}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, codekeeper]
      interval: 5s
      retries: 12
    restart: unless-stopped

volumes:
  data:
  postgres:
