shop:
  target: gateway
  outputs:
    gateway:
      type: trino
      host: 127.0.0.1
      port: "{{ env_var('GATEWAY_PORT') | as_number }}"
      user: ana
      database: memory
      schema: shop
      threads: 4
