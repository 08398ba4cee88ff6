# A gateway, Redis and a Trino to try it on. docs/deploying.md says how to start them.
name: presto-gateway

services:
  gateway:
    build: ../..
    environment:
      GATEWAY_SECRET: ${GATEWAY_SECRET:?make one with openssl rand -hex 32}
      GATEWAY_ADMIN_TOKEN: ${GATEWAY_ADMIN_TOKEN:?make one with openssl rand -hex 32}
    ports:
      - 127.0.0.1:8088:8088
      - 127.0.0.1:8089:8089
    volumes:
      # The whole folder, so that the gateway sees a file that an editor has replaced.
      - ./config:/etc/gateway:ro
      - data:/var/lib/gateway
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 40s # longer than shutdown.timeout
    restart: unless-stopped
    depends_on: [redis, trino]

  redis:
    image: redis:8-alpine
    command: [redis-server, --maxmemory, 256mb, --maxmemory-policy, noeviction]
    restart: unless-stopped

  trino:
    image: trinodb/trino:434

volumes:
  data:
