test-suites:
  orders:
    upgrades:
      dimensions:
        - regions: [us-east-1]
