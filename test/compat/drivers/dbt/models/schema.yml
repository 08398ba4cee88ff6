models:
  - name: workload
    columns:
      - {name: desk, data_tests: [unique, not_null]}
