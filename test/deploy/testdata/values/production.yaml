image: {pullSecrets: [{name: registry}]}
config:
  clusters:
    - {name: adhoc, url: "http://trino:8080", auth: {password: "${TRINO_PASSWORD}"}}
  redis: {url: "redis://redis:6379/0", password: "${REDIS_PASSWORD}"}
  trusted_proxies: [10.0.0.0/8]
  limits: {max_sql_size: 10000000, max_header_size: 1.5mb}
  queues: {max_queued: 1000000}
  audit: {mask_literals: true}
  routing:
    rules:
      - name: no-drops
        when: statement == "DROP" && user not in ["admin", "etl", "a-name-that-makes-this-line-long-enough-to-fold"]
        deny: "No: ask {{ the data team }}."
secret: {existing: ours, signingKeys: [new, old]}
env:
  - name: REDIS_PASSWORD
    valueFrom: {secretKeyRef: {name: ours, key: redis}}
  - name: TRINO_PASSWORD
    valueFrom: {secretKeyRef: {name: ours, key: trino}}
envFrom: [{configMapRef: {name: more, optional: true}}]
volumes: [{name: authorities, secret: {secretName: authorities}}]
volumeMounts: [{name: authorities, mountPath: /etc/authorities, readOnly: true}]
audit: {existingClaim: audit}
shutdown: {delaySeconds: 20, timeoutSeconds: 120}
service:
  client: {type: LoadBalancer, port: 80, annotations: {example.com/internal: "true"}}
ingress:
  enabled: true
  className: nginx
  host: sql.example.com
  tlsSecret: sql-tls
  headerSnippet: true
  annotations: {nginx.ingress.kubernetes.io/proxy-buffering: "on"}
autoscaling: {enabled: true}
podDisruptionBudget: {maxUnavailable: 25%}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
networkPolicy:
  enabled: true
  clientFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ingress}}}]
podAnnotations: {example.com/team: data}
podLabels: {team: data}
nodeSelector: {pool: edge}
tolerations: [{key: edge, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [linux]}]}]
priorityClassName: high
