test-suites:
  network:
    test_vpc.py::test_subnet:
      dimensions:
        - regions: [use1-az2, usw2-az1]
    test_vpc.py::test_security_group:
      dimensions:
        - regions: [us-east-1]
