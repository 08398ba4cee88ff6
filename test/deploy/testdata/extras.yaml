commonLabels:
  cost-center: "42"
  # The chart and the values of production set these too.
  app.kubernetes.io/instance: common
  app.kubernetes.io/managed-by: common
  team: common
  release: common
serviceAccount: {create: true, annotations: {example.com/role: sql}}
extraContainers:
  - name: shipper
    image: example.com/shipper:v1
    args: [--follow, "{{ as it is }}"]
    volumeMounts: [{name: data, mountPath: /data, readOnly: true}]
adminIngress:
  enabled: true
  className: internal
  host: ops.example.com
  tlsSecret: ops-tls
  annotations: {example.com/allow: 10.0.0.0/8}
