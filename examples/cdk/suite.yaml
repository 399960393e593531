test-suites:
  greeter:
    deploys:
      dimensions:
        - regions: [us-east-1]
