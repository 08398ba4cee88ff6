serverConfig:
  node.environment: bench
  node.bind-ip: 127.0.0.1
  http-server.http.port: {{.Port}}
  http-server.log.enabled: false
dataStore:
  jdbcUrl: jdbc:postgresql://{{.Store}}/postgres
  user: bench
  password: unused
  driver: org.postgresql.Driver
monitor:
  taskDelay: 2s
