test-suites:
  topic:
    delivers:
      dimensions:
        - regions: [us-east-1]
