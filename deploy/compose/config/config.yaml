# docs/configuration.md lists every key. The gateway reloads this file when it changes.
listen: ":8088"
admin:
  listen: ":8089"
  token: ${GATEWAY_ADMIN_TOKEN}
data_dir: /var/lib/gateway # the audit log is here too
secrets: ["${GATEWAY_SECRET}"]
redis:
  url: redis://redis:6379/0
clusters:
  - name: trino
    url: http://trino:8080
