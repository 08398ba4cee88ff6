image: {repository: example.com/gateway, tag: v1}
config:
  clusters: [{url: "http://trino:8080"}]
