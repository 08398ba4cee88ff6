models:
  - name: workload
    columns:
      - {name: manager, data_tests: [unique, not_null]}
