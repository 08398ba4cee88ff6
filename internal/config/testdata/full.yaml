listen: 0.0.0.0:8443
external_url: https://sql.example.com
trusted_proxies: [10.0.0.0/8, 192.0.2.1, "::1"]
compression: false
data_dir: state
secrets: [0123456789abcdef0123456789abcdef]
replica: gw-0
log: {level: debug, format: json}
admin:
  listen: 0.0.0.0:8089
  token: write-token
  read_token: read-token
redis:
  url: rediss://sentinel-1:26379/2
  mode: sentinel
  addresses: ["sentinel-2:26379"]
  master_name: main
clusters:
  - name: adhoc-1
    url: http://adhoc-1:8080
  - name: batch-1
    url: https://batch-1
    group: batch
    engine: trino
    weight: 3
    min_workers: 0
    auth: {password: probe}
routing:
  groups:
    batch: {fallback: default, outage_wait: 0s, allow_header: false}
  rules:
    - {name: no-drops, when: 'statement == "DROP"', deny: Ask the data team.}
    - name: loads
      when: source matches "^airflow$"
      group: batch
      session_properties: {query_max_run_time: 4h, hive.max_split_size: 64}
      cancel: {on_disconnect: ignore, disconnect_grace: 0s}
queues:
  users:
    ETL: {weight: 3}
    ann@example.com: {max_running: 0, max_queued: 0}
  default: {max_running: 5}
sessions: {identify_by: [header, cookie], ttl: 7d}
cancel: {abandon_after: 30m}
audit: {rotate_size: 0, retention: 90d}
limits: {max_sql_size: 16MB}
